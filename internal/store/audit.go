package store

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// selectAudit looks up the name of each key that acted, which the log does not store.
const selectAudit = `SELECT id, at, actor, action, project, subject, detail,
	coalesce((SELECT k.name FROM keys k WHERE k.id = substring(actor FROM '^key:(.*)')), '') FROM audit`

// AddAuditEntry appends to the audit log. The database gives the entry's id and time.
func (s *Store) AddAuditEntry(ctx context.Context, entry *broodv1.AuditEntry) error {
	return addAuditEntry(ctx, s.Queries, entry)
}

func addAuditEntry(ctx context.Context, q *queries.Queries, entry *broodv1.AuditEntry) error {
	return q.AddAuditEntry(ctx, queries.AddAuditEntryParams{
		Actor:   column.Text(entry.GetActor()),
		Action:  record.Word(entry.GetAction()),
		Project: entry.GetProject(),
		Subject: entry.GetSubject(),
		Detail:  entry.GetDetail(),
	})
}

// Audit lists the audit log, newest first.
func (s *Store) Audit(
	ctx context.Context, filter *broodv1.ListAuditRequest, page Page,
) ([]*broodv1.AuditEntry, string, error) {
	var w where
	w.equal("project", filter.GetProject())
	w.equal("action", record.Word(filter.GetAction()))
	if filter.GetSince() != nil {
		w.and("at >= ?", filter.GetSince().AsTime())
	}
	if page.Token != "" {
		lastID, err := strconv.ParseInt(page.Token, 10, 64)
		if err != nil {
			return nil, "", page.badToken()
		}
		w.and("id < ?", lastID)
	}
	token := func(entry *broodv1.AuditEntry) string { return strconv.FormatInt(entry.GetId(), 10) }
	return readPage(ctx, s, page, scanAuditEntry, token, selectAudit+w.String()+" ORDER BY id DESC", &w)
}

func scanAuditEntry(row pgx.CollectableRow) (*broodv1.AuditEntry, error) {
	entry := &broodv1.AuditEntry{}
	var at pgtype.Timestamptz
	var action string
	err := row.Scan(
		&entry.Id, &at, &entry.Actor, &action, &entry.Project, &entry.Subject, &entry.Detail, &entry.ActorName)
	entry.At = timestampOf(at)
	entry.Action = record.ParseWord[broodv1.AuditAction](action)
	return entry, err
}
