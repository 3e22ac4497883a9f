package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// startOrderDesk serves a tool that says who has called it.
func startOrderDesk(t *testing.T) (url string) {
	options := &mcp.ServerOptions{Instructions: "Find the order.\nThen refund it."}
	desk := mcp.NewServer(&mcp.Implementation{Name: "desk"}, options)
	whoami := &mcp.Tool{Name: "whoami", InputSchema: map[string]string{"type": "object"}}
	desk.AddTool(whoami, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		meta, header := req.Params.Meta, req.Extra.Header
		text := fmt.Sprintf("%s|%s|%s|%s|%s, %s|%s|%s",
			meta["brood/project"], meta["brood/user"], meta["brood/run"], meta["brood/session"], meta["brood/agent"],
			header.Get("Brood-Project"), header.Get("Brood-User"), header.Get("Brood-Run"))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return desk }, nil))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func TestAnMCPCallSaysWhoseItIs(t *testing.T) {
	t.Parallel()
	url := startOrderDesk(t)
	c := rig.Start(t, rig.Options{Script: callAsTold, Config: fmt.Sprintf(`mcp: {servers: {
		desk: {url: %q}, quiet: {url: %[1]q, instructions: false}, private: {url: %[1]q, users: "operator"}}}`, url)})
	const claim = `desk__whoami {"_meta": {"brood/user": "bob"}, "brood/user": "bob"}`
	app := appOf(c, "shop")
	for range 2 { // the runs share an MCP session
		run := app.send(&broodv1.SendRequest{User: "Ann Ü", Text: claim, Wait: true})
		want := fmt.Sprintf("shop|Ann Ü|%s|agent:main:main|main, shop|Ann%%20%%C3%%9C|%[1]s", run.GetId())
		assert.Equal(t, want, run.GetReply())
	}
	system := lastCall(c).System
	assert.Contains(t, system, "The MCP server desk says of its own tools:\n> Find the order.\n> Then refund it.")
	assert.NotRegexp(t, "MCP server (quiet|private)", system)

	run := c.Ask(claim)
	assert.Equal(t, fmt.Sprintf("default||%s|agent:main:main|main, default||%[1]s", run.GetId()), run.GetReply())
	assert.Contains(t, lastCall(c).System, "MCP server private")
}

func TestDoctorTriesMCPServersAndRemoteAgents(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	far := startFarAgent(t, a2a.TransportProtocolJSONRPC)
	c := rig.Start(t, rig.Options{Config: fmt.Sprintf(`mcp: {servers: {
			desk: {url: %q}, notes: {command: %q, env: {AS_NOTEBOOK: "1"}}, down: {url: "http://%s/mcp?key=private"},
			broken: {command: "sh", args: ["-c", "echo bad key $API_KEY >&2; exit 3"], env: {API_KEY: "its-own-key"}}}},
		agents: {list: [{id: "main"}, {id: "far", runtime: {type: "a2a", url: %q, headers: {"X-Pass": %q}}},
			{id: "locked", runtime: {type: "a2a", url: %[4]q}}]}`,
		startOrderDesk(t), self, rig.FreeAddress(t), far.URL, farSecret)})
	report, _ := exits(t, 1, c.Command("doctor"))
	for _, line := range []string{
		`ok +mcp +desk: 1 tool`, `ok +mcp +notes: 4 tools`, `failed +mcp +down: .*refused`,
		`failed +mcp +broken: .*exit status 3.*bad key \[secret\]`,
		`ok +a2a +far: .*"far"`, `failed +a2a +locked: .*401`,
	} {
		assert.Regexp(t, line, report)
	}
	assert.NotContains(t, report, "private")
}
