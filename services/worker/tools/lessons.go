package tools

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/lesson"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/textedit"
)

var _ = register(&Tool{
	Name: string(policy.ProposeLesson),
	Description: "After work that went wrong and then right, propose what would spare later runs that mistake: " +
		"a rule for AGENTS.md, or a skill. The operator reviews it, and then all users' runs get it. " +
		"So keep it short and general, with nothing private.",
	params: params{
		{name: "text", kind: aString, required: true, about: "What to add", aliases: []string{"content", "newText"}},
		{name: "reason", kind: aString, required: true, about: "What went wrong, and what worked"},
		{name: "skill", kind: aString, about: "A skill's name, to make or change it in place of AGENTS.md"},
		{name: "description", kind: aString, about: "For a new skill: when to use it"},
		{name: "replaces", kind: aString, about: "Exact text that it takes the place of", aliases: []string{"oldText"}},
	},
	Available: func(env *Env) bool { return env.Agent.Learning.Enabled },
	Prepare:   typed(prepareLesson),
})

type lessonArgs struct{ Text, Reason, Skill, Description, Replaces string }

var skillName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

const maxReasonBytes = 2000

func prepareLesson(_ context.Context, env *Env, args lessonArgs) (*Call, error) {
	tidy := func(text string) string { return strings.TrimSpace(textedit.WithLF(record.Clean(env.Mask(text)))) }
	l := &broodv1.Lesson{
		Kind: lesson.Instructions, Subject: lesson.InstructionsPath,
		AgentId: env.Agent.ID, RunId: env.Record.GetRun().GetId(),
		OldText: tidy(args.Replaces), NewText: tidy(args.Text), Reason: record.Clip(tidy(args.Reason), maxReasonBytes),
	}
	if l.GetNewText() == "" || strings.ContainsRune(l.GetNewText(), 0) {
		return nil, errors.New("text must be words, and not empty")
	}
	if args.Skill != "" {
		if err := env.aimAtSkill(l, strings.ToLower(args.Skill), tidy(args.Description)); err != nil {
			return nil, err
		}
	}
	limit := env.Agent.Learning.MaxChars
	if length := max(utf8.RuneCountInString(l.GetNewText()), utf8.RuneCountInString(l.GetOldText())); length > limit {
		return nil, fmt.Errorf("the lesson has %d characters, and learning.maxChars allows %d", length, limit)
	}
	return &Call{Run: func(ctx context.Context) (string, error) { return env.propose(ctx, l) }}, nil
}

// aimAtSkill makes a lesson a change to one of the run's skills, or else a new skill.
func (e *Env) aimAtSkill(l *broodv1.Lesson, name, description string) error {
	if !skillName.MatchString(name) {
		return errors.New("a skill's name has up to 64 of a-z, 0-9, _ and -")
	}
	l.Subject = lesson.SkillPath(name)
	if slices.ContainsFunc(e.Skills().Folders, func(dir string) bool { return filepath.Base(dir) == name }) {
		l.Kind = lesson.Skill
		return nil
	}
	if description == "" || l.GetOldText() != "" {
		return fmt.Errorf("you have no skill %s; a new one needs a description, and replaces nothing", name)
	}
	front, err := yaml.Marshal(struct{ Name, Description string }{name, strings.Join(strings.Fields(description), " ")})
	l.Kind = lesson.NewSkill
	l.NewText = "---\n" + string(front) + "---\n\n" + l.GetNewText()
	return err
}

// propose is safe to repeat.
func (e *Env) propose(ctx context.Context, l *broodv1.Lesson) (string, error) {
	file, err := lesson.Open(ctx, e.Config, e.Folders, l)
	if err != nil {
		return "", e.storeError(err)
	}
	changed, err := file.Changed()
	if err != nil {
		return "", err
	}
	if changed == file.Text {
		return "", fmt.Errorf("%s says that already", l.GetSubject())
	}
	stored, err := e.DB.ProposeLesson(ctx, e.Rights(), l, e.Agent.Learning.MaxPending)
	if err != nil {
		return "", e.storeError(err)
	}
	if stored.GetState() != lesson.Proposed {
		return "", fmt.Errorf("the operator has seen this lesson before, and %s it", record.Word(stored.GetState()))
	}
	return "Proposed as " + stored.GetId() + ". Nothing changes unless the operator accepts it.", nil
}
