package memory

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

func notesWith(t *testing.T, files map[string]string) Notes {
	t.Helper()
	cfg := configtest.Parse(t, `{}`)
	view := workspace.For(workspace.Run{Config: cfg, Agent: cfg.DefaultAgent, Rights: rights.Operator()})
	for name, text := range files {
		require.NoError(t, view.Replace(name, []byte(text)))
	}
	return Notes{View: view}
}

func pathsFound(t *testing.T, s *Searcher, notes Notes, query string) []string {
	t.Helper()
	result, err := s.Search(t.Context(), "reader", notes, query, 10)
	require.NoError(t, err)
	var paths []string
	for _, hit := range result.Hits {
		paths = append(paths, hit.Path)
	}
	return paths
}

func TestARareWordCountsMostAndTheNewerNoteWinsATie(t *testing.T) {
	notes := notesWith(t, map[string]string{
		"MEMORY.md":            "The dentist is in Lyon.",
		"memory/2030-01-01.md": "Lunch in Paris.",
		"memory/2030-01-02.md": "Lunch in Paris.",
		"memory/tokyo.md":      "明日は東京で会議",
		"other.md":             "The dentist is no note.",
	})
	var s Searcher
	assert.Equal(t, []string{"MEMORY.md", "memory/2030-01-02.md", "memory/2030-01-01.md"},
		pathsFound(t, &s, notes, "DENTISTS paris"))
	assert.Equal(t, []string{"memory/tokyo.md"}, pathsFound(t, &s, notes, "東京"))

	require.NoError(t, notes.View.Replace("MEMORY.md", []byte("Nothing.")))
	assert.Empty(t, pathsFound(t, &s, notes, "dentist"), "a change is seen at once")
}

func TestPassagesEndAtHeadingsAndKnowTheirLines(t *testing.T) {
	all := chunks("a.md", "# One\n"+strings.Repeat("word word\n", 20)+"# Two\nlast\n")
	require.Len(t, all, 2)
	assert.Equal(t, []int{1, 21}, []int{all[0].StartLine, all[0].EndLine})
	assert.Equal(t, Hit{Path: "a.md", StartLine: 22, EndLine: 23, Snippet: "# Two\nlast"}, all[1].Hit)
}

func TestOnlyNotesCanBeGot(t *testing.T) {
	notes := notesWith(t, map[string]string{"MEMORY.md": "kept", "AGENTS.md": "orders", "memory/a.txt": "text"})
	text, err := notes.Get("Memory.md")
	require.NoError(t, err)
	assert.Equal(t, "kept", text)
	for _, name := range []string{"AGENTS.md", "memory/a.txt", "memory/../AGENTS.md"} {
		_, err := notes.Get(name)
		assert.ErrorContains(t, err, "there is no note", name)
	}
}
