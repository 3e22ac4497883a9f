package ledger

import (
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// Blame finds the trees whose part of some changes cannot be stored, and says why of
// each. It tries each part in a transaction that it rolls back.
func (l *Ledger) Blame(ctx context.Context, changes *core.Changes) (map[string]error, error) {
	culprits := map[string]error{}
	for root, part := range byTree(changes) {
		switch err := l.try(ctx, part); {
		case IsDataError(err):
			culprits[root] = err
		case err != nil:
			return culprits, err
		}
	}
	return culprits, nil
}

func (l *Ledger) try(ctx context.Context, changes *core.Changes) error {
	batch, err := l.statementsFor(ctx, changes)
	if err != nil {
		return err
	}
	tx, err := l.db.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // a failure closes the connection, which does the same
	return tx.SendBatch(ctx, &batch.Batch).Close()
}

// byTree parts the rows that belong to trees by the ids of their roots.
func byTree(all *core.Changes) map[string]*core.Changes {
	parts := map[string]*core.Changes{}
	partOf := func(run *broodv1.Run) *core.Changes {
		root := run.GetRootRunId()
		if parts[root] == nil {
			// Another tree's rewind may have made room for this one's messages.
			parts[root] = &core.Changes{Version: all.Version, Time: all.Time, Rewinds: all.Rewinds}
		}
		return parts[root]
	}
	byRun, bySession := map[string]*broodv1.Run{}, map[record.SessionName]*broodv1.Run{}
	for _, rec := range all.Runs {
		byRun[rec.GetRun().GetId()] = rec.GetRun()
		bySession[record.SessionOf(rec)] = rec.GetRun()
		part := partOf(rec.GetRun())
		part.Runs = append(part.Runs, rec)
	}
	for _, rec := range all.Sessions {
		part := partOf(bySession[record.NameOf(rec)])
		part.Sessions = append(part.Sessions, rec)
	}
	for _, item := range all.Queued {
		part := partOf(byRun[item.RunID])
		part.Queued = append(part.Queued, item)
	}
	for _, entry := range all.Entries {
		part := partOf(entry.Run.GetRun())
		part.Entries = append(part.Entries, entry)
	}
	for _, wait := range all.Waits {
		part := partOf(wait.Run.GetRun())
		part.Waits = append(part.Waits, wait)
	}
	for _, call := range all.ModelCalls {
		part := partOf(call.Run.GetRun())
		part.ModelCalls = append(part.ModelCalls, call)
	}
	for _, call := range all.Calls {
		part := partOf(call.Run.GetRun())
		part.Calls = append(part.Calls, call)
	}
	for _, rec := range all.Deliveries {
		part := partOf(rec.GetRun())
		part.Deliveries = append(part.Deliveries, rec)
	}
	delete(parts, "") // what belongs to no tree
	return parts
}

// Abandon has every later leader pass over a tree and its deliveries. Readers then show its live runs as failed.
func (l *Ledger) Abandon(ctx context.Context, rootRunID string) error {
	return l.db.Queries.SetTreeAside(ctx, column.UUID(rootRunID))
}
