package runview

import (
	"fmt"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

const shownFiles = 20

// FileLines lists the first of the files that a tree has made. It is empty if there are none.
func FileLines(root *broodv1.Run) []string {
	files := root.GetFiles()
	if len(files) == 0 {
		return nil
	}
	count := humanize.Plural(len(files), "file")
	if root.GetFilesCut() {
		count = "more than " + count
	}
	lines := []string{fmt.Sprintf("Made or changed %s, for `brood files get`:", count)}
	for _, file := range files[:min(len(files), shownFiles)] {
		path := terminal.OneLine(file.GetPath())
		lines = append(lines, fmt.Sprintf("  %s (%s)", path, humanize.Bytes(file.GetSize())))
	}
	if len(files) > shownFiles {
		lines = append(lines, fmt.Sprintf("  and %d more, which `brood tree --json` lists", len(files)-shownFiles))
	}
	return lines
}
