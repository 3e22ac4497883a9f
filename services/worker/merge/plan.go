// Package merge shows what a child has changed in its copy of a folder, and takes that into the folder.
//
// Git merges a repository in which the child has committed. Everything else is merged file by file: a file is
// taken if the folder still has it as it was when the copy was made. Either kind of merge is safe to repeat.
package merge

import (
	"path"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/folder"
)

const dotGit = ".git"

// A Side is one of a merge's two folders.
type Side struct {
	folder.Files
	ID folder.ID
}

// A Plan sorts a copy's changes by how they are merged.
type Plan struct {
	Repositories []*Repository
	Files        []folder.Change
}

// A Repository was there when the copy was made, and the child has moved its HEAD or its branches.
type Repository struct {
	Dir     string          // from the top of the folder
	Changes []folder.Change // of its working files
}

// IsEmpty reports whether the child has left nothing to merge.
func (p Plan) IsEmpty() bool { return len(p.Repositories)+len(p.Files) == 0 }

// NewPlan sorts changes. Of a repository that was there before, git's own files are never merged as files.
// A repository that the child has made is taken as files, whole.
func NewPlan(changes []folder.Change) Plan {
	var plan Plan
	// The values are nil for the repositories that the child has made.
	repositories := map[string]*Repository{}
	for _, change := range changes {
		dir, inner, isGits := splitAtGit(change.After.Path)
		_, isKnown := repositories[dir]
		switch {
		case !isGits || isKnown:
		case inner == "" && change.Before.Kind == folder.Absent:
			repositories[dir] = nil
		case change.After.Kind == folder.File && namesCommits(inner):
			repositories[dir] = &Repository{Dir: dir}
			plan.Repositories = append(plan.Repositories, repositories[dir])
		}
	}
	for _, change := range changes {
		dir, _, isGits := splitAtGit(change.After.Path)
		if repository, isKnown := repositories[dir]; isGits && (repository != nil || !isKnown) {
			continue
		}
		if repository := nearest(repositories, change.After.Path); repository != nil {
			repository.Changes = append(repository.Changes, change)
		} else {
			plan.Files = append(plan.Files, change)
		}
	}
	return plan
}

// splitAtGit cuts a path at its first part named .git.
func splitAtGit(name string) (dir, inner string, found bool) {
	parts := strings.Split(name, "/")
	i := slices.IndexFunc(parts, func(part string) bool { return strings.EqualFold(part, dotGit) })
	if i < 0 {
		return "", "", false
	}
	return path.Clean(path.Join(parts[:i]...)), path.Join(parts[i+1:]...), true
}

func namesCommits(inGit string) bool {
	return inGit == "HEAD" || inGit == "packed-refs" || strings.HasPrefix(inGit, "refs/heads/")
}

func nearest(repositories map[string]*Repository, name string) *Repository {
	for _, dir := range folder.DirectoriesAbove(name) {
		if repository, isKnown := repositories[dir]; isKnown {
			return repository
		}
	}
	return repositories["."]
}

// WorkingFiles lists all the plan's changes but for those of directories and of git's own files.
func (p Plan) WorkingFiles() []folder.Change {
	changes := slices.Clone(p.Files)
	for _, repository := range p.Repositories {
		changes = append(changes, repository.Changes...)
	}
	return slices.DeleteFunc(changes, func(change folder.Change) bool { return !isWorkingFile(change) })
}

func isWorkingFile(change folder.Change) bool {
	_, _, isGits := splitAtGit(change.After.Path)
	return !isGits && (isFileOrLink(change.Before) || isFileOrLink(change.After))
}

func isFileOrLink(entry folder.Entry) bool {
	return entry.Kind == folder.File || entry.Kind == folder.Link
}
