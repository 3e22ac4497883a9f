package checkout

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	maxMissingNamed = 10
	maxSessionsTold = 10_000
)

// missing lists the rebuildable directories that the folder had elsewhere, and who has been told of them.
type missing struct {
	mu    sync.Mutex
	paths []string
	told  map[string]bool
}

func (m *missing) add(dir string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	comesBackByItself := path.Base(dir) == "__pycache__"
	if !comesBackByItself && !slices.Contains(m.paths, dir) && len(m.paths) < maxMissingNamed {
		m.paths = append(m.paths, dir)
		m.told = nil
	}
}

// NoteFor tells a session, once, which directories a move has lost. As a rule it is empty.
func (k *Checkout) NoteFor(sessionKey string) string {
	m := &k.missing
	m.mu.Lock()
	defer m.mu.Unlock()
	m.paths = slices.DeleteFunc(m.paths, func(dir string) bool {
		_, err := os.Lstat(filepath.Join(k.dir, dir))
		return err == nil
	})
	if len(m.paths) == 0 || m.told[sessionKey] {
		return ""
	}
	if m.told == nil || len(m.told) == maxSessionsTold {
		m.told = map[string]bool{}
	}
	m.told[sessionKey] = true
	const format = "[The folder was moved or copied without what can be rebuilt: %s. Make that again if you need it.]"
	return fmt.Sprintf(format, strings.Join(m.paths, ", "))
}
