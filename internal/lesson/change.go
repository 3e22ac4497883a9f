// Package lesson says what a lesson does to its file in an agent's workspace, and how that is undone.
package lesson

import (
	"strings"
	"unicode/utf8"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/textedit"
)

// The kinds and states, by shorter names.
const (
	Instructions = broodv1.LessonKind_LESSON_KIND_INSTRUCTIONS
	NewSkill     = broodv1.LessonKind_LESSON_KIND_NEW_SKILL
	Skill        = broodv1.LessonKind_LESSON_KIND_SKILL
	Workflow     = broodv1.LessonKind_LESSON_KIND_WORKFLOW

	Proposed = broodv1.LessonState_LESSON_STATE_PROPOSED
	Accepted = broodv1.LessonState_LESSON_STATE_ACCEPTED
	Refused  = broodv1.LessonState_LESSON_STATE_REFUSED
	Reverted = broodv1.LessonState_LESSON_STATE_REVERTED
)

func conflict(format string, args ...any) error {
	return refusal.New(refusal.WrongState, format, args...)
}

// IsIn reports whether a file's text has the lesson.
func IsIn(text string, l *broodv1.Lesson) bool {
	text = textedit.WithLF(text)
	old := l.GetOldText()
	hasReplaced := old == "" || !strings.Contains(text, old) || strings.Contains(l.GetNewText(), old)
	return hasReplaced && strings.Contains(text, l.GetNewText())
}

// With returns a file's text with the lesson. A missing file has no text.
func With(text string, l *broodv1.Lesson) (changed string, err error) {
	switch {
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", conflict("%s is not UTF-8", l.GetSubject())
	case IsIn(text, l):
		return text, nil
	case l.GetKind() == NewSkill && text != "":
		return "", conflict("%s exists already", l.GetSubject())
	case l.GetKind() == Skill && text == "":
		return "", conflict("%s does not exist", l.GetSubject())
	case l.GetOldText() == "":
		return textedit.Append(text, gapAfter(text)+l.GetNewText()+"\n"), nil
	}
	changed, err = textedit.Apply(text, []textedit.Edit{{OldText: l.GetOldText(), NewText: l.GetNewText()}})
	if err != nil {
		return "", conflict("the text to replace is not in %s exactly once", l.GetSubject())
	}
	if _, err := Without(changed, l); err != nil || !IsIn(changed, l) {
		return "", conflict("the new text would stand in %s more than once, and could not be reverted", l.GetSubject())
	}
	return changed, nil
}

// gapAfter makes what follows a paragraph of its own.
func gapAfter(text string) string {
	switch {
	case strings.TrimPrefix(text, "\ufeff") == "":
		return ""
	case strings.HasSuffix(text, "\n"):
		return "\n"
	default:
		return "\n\n"
	}
}

// Without undoes With, and leaves whatever else has changed since.
func Without(text string, l *broodv1.Lesson) (string, error) {
	added := l.GetNewText()
	passages := []string{added}
	switch {
	case !IsIn(text, l):
		return text, nil
	case l.GetKind() == NewSkill && strings.TrimSpace(textedit.WithLF(text)) != added:
		return "", conflict("%s has been added to since; revert that first, or remove the file", l.GetSubject())
	case l.GetOldText() == "":
		passages = []string{"\n\n" + added + "\n", added + "\n\n", added + "\n", added}
	}
	for i, passage := range passages {
		edit := textedit.Edit{OldText: passage, NewText: l.GetOldText()}
		if i == 0 && l.GetOldText() == "" {
			edit.NewText = "\n"
		}
		if changed, err := textedit.Apply(text, []textedit.Edit{edit}); err == nil {
			return changed, nil
		}
	}
	return "", conflict("the lesson's text is in %s more than once; change the file yourself", l.GetSubject())
}
