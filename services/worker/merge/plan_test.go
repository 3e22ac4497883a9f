package merge

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/folder"
)

func TestAPlanGivesGitOnlyTheOldRepositoriesWithNewCommits(t *testing.T) {
	change := func(path string, before, after folder.Kind) folder.Change {
		return folder.Change{
			Before: folder.Entry{Path: path, Kind: before},
			After:  folder.Entry{Path: path, Kind: after},
		}
	}
	edit := func(path string) folder.Change { return change(path, folder.File, folder.File) }
	plan := NewPlan([]folder.Change{
		edit("committed/.git/index"), edit("committed/.git/refs/heads/main"), edit("committed/a"),
		change("committed/made/.git", folder.Absent, folder.Directory),
		change("committed/made/.git/HEAD", folder.Absent, folder.File),
		edit("edited/.git/config"), edit("edited/.git/index"), edit("edited/b"),
		change("removed/.git", folder.Directory, folder.Absent),
		change("removed/.git/HEAD", folder.File, folder.Absent),
	})
	assert.Equal(t, []*Repository{{Dir: "committed", Changes: []folder.Change{edit("committed/a")}}}, plan.Repositories)
	var files []string
	for _, change := range plan.Files {
		files = append(files, change.After.Path)
	}
	assert.Equal(t, []string{"committed/made/.git", "committed/made/.git/HEAD", "edited/b"}, files)
	assert.True(t, NewPlan([]folder.Change{edit(".git/index")}).IsEmpty(), "git status is no change")
}
