package merge

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/services/worker/shell"
)

const maxGitOutput = 8 << 10

// Git is what a merge needs to run git. That runs as any command of the parent's does.
type Git struct {
	// Run runs a command that can read CopyDir.
	Run          func(context.Context, shell.Command) (exitCode int, err error)
	Dir, CopyDir string // of the two folders, on this worker
	Label        string // names the child in commits
	// EndedAt dates the commit of what the child left uncommitted, so that a repeated merge makes the same one.
	EndedAt time.Time
}

// The scripts start in the parent's repository. They leave the copy as it is: inCopy
// runs git on its working files, with the parent's objects and an index of its own.
const (
	prelude = `set -e
[ -d .git ] || { echo "there is no repository here any more" >&2; exit 1; }
own=$PWD/.git
inCopy() { GIT_INDEX_FILE=$TMPDIR/merge-$NAME git -C "$COPY" --git-dir="$own" --work-tree=. "$@"; }
tip=refs/copies/$NAME/HEAD
`
	// fetchScript prints the paths that git tracks, or would add.
	fetchScript = prelude + `
git fetch -q --no-tags --no-recurse-submodules --no-write-fetch-head "$COPY" \
	"+HEAD:$tip" "+refs/heads/*:refs/copies/$NAME/heads/*"
rm -f "$TMPDIR/merge-$NAME.lock"
inCopy read-tree "$tip"
inCopy ls-files -z --cached --others --exclude-standard
`
	// mergeScript reads the paths that the child has changed. Of its branches it keeps those with commits of their own.
	mergeScript = prelude + `
inCopy update-index --add --remove --replace -z --stdin
tree=$(inCopy write-tree)
rm "$TMPDIR/merge-$NAME"
if [ "$tree" != "$(git rev-parse "$tip^{tree}")" ]; then
	commit=$(GIT_AUTHOR_DATE=$ENDED GIT_COMMITTER_DATE=$ENDED \
		git commit-tree -p "$tip" -m "Add what $LABEL left uncommitted" "$tree")
	git update-ref "$tip" "$commit"
fi
git merge --no-edit -m "Merge the work of $LABEL" "$tip"
for ref in $(git for-each-ref --format='%(refname)' "refs/copies/$NAME"); do
	if git merge-base --is-ancestor "$ref" HEAD || [ -n "$(git for-each-ref --contains "$ref" refs/heads)" ]; then
		git update-ref -d "$ref"
	else
		echo "Another branch of the sub-agent's is kept as $ref"
	fi
done
`
)

func (m Merge) mergeRepository(ctx context.Context, repository *Repository, report *Report) error {
	git := m.Git
	output := &shell.Output{Limit: maxGitOutput}
	said := func() string {
		return strings.TrimSpace(strings.ReplaceAll(output.String(), git.CopyDir, "(the copy)"))
	}
	var tracked strings.Builder
	command := shell.Command{
		Line: fetchScript, Workdir: filepath.Join(git.Dir, repository.Dir), Stdout: &tracked, Stderr: output,
		Env: map[string]string{
			"COPY": filepath.Join(git.CopyDir, repository.Dir), "NAME": m.Name, "LABEL": git.Label,
			"ENDED": fmt.Sprintf("@%d +0000", git.EndedAt.Unix()),
		},
	}
	code, err := git.Run(ctx, command)
	if err != nil {
		return err
	}
	if code != 0 {
		const format = "Git could not fetch the commits in %q, so nothing there was merged:\n%s"
		report.addFault(format, repository.Dir, said())
		return nil
	}

	changed, leftOut := repository.sortByTracking(tracked.String())
	command.Line = mergeScript
	command.Stdin = strings.NewReader(changed)
	command.Stdout = output
	code, err = git.Run(ctx, command)
	if err != nil {
		return err
	}
	if code == 0 {
		report.add("Git merged in %q:\n%s", repository.Dir, said())
	} else {
		const format = "Git did not finish the merge in %q. The sub-agent's commits are at refs/copies/%s/HEAD. " +
			"Resolve any conflicts and commit, or mend what git names, and then merge again.\n%s"
		report.addFault(format, repository.Dir, m.Name, said())
	}
	if len(leftOut) > 0 {
		report.addFault("Left in the copy, since git does not track them: %s.", list(leftOut))
	}
	return nil
}

// sortByTracking returns the changed paths that are among those tracked, and the child's other files.
// Tracked and changed paths start at the repository, and each has a NUL after it.
func (r *Repository) sortByTracking(tracked string) (changed string, leftOut []string) {
	isTracked := map[string]bool{}
	for name := range strings.SplitSeq(tracked, "\x00") {
		isTracked[name] = true
	}
	var names strings.Builder
	for _, change := range r.Changes {
		name := strings.TrimPrefix(change.After.Path, r.Dir+"/")
		switch {
		case !isWorkingFile(change):
		case isTracked[name]:
			names.WriteString(name + "\x00")
		case change.After.Kind != folder.Absent:
			leftOut = append(leftOut, change.After.Path)
		}
	}
	return names.String(), leftOut
}
