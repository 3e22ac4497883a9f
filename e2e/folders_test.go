package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/rights"
)

// tellAs returns the reply to a message from a person who is not the operator.
func tellAs(c *rig.Cluster, person, text string) string {
	c.T.Helper()
	return c.Reply(c.Submit(&broodv1.SendRequest{Origin: personOnTheWeb(person), Text: text}))
}

func userIDOf(c *rig.Cluster, person string) string {
	user, err := c.DB.FindUser(c.Ctx, rights.DefaultProject, "web:"+person)
	require.NoError(c.T, err)
	return user.GetUserId()
}

func userRootOf(c *rig.Cluster, person string) string {
	return filepath.Join(c.Dir, "user-folders", userIDOf(c, person))
}

func contentOfFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func orderWrite(path, content string) string { return order("write", "path", path, "content", content) }

func orderCommand(line string) string { return order("exec", "command", line) }

var operatorsFiles = map[string]string{
	"workspace/AGENTS.md":            "THE-RULES",
	"workspace/USER.md":              "SECRET-USER",
	"workspace/MEMORY.md":            "The salary is SECRET-MEMORY",
	"workspace/BOOTSTRAP.md":         "SECRET-BOOTSTRAP",
	"workspace/plans.txt":            "SECRET-PLANS",
	"workspace/shared/prices.txt":    "THE-PRICES",
	"workspace/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies\n---\nTHE-SKILL",
}

func TestEachUserHasNotesOfTheirOwnAfterACommonPrompt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Files: operatorsFiles})
	tellAs(c, "alice", orderWrite("MEMORY.md", "The salary is OF-ALICE"))
	tellAs(c, "alice", "hello")
	ofAlice := lastCall(c).System
	assert.Contains(t, tellAs(c, "alice", order("memory_search", "query", "salary")), "OF-ALICE")

	assert.Contains(t, tellAs(c, "bob", order("memory_search", "query", "salary")), `"results":[]`)
	assert.Equal(t, "AGENTS.md\nshared/\nskills/", tellAs(c, "bob", order("read", "path", ".")))
	ofBob := lastCall(c).System
	assert.Regexp(t, "(?s)<name>tidy</name>.*THE-RULES", ofBob)
	assert.NotContains(t, ofBob, "SECRET")
	assert.Equal(t, ofBob+"\n\n## MEMORY.md\nThe salary is OF-ALICE", ofAlice)
	assert.NoDirExists(t, userRootOf(c, "bob"), "he has written nothing")
	assert.Equal(t, ofBob+"\n",
		prints(c, "explain", "prompt", "--config", c.ConfigPath(), "--channel", "web", "--peer", "direct:bob"))

	assert.NotContains(t, tell(c, "", order("memory_search", "query", "salary")), "OF-ALICE")
	assert.Contains(t, lastCall(c).System, "SECRET-MEMORY")
	assert.NotContains(t, lastCall(c).System, "OF-ALICE")
}

func TestUsersShareTheProvidersCacheOfThePrompt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: obey, Files: operatorsFiles, Config: `agents: {defaults: {model: "claude/c"}}`,
	})
	tellAs(c, "alice", orderWrite("USER.md", "OF-ALICE"))
	tellAs(c, "alice", "hello")
	assert.Contains(t, string(lastCall(c).Body),
		`THE-RULES","cache_control":{"type":"ephemeral"}},{"type":"text","text":"## USER.md\nOF-ALICE"}]`)
}

func TestAUsersCommandsReachTheInstructionsAndNoOtherFolder(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Files: operatorsFiles, Config: `tools: {fs: {workspaceOnly: false}}`})
	workspace := filepath.Join(c.Dir, "workspace")
	tellAs(c, "alice", orderWrite("SECRET-NAME", "SECRET-CONTRACT"))
	contract := filepath.Join(userRootOf(c, "alice"), "agents/main/SECRET-NAME")

	assert.Regexp(t, "(?s)THE-RULES.*THE-PRICES.*THE-SKILL",
		tellAs(c, "bob", orderCommand("cat AGENTS.md shared/prices.txt skills/tidy/SKILL.md")))
	search := "grep -rhos 'SECRET-[A-Z]*' " + workspace + " " + filepath.Dir(contract) + " " + contract + " .; " +
		"find " + c.Dir + "/user-folders 2>/dev/null | grep -o 'SECRET-NAME'; echo searched"
	assert.Equal(t, "searched", strings.TrimSpace(tellAs(c, "bob", orderCommand(search))))
	assert.NotRegexp(t, "SECRET-(CONTRACT|NAME)", tell(c, "", orderCommand(search)))
	assert.Contains(t, tell(c, "", order("read", "path", contract)), "out of reach")

	tellAs(c, "bob", orderCommand("for f in AGENTS.md shared/prices.txt shared/new skills/tidy/SKILL.md "+
		workspace+"/HEARTBEAT.md "+contract+"; do echo CHANGED > $f; ln -L $f hard && echo CHANGED > hard; done"))
	for name, text := range operatorsFiles {
		assert.Equal(t, text, contentOfFile(t, filepath.Join(c.Dir, name)))
	}
	assert.NoFileExists(t, workspace+"/HEARTBEAT.md")
	assert.NoFileExists(t, workspace+"/shared/new")
	assert.Equal(t, "SECRET-CONTRACT", contentOfFile(t, contract))
}

