package store

import (
	"context"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// AddPass stores a sign-in to the console, with its entry in the audit log. It does nothing if the id has been used.
func (s *Store) AddPass(
	ctx context.Context, id string, expiry time.Time, actor, project string,
) (added bool, _ error) {
	err := s.inTransaction(ctx, func(q *queries.Queries) error {
		rows, err := q.AddPass(ctx, id, column.Time(expiry))
		added = rows > 0
		if err != nil || !added {
			return err
		}
		return addAuditEntry(ctx, q, passEntry(broodv1.AuditAction_AUDIT_ACTION_SIGNED_IN, id, actor, project))
	})
	return added, err
}

// SignOutPass ends a pass, with an entry in the audit log.
func (s *Store) SignOutPass(ctx context.Context, id, actor, project string) error {
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		err := q.SignOutPass(ctx, id)
		if err != nil {
			return err
		}
		return addAuditEntry(ctx, q, passEntry(broodv1.AuditAction_AUDIT_ACTION_SIGNED_OUT, id, actor, project))
	})
}

func passEntry(action broodv1.AuditAction, id, actor, project string) *broodv1.AuditEntry {
	return &broodv1.AuditEntry{Actor: actor, Action: action, Project: project, Subject: id}
}

// LivePasses returns those of some passes that have neither expired nor signed out.
func (s *Store) LivePasses(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return s.Queries.LivePassIDs(ctx, ids)
}
