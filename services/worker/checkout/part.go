package checkout

import (
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/folder"
)

// A Part is as much of a folder as a reader needs. Each holds those before it.
type Part int

// The parts.
const (
	// Prompt is the instructions, notes and skills.
	Prompt Part = iota
	// Lent adds what every user may read of an agent's workspace.
	Lent
	Whole
)

var (
	promptNames = []string{
		"agents.md", "soul.md", "identity.md", "tools.md", "user.md", "bootstrap.md", "memory.md",
		"memory", "skills", ".agents",
	}
	lentNames = append(slices.Clip(promptNames), "shared")
)

// topNames is nil for the whole.
func (p Part) topNames() []string {
	return [...][]string{Prompt: promptNames, Lent: lentNames, Whole: nil}[p]
}

// hasLinkIn reports whether a part holds a link, which may lead anywhere in the folder.
func (k *Checkout) hasLinkIn(part Part) bool {
	for path, entry := range k.index {
		if entry.Kind != folder.Link {
			continue
		}
		top, _, _ := strings.Cut(path, "/")
		if slices.Contains(part.topNames(), strings.ToLower(top)) {
			return true
		}
	}
	return false
}
