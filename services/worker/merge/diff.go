package merge

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/brood-agents/brood/internal/folder"
)

const maxDiffedFile = 1 << 20

// Diff lists the files that the child has changed, and then shows how each differs from the folder's
// version as that is now. It stops after the file with which the text passes a number of bytes.
func (m Merge) Diff(ctx context.Context, plan Plan, enough int) (string, error) {
	if plan.IsEmpty() {
		return "It has changed nothing.", nil
	}
	var text strings.Builder
	for _, repository := range plan.Repositories {
		fmt.Fprintf(&text, "It has commits or branches in %q, which git will merge.\n", repository.Dir)
	}
	changes := plan.WorkingFiles()
	for _, change := range changes {
		fmt.Fprintf(&text, "%s %s\n", verbOf(change), change.After.Path)
	}
	for _, change := range changes {
		if text.Len() > enough {
			break
		}
		diff, err := m.diffOf(ctx, change)
		if err != nil {
			return "", err
		}
		text.WriteString(diff)
	}
	return text.String(), nil
}

func verbOf(change folder.Change) string {
	switch {
	case !isFileOrLink(change.Before):
		return "added"
	case !isFileOrLink(change.After):
		return "removed"
	default:
		return "changed"
	}
}

func (m Merge) diffOf(ctx context.Context, change folder.Change) (string, error) {
	name := change.After.Path
	ours, err := m.Ours.describe(ctx, name)
	if err != nil || ours.IsSameAs(change.After) {
		return "", err
	}
	ourText, err := m.Ours.text(ctx, ours)
	if err != nil {
		return "", err
	}
	theirText, err := m.Theirs.text(ctx, change.After)
	if err != nil {
		return "", err
	}
	ourLabel := "yours/" + name
	if !ours.IsSameAs(change.Before) {
		ourLabel += " (has changed too: your newer lines show as removed, but a merge keeps them)"
	}
	return udiff.Unified(ourLabel, "theirs/"+name, ourText, theirText), nil
}

// text returns an entry's content, or a line that stands for it.
func (s Side) text(ctx context.Context, entry folder.Entry) (string, error) {
	if entry.Kind == folder.Link {
		return fmt.Sprintf("[a link to %q]\n", entry.Target), nil
	}
	if entry.Kind != folder.File {
		return "", nil
	}
	notShown := fmt.Sprintf("[%d bytes that are not shown, with the digest %.6x]\n", entry.Size, entry.Digest)
	if entry.Size > maxDiffedFile {
		return notShown, nil
	}
	file, _, err := s.Open(ctx, s.ID, entry.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDiffedFile))
	if text := string(data); utf8.ValidString(text) && !strings.ContainsRune(text, 0) {
		return text, err
	}
	return notShown, err
}
