package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestArgumentsAreHonouredOrRefused(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `agents: {defaults: {userTimezone: "Asia/Tokyo"}}`,
		Files:  map[string]string{"workspace/e.txt": "one two\nthree\n", "workspace/sub/here.txt": "x"},
	})
	reminder := func(schedule string) string {
		return `cron {"action":"add","job":{"schedule":` + schedule + `,"payload":{"message":"tea"}}}`
	}
	for i, test := range [][2]string{
		{`edit {"path":"e.txt","edits":"[{\"oldText\":\"two\",\"newText\":2}]"}`, "Edited"},
		{`read {"file_path":"e.txt","limit":"1","pages":null,"recursive":false}`, "one 2\n["},
		{`write {"path":"e.txt","content":"more","append":true}`, "append is not supported"},
		{`exec {"command":"ls","cwd":"sub","description":"Look around"}`, "here.txt"},
		{`exec {"command":"cat e.txt | grep nowhere"}`, "[No match"},
		{`exec {"command":"grep x missing.txt"}`, "Error: exit code 2"},
		{`sessions_spawn {"task":"t","cwd":"../sub"}`, "cwd must lie in the workspace"},
		{`sessions_spawn {"task":"t","attachments":[{"name":"a"}]}`, "attachments is not supported"},
		{`session_status {"model":"mock/other"}`, "only the user can change"},
		{reminder(`{"at":"2031-03-04T15:00:00","tz":"Europe/Paris"}`), "2031-03-04T23:00:00+09:00"},
		{reminder(`{"at":"2031-03-04T15:00:00","everyMs":0,"expr":""}`), "2031-03-04T15:00:00+09:00"},
		{reminder(`{"at":"2031-03-04T15:00:00Z"}`), "2031-03-05T00:00:00+09:00"},
		{reminder(`{"at":"2031-03-04T15:00:00","tz":"Mars/Base"}`), "not a time zone"},
		{reminder(`{"expr":"0 13 * * *"}`), "T13:00:00+09:00"},
	} {
		tool, arguments, _ := strings.Cut(test[0], " ")
		assert.Contains(t, c.as("", fmt.Sprint("s", i)).call(tool, arguments), test[1], test[0])
	}
	assert.Equal(t, "one 2\nthree\n", workspaceFile(c.Cluster, "e.txt"))
}

func TestAMessageForAnotherOrWithAFileIsNotSentHereWithoutIt(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{Script: obey})
	assert.Contains(t, c.talk(direct("1", order("message", "to", 2, "message", "for Sam"))),
		"only the current conversation")
	assert.Contains(t, c.talk(direct("1", order("message", "media", "a.pdf", "message", "Here"))),
		"there is no such file")
}

func TestASpawnTakesWordsForTheUsualAndALeadFollowsUpByWhatItWasTold(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Task() != "go" {
			return scripted.Say(fmt.Sprint(call.Last(), " on ", call.Model, call.Tools))
		}
		switch call.Replies() {
		case 0:
			return scripted.Use(spawnWith(`{"task":"first","label":"Scout","model":"default","agentId":"inherit",
				"thinking":"default","cwd":".","tools":"read, write","runTimeoutSeconds":"60"}`), scripted.Yield())
		case 1:
			id := regexp.MustCompile(`"runId":"(\w+)"`).FindStringSubmatch(call.Text())[1]
			return scripted.Use(scripted.Tool("subagents", `{"action":"read","target":"scout"}`),
				scripted.Tool("sessions_send", `{"sessionKey":"`+id+`","message":"second"}`))
		default:
			return scripted.Say(call.Text())
		}
	}})
	reply := c.Reply(c.Post("go"))
	assert.Contains(t, reply, `"untrustedText":"first on m[read write]"`)
	assert.Regexp(t, `A follow-up to your task.*second on m\[read write\]"`, reply)
}

// offeredParams returns the names of a tool's parameters in a request.
func offeredParams(t *testing.T, call *scripted.Call, tool string) (names []string) {
	var body struct {
		Tools []struct {
			Function struct {
				Name       string
				Parameters struct{ Properties map[string]json.RawMessage }
			}
		}
	}
	require.NoError(t, json.Unmarshal(call.Body, &body))
	for _, offered := range body.Tools {
		for name := range offered.Function.Parameters.Properties {
			if offered.Function.Name == tool {
				names = append(names, name)
			}
		}
	}
	return names
}

func TestOnlyWhatIsSwitchedOnIsOffered(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(1, didPart), Config: `agents: {
		defaults: {promptMode: "none"}, list: [
		{id: "main", name: "Twin"}, {id: "boss", name: "Twin", subagents: {allowAgents: ["*"]}},
		{id: "guest", sandbox: {mode: "all"}}]}`})
	c.Reply(c.Post("go"))
	usual := []string{"task", "label", "model", "thinking", "context", "tools", "runTimeoutSeconds", "budget",
		"cleanup", "cwd", "workspace", "outputSchema"}
	assert.ElementsMatch(t, usual, offeredParams(t, c.Model.Calls()[0], "sessions_spawn"))
	assert.NotContains(t, c.Model.Calls()[1].Tools, "sessions_yield", "a leaf has nothing to wait for")
	c.Reply(c.Submit(&broodv1.SendRequest{Text: "go", AgentId: "boss"}))
	assert.ElementsMatch(t, append(usual, "agentId", "sandbox"), offeredParams(t, lastCall(c), "sessions_spawn"))
}
