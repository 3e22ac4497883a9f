package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestAModelSavesNotesOnceBeforeEachSummary(t *testing.T) {
	t.Parallel()
	asksToSave := regexp.MustCompile(`soon be replaced by a summary.* (memory/[\d-]+\.md)`)
	var path string
	var order []string
	config := strings.NewReplacer(`model: "small/s"`, `model: "small/s", compaction: {memoryFlush: {enabled: true}}`,
		`"sessions_spawn"`, `"write"`).Replace(smallWindow)
	c := rig.Start(t, rig.Options{Config: config, Script: func(call *scripted.Call) scripted.Response {
		switch asked := asksToSave.FindStringSubmatch(call.Last()); {
		case isSummary(call):
			order = append(order, "summary")
			return scripted.Say("they took notes")
		case asked != nil:
			order = append(order, "saving")
			path = asked[1]
			return scripted.Use(scripted.Tool("write", `{"path": "`+path+`", "content": "worth keeping"}`))
		case call.Messages[len(call.Messages)-1].Role == scripted.RoleTool:
			return scripted.Say("NO_REPLY")
		default:
			return scripted.Say("noted")
		}
	}})
	for sent := 0; summaries(c) < 2; sent++ {
		require.Less(t, sent, 40)
		require.Equal(t, "noted", c.Reply(c.Post(filler(sent, 4000))))
	}
	assert.Equal(t, []string{"saving", "summary", "saving", "summary"}, order)
	assert.Equal(t, "worth keeping", workspaceFile(c, path))
}

func TestAResetSavesTheEndOfItsConversationForItsUserAlone(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: obey, Config: `hooks: {internal: {entries: {"session-memory": {enabled: true, messages: 2}}}}`,
	})
	tellAs(c, "alice", "the early words")
	run := c.Wait(c.Submit(&broodv1.SendRequest{Origin: personOnTheWeb("alice"), Text: "my cat is Miso"}))
	for range 2 {
		_, err := c.ResetSession(c.Ctx, &broodv1.ResetSessionRequest{SessionKey: run.GetSessionKey()})
		require.NoError(t, err)
	}
	notes, err := filepath.Glob(filepath.Join(userRootOf(c, "alice"), "agents", "main", "memory", "*.md"))
	require.NoError(t, err)
	require.Len(t, notes, 1)
	note := contentOfFile(t, notes[0])
	assert.Regexp(t, `Session: .*\n\nuser: my cat is Miso\n\nassistant: heard (?s:.*)Miso\n$`, note)
	assert.Contains(t, tellAs(c, "alice", order("memory_search", "query", "cat")), "Miso")
	assert.NotContains(t, tellAs(c, "bob", order("memory_search", "query", "cat")), "Miso")
}
