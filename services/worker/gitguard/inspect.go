package gitguard

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/workspace"
)

// maxReadBytes bounds a file that is read. A longer one is a risk as a whole.
const maxReadBytes = 1 << 20

// An inspection gathers the risks of some repositories.
type inspection struct {
	Scope
	isTrusted func(risk) bool
	risks     []risk
	visited   map[string]bool // files of settings and folders of hooks, which can lead to each other in a circle
}

func (s Scope) risksOf(repositories []string, isTrusted func(risk) bool) []risk {
	in := &inspection{Scope: s, isTrusted: isTrusted, visited: map[string]bool{}}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(repositories))) {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			in.inspectGitFolder(path)
		} else {
			in.inspectPointer(path, "gitdir: ")
		}
	}
	return in.risks
}

// add notes a risk, and reports whether it is to stay. What an untrusted one leads to is left alone, since that
// may be any of the project's files, and is harmless once the way there is gone.
func (in *inspection) add(r risk) (stays bool) {
	if !in.covers(r.path) {
		return true
	}
	in.risks = append(in.risks, r)
	return in.isTrusted(r)
}

func (in *inspection) inspectGitFolder(dir string) {
	in.inspectHooks(dir + "/hooks")
	in.inspectSettings(dir, dir+"/config")
	in.inspectSettings(dir, dir+"/config.worktree")
	in.inspectPointer(dir+"/commondir", "")
	in.inspectRebase(dir + "/rebase-merge")
}

// follow returns the real path of what exists, or "". A link is a risk in itself.
func (in *inspection) follow(path string) string {
	if target, err := os.Readlink(path); err == nil {
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // Readlink has just passed through it
		stays := in.add(risk{kind: riskyFile, path: filepath.Join(dir, filepath.Base(path)), content: target})
		if !stays {
			return ""
		}
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

// read returns the real path and the text of a file. One that is there and cannot be read whole is a risk.
func (in *inspection) read(path string) (resolved, text string, ok bool) {
	resolved = in.follow(path)
	info, err := os.Lstat(resolved)
	if err != nil || info.IsDir() {
		return "", "", false
	}
	text, ok = readRegular(resolved, info)
	if !ok {
		in.add(risk{kind: riskyFile, path: resolved, content: digestOf(resolved, info)})
	}
	return resolved, text, ok
}

func readRegular(path string, info fs.FileInfo) (text string, ok bool) {
	if !info.Mode().IsRegular() || info.Size() > maxReadBytes {
		return "", false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxReadBytes))
	return string(data), err == nil
}

// inspectPointer looks at a file that names a git folder. One within the scope is inspected in its own right.
func (in *inspection) inspectPointer(path, prefix string) {
	resolved, text, ok := in.read(path)
	target := strings.TrimRight(strings.TrimPrefix(text, prefix), "\r\n")
	if ok && !in.leadsInside(filepath.Dir(path), target) {
		in.add(risk{kind: riskyFile, path: resolved, content: text})
	}
	if dir, isPlain := plainPath(filepath.Dir(path), target); ok && isPlain && !in.visited[dir] {
		in.visited[dir] = true
		in.inspectGitFolder(dir) // a common folder needs no HEAD, so the search may have passed it by
	}
}

func (in *inspection) leadsInside(from, target string) bool {
	path, isPlain := plainPath(from, target)
	return isPlain && in.covers(path) && !strings.ContainsRune(target, 0)
}

// inspectHooks looks at every program in a folder, since one hook may run others.
func (in *inspection) inspectHooks(path string) {
	if strings.HasSuffix(path, ".sample") || strings.HasSuffix(path, disarmedSuffix) {
		return
	}
	resolved := in.follow(path)
	info, err := os.Lstat(resolved)
	if err != nil || in.visited["hooks "+resolved] || !in.covers(resolved) {
		return
	}
	in.visited["hooks "+resolved] = true
	if info.IsDir() {
		for _, entry := range in.list(resolved) {
			in.inspectHooks(filepath.Join(resolved, entry.Name()))
		}
		return
	}
	if info.Mode()&anyExecute != 0 {
		in.add(risk{kind: riskyHook, path: resolved, content: digestOf(resolved, info)})
	}
}

// digestOf identifies a file's content. Of one that is too large to hash at every look, it takes the time of its last
// change, which no command can set.
func digestOf(path string, info fs.FileInfo) string {
	if text, ok := readRegular(path, info); ok {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	}
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat) // what has gone runs nothing
	return fmt.Sprint(stat.Ino, stat.Ctim)
}

