package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

func TestNotesAreSearchedAndRead(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"workspace/MEMORY.md":            "\uFEFF# Facts\r\nThe staging databases run on port 6543.\r\nThird line.\r\n",
		"workspace/memory/2026-03-01.md": "我们决定把数据库迁移到上海。",
		"workspace/memory/2026-03-02.md": "根据天气，海上很冷。",
		"workspace/draft.md":             "No note about the walrus.",
		"handbook/leave.md":              "Holidays are booked in June.",
		"outside.md":                     "The walrus is private.",
	}
	for i := range 500 {
		files[fmt.Sprintf("workspace/memory/old/%d.md", i)] = "The port was checked."
	}
	c := rig.Start(t, rig.Options{
		Script: obey, Files: files, Config: `agents: {defaults: {memorySearch: {extraPaths: ["../handbook"]}}}`,
	})
	search := func(query string) string { return tell(c, "", order("memory_search", "query", query)) }

	assert.Contains(t, search("Which PORT has the database?"),
		`{"results":[{"path":"MEMORY.md","startLine":1,"endLine":3,"score":1,`)
	assert.Contains(t, search("数据库在上海吗"), `{"results":[{"path":"memory/2026-03-01.md"`)
	assert.Contains(t, search("holiday"), "booked in June")
	assert.JSONEq(t, `{"text":"The staging databases run on port 6543.\n","nextFrom":3}`,
		tell(c, "", order("memory_get", "path", "memory.md", "from", 2, "lines", 1)))

	require.NoError(t, os.Symlink("../../outside.md", filepath.Join(c.Dir, "workspace/memory/link.md")))
	assert.Regexp(t, `^\{"results":\[\],"notSearched":.*link.md is out of reach`, search("walrus"))
	for _, path := range []string{"memory/link.md", "draft.md", "memory/../../outside.md"} {
		assert.Regexp(t, "^Error: ", tell(c, "", order("memory_get", "path", path)))
	}
	c.Write("workspace/memory/2026-03-02.md", "A walrus came by.")
	assert.Contains(t, search("walrus"), "came by")
}
