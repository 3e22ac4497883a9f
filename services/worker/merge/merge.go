package merge

import (
	"context"
	"fmt"
	"strings"
)

const mostNamed = 30

// A Merge takes the changes of Theirs, a copy, into Ours.
type Merge struct {
	Ours, Theirs Side
	// Name marks what is kept of the child's beside the folder's own: files in conflict, and branches.
	Name string
	// Git is nil if the parent may run no command. Repositories' working files are then merged as files.
	Git *Git
}

// A Report says what a merge has done, in words for a model.
type Report struct {
	lines []string
	// IsPartial says that the copy still has something that the folder lacks, or that there are conflicts.
	IsPartial bool
}

func (r *Report) String() string { return strings.Join(r.lines, "\n") }

func (r *Report) add(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

func (r *Report) addFault(format string, args ...any) {
	r.IsPartial = true
	r.add(format, args...)
}

func list(names []string) string {
	text := strings.Join(names[:min(len(names), mostNamed)], ", ")
	if len(names) > mostNamed {
		text += fmt.Sprintf(", and %d more", len(names)-mostNamed)
	}
	return text
}

// Apply carries out a plan. With an error, the report says what was done before it.
func (m Merge) Apply(ctx context.Context, plan Plan) (*Report, error) {
	report := &Report{}
	files := plan.Files
	for _, repository := range plan.Repositories {
		if m.Git == nil {
			files = append(files, repository.Changes...)
			report.addFault("Without exec, only the files in %q are merged, and not its commits.", repository.Dir)
		} else if err := m.mergeRepository(ctx, repository, report); err != nil {
			return report, err
		}
	}
	if err := m.mergeFiles(ctx, files, report); err != nil {
		return report, err
	}
	if len(report.lines) == 0 {
		report.add("There is nothing to merge.")
	}
	return report, nil
}
