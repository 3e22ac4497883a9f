package gitguard

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	disarmedSuffix = ".disarmed"
	anyExecute     = 0o111
)

// disarm undoes the risks of some repositories that are not trusted, and describes each.
func (b *Baseline) disarm(repositories []string) (disarmed []string) {
	unwanted := map[string]map[string]bool{} // the contents of risks, by path
	isTrusted := func(r risk) bool { return b.Trusted[r.id()] }
	var risks []risk
	for _, r := range b.risksOf(repositories, isTrusted) {
		if isTrusted(r) {
			continue
		}
		if unwanted[r.path] == nil {
			unwanted[r.path] = map[string]bool{}
			risks = append(risks, r)
		}
		unwanted[r.path][r.content] = true
		disarmed = append(disarmed, r.describe())
	}
	for _, r := range risks {
		_ = b.within(filepath.Dir(r.path), openUp) // if that was needed and has failed, so does what follows
		err := b.within(r.path, func(root *os.Root, name string) error { return r.undo(root, name, unwanted[r.path]) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			disarmed = append(disarmed, fmt.Sprintf("(NOT %.200q: %v)", r.path, err))
		}
	}
	return disarmed
}

func (r risk) describe() string {
	if r.kind == riskySetting {
		return fmt.Sprintf("%.80q in %.200q", r.setting, r.path)
	}
	return fmt.Sprintf("%.200q", r.path)
}

// undo disarms the risks of one file.
func (r risk) undo(root *os.Root, name string, unwanted map[string]bool) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	switch r.kind {
	case riskyHook:
		return root.Chmod(name, info.Mode().Perm()&^anyExecute)
	case riskyFile:
		return root.Rename(name, name+"."+rand.Text()[:6]+disarmedSuffix)
	}
	text, ok := readRegular(r.path, info)
	if !ok {
		return errors.New("it cannot be read")
	}
	if r.kind == riskyRebase {
		text = withoutLines(text, unwanted)
	} else {
		text = withoutSettings(text, unwanted)
	}
	draft := name + "." + rand.Text() + disarmedSuffix
	if err := root.WriteFile(draft, []byte(text), info.Mode().Perm()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

func withoutLines(text string, unwanted map[string]bool) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !unwanted[line] {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// withoutSettings leaves all else as it is, comments too.
func withoutSettings(text string, unwanted map[string]bool) string {
	settings, _ := parseSettings(text) // if it has been spoilt since, the next inspection finds that
	var kept strings.Builder
	from := 0
	for _, s := range settings {
		if !unwanted[s.String()] {
			continue
		}
		before := strings.TrimRight(text[from:s.start], " \t")
		kept.WriteString(before)
		if strings.HasSuffix(before, "]") { // it shared a line with its section's header
			kept.WriteString("\n")
		}
		from = s.end
	}
	return kept.String() + text[from:]
}

// within acts on a path in such a way that no link, planted meanwhile by another command, leads out of the scope.
func (s Scope) within(path string, act func(root *os.Root, name string) error) error {
	folder := s.folderOf(path)
	if folder == "" {
		return fs.ErrPermission
	}
	root, err := os.OpenRoot(folder)
	if os.IsPermission(err) && os.Chmod(folder, 0o700) == nil {
		root, err = os.OpenRoot(folder)
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return act(root, "."+strings.TrimPrefix(path, folder))
}

// openUp gives a folder's owner all access to it.
func openUp(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil || info.Mode()&0o700 == 0o700 {
		return err
	}
	return root.Chmod(name, info.Mode()|0o700)
}
