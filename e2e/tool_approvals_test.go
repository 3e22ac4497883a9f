package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func (c caller) allow(run *broodv1.Run, flags ...string) string {
	c.T.Helper()
	prints(c.Cluster, append([]string{"approvals", "approve", c.asked(run).GetId()}, flags...)...)
	return c.result(run)
}

func TestAnyToolCanNeedApproval(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `tools: {approve: ["wri*", "exec"]},
			agents: {list: [{id: "a"},
				{id: "b", workspace: "workspace-b", tools: {approve: ["read", "sessions_spawn"]}}]}`,
		Files: map[string]string{
			"workspace-b/old":          "text",
			"workspace-b/flow.lobster": "steps:\n- {id: s, agent: b, prompt: 'call agents_list {}'}\n",
		},
	})
	const note = `{"path":"note","content":"text"}`
	run := c.begin("write", note)
	assert.Equal(t, "write "+note, c.asked(run).GetPrompt())
	assert.Contains(t, prints(c.Cluster, "approvals"), "for the operator")
	c.denied(run)
	assert.NoFileExists(t, c.path("workspace/note"))
	assert.Contains(t, c.allow(c.begin("write", note), "--always"), "Wrote")
	assert.Contains(t, c.call("write", note), "Wrote")
	c.denied(c.begin("write", `{"path":"note","content":"other"}`))
	assert.Equal(t, "text", c.read("note"))
	assert.Equal(t, "ran\n", c.allow(c.beginSh("echo ran")))

	b := c.as("b", "")
	assert.Equal(t, "text", b.allow(b.begin("read", `{"path":"old"}`)))
	b.denied(b.begin("write", note))

	// A workflow is no way round.
	for pipeline, asked := range map[string]string{"exec echo ran": "ran", "flow.lobster": "sessions_spawn {"} {
		run := b.begin("lobster", `{"pipeline":"`+pipeline+`"}`)
		var waiting []*broodv1.Run
		c.Eventually("the workflow asks", func() bool {
			list, _ := c.ListApprovals(c.Ctx, &broodv1.ListApprovalsRequest{})
			waiting = list.GetRuns()
			return len(waiting) > 0
		})
		assert.Contains(t, waiting[0].GetApproval().GetPrompt(), asked)
		require.NoError(t, decideOn(c.Cluster, waiting[0], broodv1.Decision_DECISION_ALLOW_ONCE))
		assert.NotContains(t, c.result(run), "error")
	}
}

func TestMCPToolsThatCallThemselvesDestructiveNeedApproval(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for name, hints := range map[string]*mcp.ToolAnnotations{
		"drop": {DestructiveHint: new(true)}, "tidy": {DestructiveHint: new(true)},
		"add":    {DestructiveHint: new(false)},
		"silent": {Title: "With no hint"}, "pay": nil,
	} {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: hints},
			func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil, nil
			})
	}
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(shop.Close)
	c := startRelay(t, rig.Options{Config: fmt.Sprintf(
		`mcp: {servers: {shop: {url: %q, skipApproval: ["ti*"]}}}, tools: {approve: ["shop__pay"]}`, shop.URL)})
	for _, tool := range []string{"shop__tidy", "shop__add", "shop__silent"} {
		assert.Equal(t, "done", c.call(tool, "{}"), tool)
	}
	run := c.begin("shop__drop", "{}")
	assert.Contains(t, c.asked(run).GetDetail(), "destructive")
	assert.Equal(t, "done", c.allow(run))
	c.denied(c.begin("shop__pay", "{}"))
}

func TestAGrantCoversOneUser(t *testing.T) {
	t.Parallel()
	// All work in one folder, so that only the user tells their commands apart.
	c := startRelay(t, rig.Options{Config: `tools: {exec: {mode: "ask"}}, agents: {defaults: {users: "shared"}}`})
	const deploy = `{"command":"echo deployed"}`
	c.allow(c.begin("exec", deploy), "--always")
	run := c.beginAs("1", "exec", deploy)
	c.asked(run)
	assert.Contains(t, prints(c.Cluster, "approvals"), `for the user "telegram:1"`)
	c.allow(run, "--always")
	assert.Equal(t, "deployed\n", c.result(c.beginAs("1", "exec", deploy)))
	c.denied(c.beginAs("2", "exec", deploy))
	grants := prints(c.Cluster, "approvals", "grants")
	assert.Contains(t, grants, "working for the operator")
	assert.Contains(t, grants, `working for the user "telegram:1"`)
}

func TestEachOwnerHearsOfAnApprovalOnce(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"telegram", "slack", "discord", "whatsapp", "feishu"} {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			c := startChat(t, platform, `allowFrom: ["*"], dmPolicy: "open"`, rig.Options{
				Config: `commands: {ownerAllowFrom: ["1", "2"]}, tools: {exec: {ask: "always"}},`, Script: relay,
			})
			destinations := func(from string) (told []string) {
				c.chat.Say(direct(from, `call exec {"command":"date"}`))
				var run *broodv1.Run
				c.Eventually("the run asks", func() bool {
					list, _ := c.ListApprovals(c.Ctx, &broodv1.ListApprovalsRequest{})
					for _, run = range list.GetRuns() {
						return true
					}
					return false
				})
				rows, err := c.DB.Query(c.Ctx, "SELECT destination FROM deliveries WHERE run_id = $1", run.GetId())
				require.NoError(t, err)
				for rows.Next() {
					told = append(told, regexp.MustCompile(`\d$`).FindString(string(rows.RawValues()[0])))
				}
				c.Stop(run)
				return told
			}
			assert.ElementsMatch(t, []string{"1", "2", "3"}, destinations("3"))
			for range 3 {
				assert.Regexp(t, "for the user .*"+platform+":.?3", c.next().Text)
			}
			assert.ElementsMatch(t, []string{"1", "2"}, destinations("2"))
		})
	}
}
