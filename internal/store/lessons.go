package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// lessonID follows from what a lesson says, so that one is stored once, and one that was refused stays so.
func lessonID(owner *storev1.Rights, l *broodv1.Lesson) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q %q %q",
		owner.GetUserId(), l.GetAgentId(), l.GetKind(), l.GetSubject(), l.GetOldText(), l.GetNewText()))
	return hex.EncodeToString(sum[:8])
}

func addLesson(ctx context.Context, q *queries.Queries, owner *storev1.Rights, l *broodv1.Lesson) error {
	l.Id = lessonID(owner, l)
	l.State = broodv1.LessonState_LESSON_STATE_PROPOSED
	l.Project = owner.GetProject()
	l.User = owner.GetUserName()
	l.CreatedAt = timestamppb.New(time.Now().Truncate(time.Microsecond))
	encoded, err := proto.Marshal(l)
	if err != nil {
		return err
	}
	return q.AddLesson(ctx, queries.AddLessonParams{
		ID: l.GetId(), UserID: column.UUID(owner.GetUserId()), AgentID: l.GetAgentId(), Kind: record.Word(l.GetKind()),
		Subject: column.Text(l.GetSubject()), CreatedAt: column.Timestamp(l.GetCreatedAt()), Record: encoded,
	})
}

// ProposeLesson stores a lesson, unless too many of its user's wait. It returns the earlier one that says the same.
func (s *Store) ProposeLesson(
	ctx context.Context, owner *storev1.Rights, l *broodv1.Lesson, maxPending int,
) (stored *broodv1.Lesson, _ error) {
	err := s.inTransaction(ctx, func(q *queries.Queries) (err error) {
		if err := q.LockLessons(ctx, owner.GetUserId()); err != nil {
			return err
		}
		stored, err = decodeOne[broodv1.Lesson](q.LessonRecord(ctx, lessonID(owner, l)))
		if stored != nil || err != nil {
			return err
		}
		pending, err := q.CountProposals(ctx, column.UUID(owner.GetUserId()), l.GetAgentId())
		if err == nil && pending >= int64(maxPending) {
			const format = "%d lessons already wait for the operator's review, and learning.maxPending allows no more"
			return refusal.New(refusal.WrongState, format, pending)
		}
		return cmp.Or(err, addLesson(ctx, q, owner, l))
	})
	return cmp.Or(stored, l), err
}

// KeepLoopLesson stores one of a workflow's. Of a user's that have not been reviewed, only the newest stay.
func (s *Store) KeepLoopLesson(ctx context.Context, owner *storev1.Rights, l *broodv1.Lesson, keep int) error {
	if err := addLesson(ctx, s.Queries, owner, l); err != nil {
		return err
	}
	return s.Queries.DropOldLoopLessons(ctx, queries.DropOldLoopLessonsParams{
		UserID: column.UUID(owner.GetUserId()), AgentID: l.GetAgentId(), Subject: column.Text(l.GetSubject()),
		Keep: int32(keep),
	})
}

// LoopLessons returns the texts that a user's run of a loop may be shown, each once, oldest first.
func (s *Store) LoopLessons(
	ctx context.Context, owner *storev1.Rights, agentID, loop string, keep int,
) (texts []string, _ error) {
	lessons, err := DecodeAll[broodv1.Lesson](s.Queries.LoopLessons(ctx, queries.LoopLessonsParams{
		UserID: column.UUID(owner.GetUserId()), AgentID: agentID, Subject: column.Text(loop), Keep: int32(keep),
	}))
	slices.SortFunc(lessons, func(a, b *broodv1.Lesson) int {
		return a.GetCreatedAt().AsTime().Compare(b.GetCreatedAt().AsTime())
	})
	for _, l := range lessons {
		if !slices.Contains(texts, l.GetNewText()) {
			texts = append(texts, l.GetNewText())
		}
	}
	return texts, err
}

// Lessons lists those in a state and of an agent, as far as these are set, newest first.
func (s *Store) Lessons(
	ctx context.Context, state broodv1.LessonState, agentID string, page Page,
) (lessons []*broodv1.Lesson, next string, _ error) {
	var w where
	w.equal("state", record.Word(state))
	w.equal("agent_id", agentID)
	if page.Token != "" {
		at, id, ok := parseTimeToken(page.Token)
		if !ok {
			return nil, "", page.badToken()
		}
		w.and("(created_at, id) < (?, ?)", at, id)
	}
	token := func(l *broodv1.Lesson) string { return timeToken(l.GetCreatedAt().AsTime(), l.GetId()) }
	sql := "SELECT record FROM lessons" + w.String() + " ORDER BY created_at DESC, id DESC"
	return readPage(ctx, s, page, scanRecord[broodv1.Lesson], token, sql, &w)
}

// Lesson returns one by its id.
func (s *Store) Lesson(ctx context.Context, id string) (*broodv1.Lesson, error) {
	return lessonIn(ctx, s.Queries, id)
}

func lessonIn(ctx context.Context, q *queries.Queries, id string) (*broodv1.Lesson, error) {
	l, err := decodeOne[broodv1.Lesson](q.LessonRecord(ctx, searchable(strings.ToLower(id))))
	if l == nil && err == nil {
		return nil, refusal.New(refusal.NotFound, "no lesson has the id %.40q", id)
	}
	return l, err
}

// ChangeLesson stores what change makes of a lesson. No other lesson changes meanwhile, on any router.
func (s *Store) ChangeLesson(
	ctx context.Context, id string, change func(*broodv1.Lesson) error,
) (l *broodv1.Lesson, _ error) {
	err := s.inTransaction(ctx, func(q *queries.Queries) (err error) {
		if err := q.LockLessons(ctx, ""); err != nil {
			return err
		}
		l, err = lessonIn(ctx, q, id)
		if err != nil {
			return err
		}
		if err := change(l); err != nil {
			return err
		}
		encoded, err := proto.Marshal(l)
		if err != nil {
			return err
		}
		return q.DecideLesson(ctx, record.Word(l.GetState()), encoded, l.GetId())
	})
	return l, err
}
