package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// ChangeHeartbeat applies change to an agent's heartbeat, which it makes if need be.
// change may be called several times.
func (s *Store) ChangeHeartbeat(
	ctx context.Context, agentID string, change func(*storev1.HeartbeatRecord) error,
) (rec *storev1.HeartbeatRecord, err error) {
	err = Retrying(func() error {
		stored, err := decodeOne[storev1.HeartbeatRecord](s.Queries.Heartbeat(ctx, agentID))
		if err != nil {
			return err
		}
		rec = proto.CloneOf(stored)
		if stored == nil {
			rec = &storev1.HeartbeatRecord{Heartbeat: &broodv1.Heartbeat{AgentId: agentID}}
		}
		if err := change(rec); err != nil {
			return err
		}
		if proto.Equal(rec, stored) {
			return nil
		}
		return s.SaveHeartbeat(ctx, rec)
	})
	return rec, err
}

// SaveHeartbeat stores a heartbeat, if it has not changed since it was read.
func (s *Store) SaveHeartbeat(ctx context.Context, rec *storev1.HeartbeatRecord) error {
	view, readRevision := rec.GetHeartbeat(), rec.GetRevision()
	rec.Revision = rand.Text()
	view.Events = int32(len(rec.GetEvents()))
	encoded, err := proto.Marshal(rec)
	if err != nil {
		return err
	}
	return unlessStale(s.Queries.PutHeartbeat(ctx, queries.PutHeartbeatParams{
		AgentID: view.GetAgentId(), ReadRevision: readRevision, Revision: rec.GetRevision(), Record: encoded,
		DueAt: column.Timestamp(heartbeatDueAt(rec)), RunID: column.UUID(view.GetCurrent().GetRunId()),
	}))
}

func heartbeatDueAt(rec *storev1.HeartbeatRecord) *timestamppb.Timestamp {
	due := rec.GetRetryAt()
	if rec.GetHeartbeat().GetCurrent() != nil {
		return due
	}
	for _, at := range []*timestamppb.Timestamp{rec.GetHeartbeat().GetNextAt(), rec.GetWakeAt(), rec.GetAskedAt()} {
		if at != nil && (due == nil || at.AsTime().Before(due.AsTime())) {
			due = at
		}
	}
	return due
}

// Heartbeats lists the heartbeats of these agents.
func (s *Store) Heartbeats(
	ctx context.Context, agentIDs []string, page Page,
) ([]*storev1.HeartbeatRecord, string, error) {
	var w where
	w.and("agent_id = ANY (?)", agentIDs)
	if err := w.afterName("agent_id", page); err != nil {
		return nil, "", err
	}
	token := func(rec *storev1.HeartbeatRecord) string { return nameToken(rec.GetHeartbeat().GetAgentId()) }
	sql := "SELECT record FROM heartbeats" + w.String() + " ORDER BY agent_id"
	return readPage(ctx, s, page, scanRecord[storev1.HeartbeatRecord], token, sql, &w)
}

// DueHeartbeats returns the first of the heartbeats that are due.
func (s *Store) DueHeartbeats(ctx context.Context, now time.Time, limit int) ([]*storev1.HeartbeatRecord, error) {
	return DecodeAll[storev1.HeartbeatRecord](s.Queries.DueHeartbeats(ctx, column.Time(now), int32(limit)))
}

// HeartbeatsWhoseRunsEnded returns some of the heartbeats whose current runs have ended.
func (s *Store) HeartbeatsWhoseRunsEnded(ctx context.Context, limit int) ([]*storev1.HeartbeatRecord, error) {
	return DecodeAll[storev1.HeartbeatRecord](s.Queries.HeartbeatsWhoseRunsEnded(ctx, int32(limit)))
}

// AddAlert lists an alert, unless another run of the agent gave the same text within the time before it.
// It gives the same answer when it is repeated.
func (s *Store) AddAlert(ctx context.Context, alert *broodv1.Alert, within time.Duration) (fresh bool, err error) {
	encoded, err := proto.Marshal(alert)
	if err != nil {
		return false, err
	}
	digest := sha256.Sum256([]byte(alert.GetText()))
	at := alert.GetAt().AsTime()
	rows, err := s.Queries.AddAlert(ctx, queries.AddAlertParams{
		RunID: column.UUID(alert.GetRunId()), AgentID: alert.GetAgentId(), Digest: digest[:], Record: encoded,
		CreatedAt: column.Time(at), UnlessSince: column.Time(at.Add(-within)),
	})
	return rows > 0, err
}

// Alerts lists an agent's alerts, or all, newest first.
func (s *Store) Alerts(ctx context.Context, agentID string, page Page) ([]*broodv1.Alert, string, error) {
	var w where
	w.equal("agent_id", agentID)
	if err := w.belowUUID("run_id", page); err != nil {
		return nil, "", err
	}
	sql := "SELECT record FROM heartbeat_alerts" + w.String() + " ORDER BY run_id DESC"
	return readPage(ctx, s, page, scanRecord[broodv1.Alert], (*broodv1.Alert).GetRunId, sql, &w)
}