// inspectRebase looks for the steps of an unfinished rebase that run a program.
func (in *inspection) inspectRebase(dir string) {
	if in.follow(dir) == "" {
		return
	}
	resolved, text, _ := in.read(dir + "/git-rebase-todo")
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") {
			in.add(risk{kind: riskyRebase, path: resolved, content: line})
		}
	}
}

func (in *inspection) inspectSettings(gitDir, path string) {
	resolved, text, ok := in.read(path)
	if !ok || in.visited[gitDir+" reads "+resolved] {
		return
	}
	in.visited[gitDir+" reads "+resolved] = true
	settings, ok := parseSettings(text)
	if !ok {
		in.add(risk{kind: riskyFile, path: resolved, content: text})
	}
	for _, s := range settings {
		if in.isHarmless(gitDir, s) {
			continue
		}
		stays := in.add(risk{kind: riskySetting, path: resolved, content: s.String(), setting: s.name()})
		if !stays {
			continue
		}
		switch s.pattern() {
		case "include.path", "includeif.*.path":
			in.inspectSettings(gitDir, in.expand(filepath.Dir(path), s.value))
		case "core.hookspath":
			in.inspectHooks(in.expand(filepath.Dir(gitDir), s.value))
		}
	}
}

// expand makes the path in a setting absolute.
func (s Scope) expand(from, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return s.OperatorHome + "/" + rest
	}
	if filepath.IsAbs(path) {
		return path
	}
	return from + "/" + path
}

// harmlessSettings name no program, and no place that git would trust. Git has too many of the other kind to list.
var harmlessSettings = strings.Fields(`
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
	core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath core.sparsecheckout
	core.sparsecheckoutcone core.sharedrepository core.untrackedcache core.longpaths core.whitespace core.compression
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees
	user.name user.email init.defaultbranch index.sparse index.version gc.auto maintenance.auto
	remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt remote.*.prune remote.*.promisor
	remote.*.partialclonefilter remote.*.gh-resolved
	branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.autosetupmerge
	submodule.active submodule.*.active submodule.*.branch submodule.*.ignore
	pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune merge.ff merge.conflictstyle
	rebase.autostash rebase.autosquash rerere.enabled diff.renames diff.algorithm commit.gpgsign tag.gpgsign
	color.ui advice.detachedhead http.postbuffer receive.denynonfastforwards receive.denycurrentbranch
	lfs.repositoryformatversion lfs.*.access lfs.*.locksverify`)

// remoteSettings name another repository, whose own hooks run on a push if it is on this machine.
var remoteSettings = strings.Fields(`
	remote.*.url remote.*.pushurl remote.pushdefault branch.*.remote branch.*.pushremote submodule.*.url
	extensions.partialclone`)

func (in *inspection) isHarmless(gitDir string, s setting) bool {
	switch pattern := s.pattern(); {
	case pattern == "core.worktree":
		return in.leadsInside(gitDir, s.value)
	case pattern == "submodule.*.update":
		return !strings.HasPrefix(s.value, "!")
	case slices.Contains(remoteSettings, pattern):
		return in.isHarmlessRemote(gitDir, s.value)
	default:
		return slices.Contains(harmlessSettings, pattern)
	}
}

func (in *inspection) isHarmlessRemote(gitDir, remote string) bool {
	scheme, rest, isURL := strings.Cut(remote, "://")
	if isURL && scheme != "file" { // any other scheme names a helper program
		return slices.Contains([]string{"https", "http", "ssh", "git", "git+ssh"}, scheme)
	}
	if isURL {
		remote = rest
	}
	if strings.Contains(remote, "::") || strings.ContainsAny(remote, "%~") || isURL && !filepath.IsAbs(remote) {
		return false
	}
	for _, from := range []string{gitDir, filepath.Dir(gitDir)} {
		for _, ending := range []string{"", ".git"} {
			path, isPlain := plainPath(from, remote+ending)
			holdsIt := func(folder string) bool { return workspace.Within(folder, path) }
			if !isPlain || slices.ContainsFunc(in.Private, holdsIt) {
				return false
			}
		}
	}
	return true
}
