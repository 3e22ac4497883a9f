package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// notebook is an MCP server that remembers what each of its sessions has told it.
func notebook() *mcp.Server {
	server, notes := mcp.NewServer(&mcp.Implementation{Name: "notebook"}, nil), []string{}
	say := func(text string) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	}
	type note struct {
		Text string `json:"text"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "add.note"},
		func(_ context.Context, _ *mcp.CallToolRequest, in note) (*mcp.CallToolResult, any, error) {
			notes = append(notes, in.Text)
			return say(strings.Join(notes, ","))
		})
	for name, do := range map[string]func() string{
		"env": func() string { return strings.Join(os.Environ(), " ") }, "hidden": func() string { return "hidden" },
		"crash": func() string { os.Exit(1); return "" },
	} {
		mcp.AddTool(server, &mcp.Tool{Name: name},
			func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				return say(do())
			})
	}
	return server
}

// The test binary is also the server over stdio.
func init() {
	if os.Getenv("AS_NOTEBOOK") != "" {
		_ = notebook().Run(context.Background(), &mcp.StdioTransport{})
		syscall.Exit(0)
	}
}

// callAsTold takes "TOOL ARGUMENTS" from the user, and replies with the result.
// For "tools" it lists those of MCP servers.
func callAsTold(call *scripted.Call) scripted.Response {
	if call.Last() == "tools" {
		return scripted.Say(fmt.Sprint(slices.DeleteFunc(slices.Clone(call.Tools), func(name string) bool {
			return !strings.Contains(name, "__")
		})))
	}
	if tool, arguments, _ := strings.Cut(call.Last(),
		" "); call.Messages[len(call.Messages)-1].Role == scripted.RoleUser {
		return scripted.Use(scripted.Tool(tool, arguments))
	}
	return echo(call)
}

func TestMCPToolsOverStdio(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	c := rig.Start(t, rig.Options{
		Config: `mcp: {servers: {
			"my book": {command: "` + self +
			`", env: {AS_NOTEBOOK: "1", BOOK_API_KEY: "${BOOK_KEY}"}, toolFilter: {exclude: ["hid*"]}},
			broken: {command: "/bin/false"}}},
			agents: {list: [{id: "main"}, {id: "other"}, {id: "narrow", tools: {deny: ["*__env", "*__crash"]}},
				{id: "boxed", sandbox: {mode: "all"}}]}`,
		Script: callAsTold, Processes: rig.OneOfEach(), Env: []string{"BOOK_KEY=key-of-the-book"},
	})
	tell := func(agent, text string) string {
		return c.Reply(c.Submit(&broodv1.SendRequest{AgentId: agent, Text: text}))
	}
	assert.Equal(t, "[my-book__add-note my-book__crash my-book__env]", tell("main", "tools"))
	assert.Equal(t, []string{"[my-book__add-note]", "[]"}, []string{tell("narrow", "tools"), tell("boxed", "tools")})
	assert.Contains(t, tell("narrow", "my-book__env {}"), "not available")

	const add = "my-book__add-note "
	assert.Equal(t, []string{"a", "b", "a,c"}, []string{
		tell("main", add+`{"text":"a"}`), tell("other", add+`{"text":"b"}`), tell("main", add+`{"text":"c"}`),
	})
	assert.Contains(t, tell("main", add+`{"text":[1,2]}`), "Error: ")
	env := tell("main", "my-book__env {}")
	assert.Contains(t, env, "BOOK_API_KEY=[secret]")
	assert.NotRegexp(t, "BROOD_|BOOK_KEY", env)

	assert.Contains(t, tell("main", "my-book__crash {}"), "may have taken effect")
	c.Eventually("it is started again", func() bool { return tell("main", add+`{"text":"d"}`) == "d" })
}

func TestMCPToolsOverHTTP(t *testing.T) {
	t.Parallel()
	fresh := func(*http.Request) *mcp.Server { return notebook() }
	routes := http.NewServeMux()
	routes.Handle("/new", mcp.NewStreamableHTTPHandler(fresh, nil))
	routes.Handle("/old", mcp.NewSSEHandler(fresh, nil))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if assert.Equal(t, "Bearer key-of-the-server", r.Header.Get("Authorization")) {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	entry := func(path string) string {
		return `{url: "` + server.URL + path + `", headers: {Authorization: "Bearer key-of-the-server"}}`
	}
	c := rig.Start(t, rig.Options{Script: callAsTold,
		Config: `mcp: {servers: {new: ` + entry("/new") + `, old: ` + entry("/old") + `,
		down: {url: "http://` + rig.FreeAddress(t) + `/mcp?key=private"}}}`})
	for _, name := range []string{"new", "old"} {
		assert.Equal(t, name, c.Reply(c.Post(name+`__add-note {"text":"`+name+`"}`)))
	}
	assert.Contains(t, c.Log().String(), "server=down")
	assert.NotContains(t, c.Log().String(), "private")
}

func TestMCPClientStartsWatchesAndStopsTrees(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Script: fanOutAndIn(2, func(call *scripted.Call) scripted.Response { return latch.Then(call, didPart(call)) }),
	})
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(c.Ctx,
		&mcp.CommandTransport{Command: c.Command("mcp")}, nil)
	require.NoError(t, err)
	defer session.Close()
	type tree struct {
		RunID, State, Reply string
		Below               []struct{ State string }
	}
	call := func(tool, arguments string) (out tree) {
		result, err := session.CallTool(c.Ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		require.NoError(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError {
			return tree{Reply: text}
		}
		require.NoError(t, json.Unmarshal([]byte(text), &out))
		return out
	}
	doomed := call("start_tree", `{"text":"go","waitSeconds":0}`)
	kept := call("start_tree", `{"text":"go","waitSeconds":0}`)
	c.AwaitOpen(4)
	assert.Equal(t, "cancelled", call("stop_tree", `{"runId":"`+doomed.RunID+`"}`).Below[1].State)
	latch.Open()
	assert.Equal(t, allParts(2), call("watch_tree", `{"runId":"`+kept.RunID+`"}`).Reply)
	assert.Contains(t, call("start_tree", `{"text":"go","agentId":"nobody"}`).Reply, `there is no agent "nobody"`)
}
