package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store/column"
)

// identify derives a grant's id, and the digest that must match in full, from all that it allows and to whom.
// The operator's grants are as they were stored before there were users.
func identify(owner *storev1.Rights, grant *broodv1.Grant) (id string, digest []byte) {
	text := fmt.Appendf(nil, "%q %q %q", grant.GetAgentId(), grant.GetCommand(), grant.GetDetail())
	if !rights.IsOperator(owner) {
		text = fmt.Appendf(text, " %q", owner.GetUserId())
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6]), sum[:]
}

// AddGrant stores a grant and sets its id. Adding it again changes nothing.
func (s *Store) AddGrant(ctx context.Context, owner *storev1.Rights, grant *broodv1.Grant) error {
	id, digest := identify(owner, grant)
	grant.Id = id
	encoded, err := proto.Marshal(grant)
	if err != nil {
		return err
	}
	return s.Queries.AddGrant(ctx, queries.AddGrantParams{
		ID: id, Project: owner.GetProject(), UserID: column.UUID(owner.GetUserId()), AgentID: grant.GetAgentId(),
		Command: column.Text(grant.GetCommand()), Digest: digest, Record: encoded,
	})
}

// Granted says whether exactly this grant is stored.
func (s *Store) Granted(ctx context.Context, owner *storev1.Rights, grant *broodv1.Grant) (bool, error) {
	id, digest := identify(owner, grant)
	return s.Queries.IsGranted(ctx, id, digest, column.UUID(owner.GetUserId()))
}

// Grants lists grants in the order of their ids.
func (s *Store) Grants(ctx context.Context, page Page) (grants []*broodv1.Grant, next string, err error) {
	if _, err := hex.DecodeString(page.Token); err != nil {
		return nil, "", page.badToken()
	}
	var w where
	w.and("id > ?", page.Token)
	w.inScope(ctx, grantsTable)
	sql := "SELECT record FROM grants" + w.String() + " ORDER BY id"
	return readPage(ctx, s, page, scanRecord[broodv1.Grant], (*broodv1.Grant).GetId, sql, &w)
}

// RevokeGrant removes a grant and returns it.
func (s *Store) RevokeGrant(ctx context.Context, id string) (*broodv1.Grant, error) {
	notFound := refusal.New(refusal.NotFound, "no grant has the id %.40q", id)
	id = searchable(strings.ToLower(id))
	err := s.requireVisible(ctx, grantsTable, id, notFound)
	if err != nil {
		return nil, err
	}
	grant, err := decodeOne[broodv1.Grant](s.Queries.DeleteGrant(ctx, id))
	if grant == nil && err == nil {
		return nil, notFound
	}
	return grant, err
}
