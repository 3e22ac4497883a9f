package store

import (
	"context"
	"errors"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// ClaimTerm is how long a router keeps a chat account's connection without renewing its claim.
const ClaimTerm = 4 * time.Second

var errClaimLost = errors.New("another router has taken the account over")

// An AccountClaim is one router's right to keep one chat account's connection.
type AccountClaim struct {
	DB              *Store
	Account, Router string
}

// Renew takes or renews the claim, unless another router has it.
func (c AccountClaim) Renew(ctx context.Context) (bool, error) {
	rows, err := c.DB.Queries.ClaimConnection(ctx, c.Account, c.Router, column.Interval(ClaimTerm))
	return rows == 1, err
}

func whileClaimed(rows int64, err error) error {
	if err == nil && rows == 0 {
		return errClaimLost
	}
	return err
}

// Release lets another router take over at once.
func (c AccountClaim) Release(ctx context.Context) error {
	return whileClaimed(c.DB.Queries.ReleaseConnection(ctx, c.Account, c.Router))
}

// Report records the bot's name once it is connected, or else why it is not.
func (c AccountClaim) Report(ctx context.Context, bot, fault string) error {
	report := queries.ReportConnectionParams{
		Account: c.Account, Router: c.Router, Bot: column.Text(bot), Fault: column.Text(fault),
	}
	return whileClaimed(c.DB.Queries.ReportConnection(ctx, report))
}

// Save keeps a bookmark for whichever router has the account next.
func (c AccountClaim) Save(ctx context.Context, bookmark []byte) error {
	return whileClaimed(c.DB.Queries.PutBookmark(ctx, bookmark, c.Account, c.Router))
}

// Bookmark returns what was saved last.
func (c AccountClaim) Bookmark(ctx context.Context) ([]byte, error) {
	return c.DB.Queries.Bookmark(ctx, c.Account)
}

// ClaimedAccounts lists the accounts that a router has claimed, with what it last reported.
func (s *Store) ClaimedAccounts(ctx context.Context) ([]*broodv1.ChannelAccount, error) {
	rows, err := s.Queries.ClaimedConnections(ctx, column.Interval(ClaimTerm))
	return column.Of(rows, func(row queries.ClaimedConnectionsRow) *broodv1.ChannelAccount {
		return &broodv1.ChannelAccount{Name: row.Account, Holder: row.Router, Bot: row.Bot, Error: row.Fault}
	}), err
}
