package ledger

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// countsAtOnce bounds the users of full projects whose storage is counted in one round.
const countsAtOnce = 200

// storedBytes adds up what users' new messages take. A user who has lost a session is marked to be counted again.
func (w *writer) storedBytes(ctx context.Context) error {
	added := map[string]int64{}
	for _, entry := range w.Entries {
		if owner := entry.Run.GetSpec().GetRights(); !rights.IsOperator(owner) {
			added[owner.GetUserId()] += int64(entry.Message.SizeVT())
		}
	}
	for _, name := range w.Deleted {
		if name.UserID != rights.OperatorID {
			added[name.UserID] += 0
		}
	}
	if len(added) == 0 {
		return nil
	}
	ids := slices.Collect(maps.Keys(added))
	return w.queries.AddStoredBytes(ctx, column.Of(ids, func(id string) int64 { return added[id] }), column.UUIDs(ids))
}

func (w *writer) erasures(ctx context.Context) error {
	for _, id := range w.Erased {
		if err := w.queries.RetireUser(ctx, column.UUID(id)); err != nil {
			return err
		}
	}
	return nil
}

// ClearErased finishes the erasures whose callers were cut off.
func (l *Ledger) ClearErased(ctx context.Context) error {
	ids, err := l.db.Queries.RetiredUsers(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := l.db.ClearErased(ctx, id.String()); err != nil {
			return err
		}
	}
	return nil
}

// FullTenants returns the users and projects that store more than these limits. It first counts
// those that seem to, since their sums may hold what has been removed.
func (l *Ledger) FullTenants(ctx context.Context, userBytes, projectBytes int64) (map[core.Tenant]bool, error) {
	full, doubtful, err := l.seeminglyFull(ctx, userBytes, projectBytes)
	if err != nil || len(doubtful) == 0 {
		return full, err
	}
	for _, id := range doubtful {
		if err := l.db.Queries.CountStoredBytes(ctx, id); err != nil {
			return nil, err
		}
	}
	full, _, err = l.seeminglyFull(ctx, userBytes, projectBytes)
	return full, err
}

func (l *Ledger) seeminglyFull(
	ctx context.Context, userBytes, projectBytes int64,
) (full map[core.Tenant]bool, doubtful []pgtype.UUID, _ error) {
	users, err := l.db.Queries.UsersOverLimit(ctx, orUnlimited(userBytes))
	if err != nil {
		return nil, nil, err
	}
	projects, err := l.db.Queries.ProjectsOverLimit(ctx, orUnlimited(projectBytes))
	if err != nil {
		return nil, nil, err
	}
	if len(projects) > 0 {
		doubtful, err = l.db.Queries.ChangedUsersOfProjects(ctx, projects, countsAtOnce)
	}
	full = map[core.Tenant]bool{}
	for _, project := range projects {
		full[core.Tenant{IsProject: true, ID: project}] = true
	}
	for _, user := range users {
		full[core.Tenant{ID: user.ID.String()}] = true
		if user.ChangedSinceCount {
			doubtful = append(doubtful, user.ID)
		}
	}
	return full, doubtful, err
}

func orUnlimited(limit int64) int64 { return cmp.Or(limit, math.MaxInt64) }
