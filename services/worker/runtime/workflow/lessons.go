package workflow

import (
	"encoding/json"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/workflow"
)

// maxLessonBytes bounds what each of a loop's lessons adds to the prompts of later runs.
const maxLessonBytes = 2000

// useLessons is safe to repeat, so it needs no intent.
func (m *move) useLessons(op workflow.Operation) error {
	env, asked := m.env, op.Lessons
	lesson := &broodv1.Lesson{
		Kind: broodv1.LessonKind_LESSON_KIND_WORKFLOW, AgentId: env.Agent.ID, RunId: env.Record.GetRun().GetId(),
		Subject: record.Clip(asked.Loop, 300), NewText: record.Clip(env.Mask(asked.Add), maxLessonBytes),
	}
	if asked.Add != "" {
		if err := env.DB.KeepLoopLesson(m.ctx, env.Rights(), lesson, asked.Keep); err != nil {
			return err
		}
		m.settleNow(op.Key, "", nil)
		return nil
	}
	texts, err := env.DB.LoopLessons(m.ctx, env.Rights(), lesson.GetAgentId(), lesson.GetSubject(), asked.Keep)
	if err != nil {
		return err
	}
	list, err := json.Marshal(append([]string{}, texts...))
	m.settleNow(op.Key, string(list), err)
	return nil
}
