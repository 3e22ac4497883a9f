package api

import (
	"context"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/lesson"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

// Lessons implements LessonService.
type Lessons struct {
	broodv1.UnimplementedLessonServiceServer
	Config *reload.Source
	DB     *store.Store
	Files  folder.Files

	// A decision holds one connection while its file takes another, so those that wait must hold none.
	deciding sync.Mutex
}

// ListLessons implements LessonService.
func (s *Lessons) ListLessons(
	ctx context.Context, req *broodv1.ListLessonsRequest,
) (*broodv1.ListLessonsResponse, error) {
	lessons, next, err := s.DB.Lessons(ctx, req.GetState(), req.GetAgentId(), PageOf(req))
	for i := 0; err == nil && i < len(lessons); i++ {
		err = s.describe(ctx, lessons[i])
	}
	return &broodv1.ListLessonsResponse{Lessons: lessons, NextPageToken: next}, err
}

// GetLesson implements LessonService.
func (s *Lessons) GetLesson(ctx context.Context, req *broodv1.GetLessonRequest) (*broodv1.GetLessonResponse, error) {
	l, err := s.DB.Lesson(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	return &broodv1.GetLessonResponse{Lesson: l}, s.describe(ctx, l)
}

// describe sets a lesson's diff, and its conflict if it has one.
func (s *Lessons) describe(ctx context.Context, l *broodv1.Lesson) error {
	l.Diff = lesson.BareDiff(l)
	if l.GetState() != lesson.Proposed || l.GetKind() == lesson.Workflow {
		return nil
	}
	file, err := lesson.Open(ctx, s.Config.Current(), s.Files, l)
	changed := ""
	if err == nil {
		changed, err = file.Changed()
	}
	if refusal.Reason(err) != 0 {
		l.Conflict = err.Error()
		return nil
	}
	if err == nil && changed != file.Text {
		l.Diff = lesson.Diff(l, file.Text, changed)
	}
	return err
}

// stateBefore gives the state from which each decision can be made.
var stateBefore = map[broodv1.LessonState]broodv1.LessonState{
	lesson.Accepted: lesson.Proposed, lesson.Refused: lesson.Proposed, lesson.Reverted: lesson.Accepted,
}

// DecideLesson implements LessonService. The file changes first, so one that is cut off is finished by its repeat.
func (s *Lessons) DecideLesson(
	ctx context.Context, req *broodv1.DecideLessonRequest,
) (*broodv1.DecideLessonResponse, error) {
	wanted := req.GetState()
	if stateBefore[wanted] == 0 {
		return nil, refusal.New(refusal.Invalid, "state must be that of an accepted, a refused or a reverted lesson")
	}
	s.deciding.Lock()
	defer s.deciding.Unlock()
	ctx = context.WithoutCancel(ctx) // a caller that leaves must not part the file from the row
	answer, isRepeat := &broodv1.DecideLessonResponse{}, false
	decided, err := s.DB.ChangeLesson(ctx, req.GetId(), func(l *broodv1.Lesson) (err error) {
		if isRepeat = l.GetState() == wanted; isRepeat {
			return nil
		}
		if l.GetState() != stateBefore[wanted] {
			const format = "the lesson is %s, so it cannot be %s"
			return refusal.New(refusal.WrongState, format, record.Word(l.GetState()), record.Word(wanted))
		}
		l.State = wanted
		l.DecidedAt = timestamppb.Now()
		answer.WasGone, err = s.changeFile(ctx, l)
		return err
	})
	if err != nil {
		return nil, err
	}
	answer.Lesson = decided
	decided.Diff = lesson.BareDiff(decided)
	if isRepeat {
		return answer, nil
	}
	return answer, auth.Audit(ctx, s.DB, &broodv1.AuditEntry{
		Action:  broodv1.AuditAction_AUDIT_ACTION_LESSON_DECIDED,
		Project: decided.GetProject(), Subject: decided.GetId(), Detail: record.Word(wanted),
	})
}

// changeFile makes a lesson's file fit its new state.
func (s *Lessons) changeFile(ctx context.Context, l *broodv1.Lesson) (wasGone bool, _ error) {
	if l.GetKind() == lesson.Workflow || l.GetState() == lesson.Refused {
		return false, nil
	}
	file, err := lesson.Open(ctx, s.Config.Current(), s.Files, l)
	if err != nil {
		return false, err
	}
	var text string
	if l.GetState() == lesson.Accepted {
		text, err = file.Changed()
	} else {
		text, err = lesson.Without(file.Text, l)
		wasGone = text == file.Text
	}
	if err != nil {
		return false, err
	}
	return wasGone, file.Save(ctx, text)
}
