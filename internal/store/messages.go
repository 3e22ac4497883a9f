package store

import (
	"context"
	"strconv"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// Messages returns a transcript from one seq up to another. Its images have no data yet; see LoadImages.
func (s *Store) Messages(ctx context.Context, sessionID string, from, to int32) ([]*broodv1.Message, error) {
	return DecodeAll[broodv1.Message](s.Queries.Messages(ctx, column.UUID(sessionID), from, to))
}

// MessagesOfRun returns those that a run has written or read in a session.
func (s *Store) MessagesOfRun(
	ctx context.Context, sessionID string, run *storev1.RunRecord,
) ([]*broodv1.Message, error) {
	id := column.UUID(run.GetRun().GetId())
	return DecodeAll[broodv1.Message](s.Queries.MessagesOfRun(ctx, column.UUID(sessionID), run.GetFirstSeq(), id))
}

// Unread returns what is in a run's inbox, or was when it ended.
func (s *Store) Unread(ctx context.Context, run *storev1.RunRecord) ([]*broodv1.Message, error) {
	if record.Ended(run.GetRun()) {
		return run.GetUnread(), nil
	}
	id := run.GetRun().GetId()
	inbox, err := DecodeAll[broodv1.Message](s.Queries.InboxOfRun(ctx, column.UUID(id)))
	if err != nil || len(inbox) > 0 {
		return inbox, err
	}
	run, err = s.Run(ctx, id) // it may have ended meanwhile
	return run.GetUnread(), err
}

// LastMessages returns the last message of each of some of a user's sessions that has one.
func (s *Store) LastMessages(
	ctx context.Context, user *storev1.Rights, sessionKeys []string,
) (map[string]*broodv1.Message, error) {
	rows, err := s.Queries.LastMessages(ctx, sessionKeys, column.UUID(user.GetUserId()))
	if err != nil {
		return nil, err
	}
	last := map[string]*broodv1.Message{}
	for _, row := range rows {
		last[row.Key], err = Decode[broodv1.Message](row.Record)
		if err != nil {
			return nil, err
		}
	}
	return last, nil
}

// FirstMessages returns the first message of each of some sessions, by the session's id. It leaves out large ones.
func (s *Store) FirstMessages(
	ctx context.Context, sessions []*storev1.SessionRecord,
) (map[string]*broodv1.Message, error) {
	const mostBytes = 64 << 10
	ids := column.Of(sessions, (*storev1.SessionRecord).GetId)
	rows, err := s.Queries.FirstMessages(ctx, column.UUIDs(ids), mostBytes)
	if err != nil {
		return nil, err
	}
	first := map[string]*broodv1.Message{}
	for _, row := range rows {
		first[row.SessionID.String()], err = Decode[broodv1.Message](row.Record)
		if err != nil {
			return nil, err
		}
	}
	return first, nil
}

// History pages through a session's transcript, or through one run's messages in it if run is not nil.
func (s *Store) History(
	ctx context.Context, session *storev1.SessionRecord, run *storev1.RunRecord, newestFirst bool, page Page,
) ([]*broodv1.Message, string, error) {
	var w where
	w.partOfVisibleRow()
	w.and("session_id = ?", column.UUID(session.GetId()))
	if run != nil {
		w.and("seq >= ? AND run_id = ?", run.GetFirstSeq(), column.UUID(run.GetRun().GetId()))
	}
	beyond, order := "seq > ?", "seq"
	if newestFirst {
		beyond, order = "seq < ?", "seq DESC"
	}
	last, err := page.place()
	if err != nil {
		return nil, "", err
	}
	if page.Token != "" {
		w.and(beyond, last)
	}
	token := func(m *broodv1.Message) string { return strconv.Itoa(int(m.GetSeq())) }
	sql := "SELECT record FROM messages" + w.String() + " ORDER BY " + order
	messages, next, err := readPage(ctx, s, page, scanRecord[broodv1.Message], token, sql, &w)
	if err != nil {
		return nil, "", err
	}
	// With its images the page may be full sooner.
	size := 0
	for i, m := range messages {
		if err := s.LoadImages(ctx, session.GetRights(), m); err != nil {
			return nil, "", err
		}
		size += proto.Size(m)
		if size > MaxPageBytes && i > 0 {
			return messages[:i], token(messages[i-1]), nil
		}
	}
	return messages, next, nil
}
