package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

const (
	codeLetters     = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	codeLength      = 8
	pendingPairings = 3 // for each account
)

func pairingOf(row queries.Pairing) *broodv1.Pairing {
	return &broodv1.Pairing{
		Code: row.Code, Account: row.Account, SenderId: row.Sender, SenderName: row.Name,
		Approved: row.Approved, Owner: row.Owner, CreatedAt: timestamppb.New(row.CreatedAt.Time),
	}
}

func newPairingCode() string {
	code := make([]byte, codeLength)
	_, _ = rand.Read(code) // it never fails
	for i, b := range code {
		code[i] = codeLetters[int(b)%len(codeLetters)]
	}
	return string(code)
}

// Paired reports whether the owner has let a sender in.
func (s *Store) Paired(ctx context.Context, account, sender string) (bool, error) {
	return s.Queries.IsPaired(ctx, account, sender)
}

// PairedAsOwner reports whether a sender was let in as an owner.
func (s *Store) PairedAsOwner(ctx context.Context, account, sender string) (bool, error) {
	return s.Queries.IsPairedAsOwner(ctx, account, searchable(sender))
}

// PairingCode returns a stranger's code, which is the same for an hour. It is empty if too many others wait.
func (s *Store) PairingCode(ctx context.Context, account, sender, name string) (code string, err error) {
	err = s.inTransaction(ctx, func(q *queries.Queries) error {
		if err := q.Lock(ctx, "pairing "+account); err != nil {
			return err
		}
		if err := q.DeleteLapsedPairings(ctx, account); err != nil {
			return err
		}
		pairing := queries.AddPairingParams{
			Account: account, Sender: sender, Name: column.Text(name), Code: newPairingCode(), Most: pendingPairings,
		}
		if err := q.AddPairing(ctx, pairing); err != nil {
			return err
		}
		code, err = optional(q.PairingCode(ctx, account, sender))
		return err
	})
	return code, err
}

// Pairings lists those who wait and those who were let in, by code.
func (s *Store) Pairings(ctx context.Context, page Page) (pairings []*broodv1.Pairing, next string, err error) {
	if strings.Trim(page.Token, codeLetters) != "" {
		return nil, "", page.badToken()
	}
	rows, err := s.Queries.Pairings(ctx, page.Token, int32(page.size()+1))
	if len(rows) > page.size() {
		rows = rows[:page.size()]
		next = rows[len(rows)-1].Code
	}
	return column.Of(rows, pairingOf), next, err
}

// ApprovePairing lets in the sender who has a code.
func (s *Store) ApprovePairing(ctx context.Context, code string, asOwner bool) (*broodv1.Pairing, error) {
	approve := func(ctx context.Context, code string) (queries.Pairing, error) {
		return s.Queries.ApprovePairing(ctx, asOwner, code)
	}
	return changePairing(ctx, approve, code)
}

// RevokePairing forgets that sender.
func (s *Store) RevokePairing(ctx context.Context, code string) (*broodv1.Pairing, error) {
	return changePairing(ctx, s.Queries.DeletePairing, code)
}

type pairingChange func(ctx context.Context, code string) (queries.Pairing, error)

func changePairing(ctx context.Context, change pairingChange, code string) (*broodv1.Pairing, error) {
	code = strings.ToUpper(strings.TrimSpace(code))
	row, err := change(ctx, searchable(code))
	if errors.Is(err, pgx.ErrNoRows) {
		const unknown = "no sender has the code %q; one that is not approved lasts an hour"
		return nil, refusal.New(refusal.NotFound, unknown, record.Clip(code, 32))
	}
	return pairingOf(row), err
}
