package gitguard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A bench has a repository in work/, a private folder in home/, and a program that leaves the file ran.
type bench struct {
	*testing.T
	dir   string
	scope Scope
}

func newBench(t *testing.T) bench {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	b := bench{t, dir, Scope{Folders: []string{dir + "/work"}, Private: []string{dir + "/home"}}}
	require.NoError(t, os.Mkdir(dir+"/work", 0o700))
	require.NoError(t, os.WriteFile(dir+"/mark", []byte("#!/bin/sh\ntouch "+dir+"/ran\n"), 0o700))
	b.sh("mkdir ../home; git init -q; git commit -q --allow-empty -m first")
	return b
}

func (b bench) sh(line string) string {
	b.Helper()
	cmd := exec.Command("sh", "-ec", line)
	cmd.Dir = b.dir + "/work"
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "MARK=" + b.dir + "/mark", "PRIVATE=" + b.dir + "/home", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=n", "GIT_AUTHOR_EMAIL=e", "GIT_COMMITTER_NAME=n", "GIT_COMMITTER_EMAIL=e",
	}
	output, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s: %s", line, output)
	return string(output)
}

// command runs a line as a run's command, and returns the note on what was undone.
func (b bench) command(line string) string {
	b.Helper()
	baseline, end := Begin(b.scope)
	defer end()
	b.sh(line)
	return baseline.Enforce()
}

// marks reports whether a line of the operator's runs the program.
func (b bench) marks(line string) bool {
	b.sh("(" + line + ") || true")
	return os.Remove(b.dir+"/ran") == nil
}

func TestNothingThatACommandLeavesIsRun(t *testing.T) {
	const (
		commit  = "git commit --allow-empty -m next"
		monitor = `printf '[core]\n\tfsmonitor = %s\n' $MARK`
	)
	for name, c := range map[string]struct{ before, command, operator string }{
		"setting":         {"", "git config core.fsmonitor $MARK", "git status"},
		"alias":           {"", `git config alias.st "!$MARK"`, "git st"},
		"changed setting": {"git config core.fsmonitor false", "git config core.fsmonitor $MARK", "git status"},
		"not parsed":      {"", monitor + ` >> .git/config; echo '[a ""]' >> .git/config`, "git status"},
		"hook":            {"", "cp $MARK .git/hooks/pre-commit", commit},
		"linked hook":     {"", "ln -s $MARK .git/hooks/pre-commit", commit},
		"linked hooks":    {"", "cp $MARK $PRIVATE/pre-commit; rm -r .git/hooks; ln -s $PRIVATE .git/hooks", commit},
		"linked config":   {"", monitor + " > $PRIVATE/c; ln -sf $PRIVATE/c .git/config", "git status"},
		"new include":     {"", monitor + " > more; git config include.path ../more", "git status"},
		"old include":     {"git config include.path ../more", monitor + " > more", "git status"},
		"old hooksPath":   {"git config core.hooksPath h", "mkdir h; cp $MARK h/pre-commit", commit},
		"old linked hook": {"cp /bin/true h; ln -s ../../h .git/hooks/pre-commit", "cp $MARK h", commit},
		"nested":          {"", "git init -q a/b; git -C a/b config core.fsmonitor $MARK", "git -C a/b status"},
		"prepared and moved": {
			"cp -r .git x; rm x/HEAD; " + monitor + " >> x/config",
			"cp .git/HEAD x; rm -rf .git; mv x .git", "git status",
		},
		"odd notation": {
			"", `printf '[CORE] bare = "fal"\\\nse ;\\\n[core]fsMonitor="%s"' $MARK >> .git/config`, "git status",
		},
		"unlisted": {
			"", "git init -q a/b; git -C a/b config core.fsmonitor $MARK; chmod 500 a/b/.git; chmod 100 a",
			"git -C a/b status; chmod -R u+rwx a",
		},
		"bare": {"", `git init -q --bare b; git -C b config alias.st "!$MARK"`, "git -C b st"},
		".git file": {
			"", "git init -q --separate-git-dir $PRIVATE/g s; git -C s config core.fsmonitor $MARK", "git -C s status",
		},
		".git link": {
			"", "git config core.fsmonitor $MARK; mv .git $PRIVATE/g; ln -s $PRIVATE/g .git", "git status",
		},
		"common folder": {
			"", "cp -r .git c; rm c/HEAD; " + monitor + " >> c/config; echo ../c > .git/commondir", "git status",
		},
		"worktree config": {
			"", "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $MARK", "git status",
		},
		"remote's hook": {
			"", "git init -q --bare $PRIVATE/r; cp $MARK $PRIVATE/r/hooks/update; git remote add origin $PRIVATE/r",
			"git push origin HEAD",
		},
		"rebase": {
			"", `GIT_SEQUENCE_EDITOR="printf 'break\nexec $MARK\n' >" git rebase -qi --root`, "git rebase --continue",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			unguarded := newBench(t)
			unguarded.sh(c.before + "\n" + c.command)
			require.True(t, unguarded.marks(c.operator), "the case must work with no guard")

			b := newBench(t)
			b.sh(c.before)
			assert.Contains(t, b.command(c.command), "brood has undone these")
			assert.False(t, b.marks(c.operator))
			assert.Empty(t, b.command("true"))
		})
	}
}