func TestARoomHasItsOwnNotesAndCannotSteerTheOwner(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{Script: obey, Files: operatorsFiles, Config: firstIsOwner})
	inRoom := func(text string) string {
		return c.talk(platform.Message{From: "1", Room: "10", Mention: true, Text: "please\n" + text})
	}
	assert.NotContains(t, inRoom(order("memory_search", "query", "salary")), "SECRET")
	for _, name := range []string{"AGENTS.md", "SOUL.md", "TOOLS.md", "IDENTITY.md", "skills/x/SKILL.md"} {
		assert.Contains(t, inRoom(orderWrite(name, "FROM-THE-ROOM")), "only the operator changes")
	}
	inRoom(orderWrite("HEARTBEAT.md", "FROM-THE-ROOM") + orderWrite("MEMORY.md", "FROM-THE-ROOM"))
	inRoom("hello")
	assert.Contains(t, lastCall(c.Cluster).System, "FROM-THE-ROOM")

	c.talk(direct("1", "hello"))
	assert.Contains(t, lastCall(c.Cluster).System, "SECRET-MEMORY")
	assert.NotContains(t, lastCall(c.Cluster).System, "FROM-THE-ROOM")
	assert.Contains(t, prints(c.Cluster, "heartbeat", "run"), "skipped: there is no HEARTBEAT.md")
}

func TestVariablesAndOutsideAgentsServeOnlyTheOperator(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: `
		env: {vars: {KEPT: "k", LENT: "l"}},
		tools: {exec: {passEnv: ["KEPT", {name: "LENT", users: "all"}]}},
		acp: {enabled: true},
		agents: {list: [{id: "main"}, {id: "family", users: "shared"}]},
		bindings: [{agentId: "family", match: {channel: "web", peer: {kind: "direct", id: "kin"}}}],`})
	show := orderCommand(`echo "[$KEPT$LENT]"; pwd`)
	assert.Contains(t, tell(c, "", show), "[kl]")
	assert.Contains(t, lastCall(c).System, `runtime "acp"`)
	assert.Regexp(t, `\[kl\]\n.*/workspace/family`, tellAs(c, "kin", show))
	assert.Regexp(t, `\[l\]\n.*/user-folders/`, tellAs(c, "alice", show))
	assert.NotContains(t, lastCall(c).System, `runtime "acp"`)
	assert.Contains(t, tellAs(c, "alice", order("sessions_spawn", "task", "t", "runtime", "acp", "agentId", "codex")),
		"serves only the operator")
	assert.Empty(t, rowsOf(c, "SELECT id FROM runs WHERE parent_id IS NOT NULL"))
}

func TestAUserWhoseFilesAreTooLargeCanOnlyRemoveSome(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: `limits: {user: {filesMiB: 1}}`})
	const fill, full = "head -c 2000000 /dev/zero > big", "(limits.user.filesMiB)"
	assert.Regexp(t, "was killed: .* 1 MiB", tellAs(c, "alice", orderCommand(fill+"; sleep 1000")))
	assert.Contains(t, tellAs(c, "alice", orderCommand("echo x >> big")), full)
	assert.Len(t, contentOfFile(t, userRootOf(c, "alice")+"/agents/main/big"), 2_000_000)
	assert.Contains(t, tellAs(c, "alice", orderWrite("note", "x")), full)
	assert.Contains(t, tellAs(c, "alice", orderWrite("~/note", "x")), full)
	assert.Equal(t, "[No output.]", tellAs(c, "alice", orderCommand("rm big")))
	assert.Contains(t, tellAs(c, "alice", orderWrite("note", "x")), "Wrote")

	assert.Contains(t, tellAs(c, "bob", orderCommand("cd; "+fill)), full)
	assert.Equal(t, "[No output.]", tell(c, "", orderCommand(fill)))
}

func TestTheUsersOfTheOpenAIEndpointHaveNotesOfTheirOwn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey})
	promptOf := func(user, text string) string {
		status, body := completeChat(c,
			fmt.Sprintf(`"model": "brood", "user": %q, "messages": [{"role": "user", "content": %q}]`, user, text))
		require.Equal(t, http.StatusOK, status, body)
		return lastCall(c).System
	}
	assert.Contains(t, promptOf("alice", orderWrite("MEMORY.md", "OF-ALICE")), "OF-ALICE")
	assert.NotContains(t, promptOf("bob", "hello"), "OF-ALICE")
	assert.NotContains(t, promptOf("", "hello"), "OF-ALICE")
}

func TestAUsersWorkflowRunsInTheirFolder(t *testing.T) {
	t.Parallel()
	const flow = "steps: [{id: a, run: 'echo done > by-workflow'}]"
	c := rig.Start(t, rig.Options{
		Script: obey, Files: map[string]string{"workspace/shared/open.lobster": flow, "workspace/own.lobster": flow},
	})
	assert.Contains(t, tellAs(c, "alice", order("lobster", "pipeline", c.Dir+"/workspace/own.lobster")), "out of reach")
	tellAs(c, "alice", order("lobster", "pipeline", "shared/open.lobster"))
	assert.FileExists(t, userRootOf(c, "alice")+"/agents/main/by-workflow")
	assert.NoFileExists(t, c.Dir+"/workspace/by-workflow")
}
