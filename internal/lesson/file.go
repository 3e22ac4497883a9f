package lesson

import (
	"context"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/textedit"
)

// InstructionsPath is the file that a lesson changes unless it names a skill.
const InstructionsPath = "AGENTS.md"

// SkillPath returns the file of one of the workspace's skills.
func SkillPath(name string) string { return path.Join("skills", name, "SKILL.md") }

const maxFileBytes = 4 << 20

// A File is the subject of a lesson, as it is now.
type File struct {
	Text   string // empty if it is missing
	lesson *broodv1.Lesson
	files  folder.Files
	folder folder.ID
	entry  folder.Entry
	// maxChars is how much of it a run is shown.
	maxChars int
}

// Open reads a lesson's file.
func Open(ctx context.Context, cfg *config.Config, files folder.Files, l *broodv1.Lesson) (*File, error) {
	agent := cfg.Agent(l.GetAgentId())
	if agent == nil {
		return nil, conflict("the agent %s has left the config", l.GetAgentId())
	}
	f := &File{lesson: l, files: files, folder: folder.WorkspaceOf(cfg, agent)}
	f.maxChars = cfg.Skills.Limits.MaxFileBytes
	if l.GetKind() == Instructions {
		f.maxChars = agent.Prompt.BootstrapMaxChars
	}
	content, entry, err := files.Open(ctx, f.folder, l.GetSubject())
	if refusal.Reason(err) == refusal.NotFound {
		return f, nil
	}
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if entry.Size > maxFileBytes {
		return nil, conflict("%s is larger than 4 MiB", l.GetSubject())
	}
	data, err := io.ReadAll(content)
	f.Text = string(data)
	f.entry = entry
	return f, err
}

// Changed returns the text with the lesson, or else why the lesson cannot be accepted.
func (f *File) Changed() (string, error) {
	changed, err := With(f.Text, f.lesson)
	if length := utf8.RuneCountInString(changed); length > f.maxChars && len(changed) > len(f.Text) {
		const format = "%s would have %d characters, and a run is shown only %d"
		return "", conflict(format, f.lesson.GetSubject(), length, f.maxChars)
	}
	return changed, err
}

// Save replaces the file's text. With none left it removes the file.
func (f *File) Save(ctx context.Context, text string) error {
	subject := f.lesson.GetSubject()
	switch text {
	case f.Text:
		return nil
	case "":
		return f.files.Remove(ctx, f.folder, subject)
	}
	entry := folder.Entry{Path: subject, Kind: folder.File, Mode: f.entry.Mode}
	_, err := f.files.Put(ctx, f.folder, entry, strings.NewReader(text))
	return err
}

// Diff shows a change to a lesson's subject.
func Diff(l *broodv1.Lesson, before, after string) string {
	return udiff.Unified("a/"+l.GetSubject(), "b/"+l.GetSubject(), textedit.WithLF(before), textedit.WithLF(after))
}

// BareDiff is Diff without the lines around the change.
func BareDiff(l *broodv1.Lesson) string {
	old := l.GetOldText()
	if old != "" {
		old += "\n"
	}
	return Diff(l, old, l.GetNewText()+"\n")
}