func TestOrdinaryWorkIsLeftAlone(t *testing.T) {
	b := newBench(t)
	b.sh("cp $MARK .git/hooks/post-commit; git config alias.st status; echo '# mine' >> .git/config")
	assert.Empty(t, b.command(`git config user.name me; git checkout -qb topic; git commit -q --allow-empty -m next
		git remote add origin https://example.invalid/r.git; git remote add other git@example.invalid:r.git
		git init -q --bare served.git; git remote add near served.git; git push -qu near topic
		git clone -q -b topic served.git copy; git -C copy worktree add -q ../tree; git init -q fresh
		git -C fresh -c protocol.file.allow=always submodule -q add -b topic $PWD/served.git sub`))
	before := b.sh("cat .git/config")
	assert.Contains(t, b.command("git config core.pager $MARK"), `"core.pager" in`)
	assert.Equal(t, before, b.sh("cat .git/config"))
	b.command("mkdir scripts; cp $MARK scripts/pre-commit; git config core.hooksPath scripts")
	assert.True(t, b.marks("scripts/pre-commit"), "nothing leads git there any more")
	assert.True(t, b.marks("git commit --allow-empty -m last"), "the operator's own hook")
}

func TestACommandDoesNotTrustWhatAnotherHasJustLeft(t *testing.T) {
	b := newBench(t)
	first, endFirst := Begin(b.scope)
	b.sh("git config core.fsmonitor $MARK")
	second, endSecond := Begin(b.scope)
	defer endSecond()
	first.Enforce()
	endFirst()
	b.sh("git config core.fsmonitor $MARK")
	second.Enforce()
	assert.False(t, b.marks("git status"))
}

func TestAFileCannotCompleteARepository(t *testing.T) {
	b := newBench(t)
	b.sh(`git init -q --bare b; git -C b config alias.st "!$MARK"; mv b/HEAD head`)
	note := GuardFile(b.scope, b.dir+"/work/b/HEAD", func() { b.sh("cp head b/HEAD") })
	assert.Contains(t, note, "alias.st")
	assert.False(t, b.marks("git -C b st"))
	assert.Empty(t, GuardFile(b.scope, b.dir+"/work/config", func() { b.sh("cp b/config config") }))
}

// Whatever parses here must mean the same to git.
func FuzzSettingsAgreeWithGit(f *testing.F) {
	for _, text := range []string{
		"[a]\nb\nc = d ; e\n", "\ufeff[A \"b.C\"] k=\"x;y\" \\\n z\r\n[a.b]\nk=\\\"\n",
		"[a]k=#\\\nj=1", "k=v", "[a]k=\"",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, ok := parseSettings(text)
		git := exec.Command("git", "config", "--file", "-", "--list", "--name-only", "--null")
		git.Stdin = strings.NewReader(text)
		listed, err := git.Output()
		if !ok || err != nil {
			return // the file is disarmed whole, or git refuses it
		}
		names := strings.FieldsFunc(string(listed), func(r rune) bool { return r == 0 })
		require.Len(t, settings, len(names))
		for i, s := range settings {
			assert.True(t, strings.HasSuffix(names[i], s.key), names[i])
		}
	})
}
