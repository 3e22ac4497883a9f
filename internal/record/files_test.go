package record

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func TestAFullListOfFilesKeepsTheFirstUpToDate(t *testing.T) {
	for padding, fit := range map[int]int{0: 1000, 1020: 64} {
		name := func(i int) string { return fmt.Sprintf("%04d%s", i, strings.Repeat("x", padding)) }
		root, first := &broodv1.Run{}, &busv1.FileChanges{}
		for i := range fit {
			first.Made = append(first.Made, &broodv1.MadeFile{Path: name(i + 1)})
		}
		ApplyFileChanges(root, first)
		assert.False(t, root.GetFilesCut())

		ApplyFileChanges(root, &busv1.FileChanges{Made: []*broodv1.MadeFile{{Path: name(0)}, {Path: name(1), Size: 7}}})
		assert.True(t, root.GetFilesCut())
		assert.Len(t, root.GetFiles(), fit)
		assert.EqualValues(t, 7, root.GetFiles()[0].GetSize())

		swap := &busv1.FileChanges{Removed: []string{name(5)}, Made: []*broodv1.MadeFile{{Path: name(0)}}}
		ApplyFileChanges(root, swap)
		assert.Equal(t, name(0), root.GetFiles()[0].GetPath())
	}
}
