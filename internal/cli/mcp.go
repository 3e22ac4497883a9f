package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve MCP on standard input and output, to start, watch and stop trees",
		Example: "  brood mcp --url http://127.0.0.1:18790",
		Args:    cobra.NoArgs,
	}
	f := finderFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		server := mcp.NewServer(&mcp.Implementation{Name: "brood", Version: version()}, nil)
		connect := func() *client { return newClient(cmd, new(*f)) }
		readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
		addTool(server, connect, &mcp.Tool{Name: "start_tree", Description: "Give a brood agent a task, which it may split among sub-agents. " +
			"Returns the tree, with the reply if it has ended by then. Otherwise call watch_tree."}, startTree)
		addTool(server, connect, &mcp.Tool{Name: "watch_tree", Description: "Wait for a tree to end, and return its runs and its reply.", Annotations: readOnly}, watchTree)
		addTool(server, connect, &mcp.Tool{Name: "stop_tree", Description: "Stop a run and all below it."}, stopTree)
		addTool(server, connect, &mcp.Tool{Name: "list_agents", Description: "List the agents that can be given a task.", Annotations: readOnly}, listAgents)
		return server.Run(cmd.Context(), &mcp.StdioTransport{})
	}
	return cmd
}

// addTool gives each call a client of its own, since calls may overlap.
func addTool[In, Out any](server *mcp.Server, connect func() *client, tool *mcp.Tool, handle func(context.Context, *client, In) (Out, error)) {
	mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		c := connect()
		defer c.disconnect()
		out, err := handle(ctx, c, in)
		if err != nil {
			err = errors.New(describe(err))
		}
		return nil, out, err
	})
}

// defaultMCPWait is below the minute after which many clients give a call up.
const defaultMCPWait = 45

type startTreeInput struct {
	Text        string  `json:"text" jsonschema:"the task"`
	AgentID     string  `json:"agentId,omitempty"`
	SessionKey  string  `json:"sessionKey,omitempty" jsonschema:"an earlier tree's, to go on with its conversation"`
	MaxCostUSD  float64 `json:"maxCostUsd,omitempty" jsonschema:"the most that the tree may spend"`
	WaitSeconds *uint16 `json:"waitSeconds,omitempty" jsonschema:"how long to wait for its end; 45 by default"`
}

type watchTreeInput struct {
	RunID       string  `json:"runId"`
	WaitSeconds *uint16 `json:"waitSeconds,omitempty" jsonschema:"how long to wait for its end; 45 by default"`
}

type mcpRun struct {
	RunID       string `json:"runId"`
	ParentRunID string `json:"parentRunId,omitempty"`
	Name        string `json:"name"`
	State       string `json:"state"`
	WaitingFor  string `json:"waitingFor,omitempty"`
	Error       string `json:"error,omitempty"`
}

type mcpTree struct {
	mcpRun
	SessionKey string `json:"sessionKey"`
	Reply      string `json:"reply,omitempty"`
	record.CostFields
	Below []mcpRun `json:"below,omitempty" jsonschema:"the first 200 runs below it"`
}

func mcpRunOf(run *broodv1.Run) mcpRun {
	return mcpRun{run.GetId(), run.GetParentRunId(), nameOf(run), record.Word(run.GetState()), record.Word(run.GetWaitReason()), run.GetError()}
}

func startTree(ctx context.Context, c *client, in startTreeInput) (*mcpTree, error) {
	key := rand.Text()
	sent, err := insist(ctx, c, c.Send, &broodv1.SendRequest{
		Text: in.Text, AgentId: in.AgentID, SessionKey: cmp.Or(in.SessionKey, "mcp:"+key), IdempotencyKey: key, Budget: &broodv1.Budget{MaxCostUsd: in.MaxCostUSD},
	})
	if err != nil {
		return nil, err
	}
	return watchTree(ctx, c, watchTreeInput{sent.GetRun().GetId(), in.WaitSeconds})
}

func watchTree(ctx context.Context, c *client, in watchTreeInput) (*mcpTree, error) {
	waiting, cancel := context.WithTimeout(ctx, time.Duration(*cmp.Or(in.WaitSeconds, new(uint16(defaultMCPWait))))*time.Second)
	defer cancel()
	_, _ = insist(waiting, c, c.GetRun, &broodv1.GetRunRequest{Id: in.RunID, Wait: true}) // the next call says how things stand
	tree, err := insist(ctx, c, c.GetTree, &broodv1.GetTreeRequest{Id: in.RunID, PageSize: 201})
	if err != nil {
		return nil, err
	}
	top := tree.GetRuns()[0]
	out := &mcpTree{mcpRun: mcpRunOf(top), SessionKey: top.GetSessionKey(), Reply: top.GetReply()}
	out.CostFields = record.CostFieldsOf(top.GetTreeUsage())
	for _, run := range tree.GetRuns()[1:] {
		out.Below = append(out.Below, mcpRunOf(run))
	}
	return out, nil
}

func stopTree(ctx context.Context, c *client, in struct {
	RunID string `json:"runId"`
},
) (*mcpTree, error) {
	if _, err := insist(ctx, c, c.Cancel, &broodv1.CancelRequest{Id: in.RunID}); err != nil {
		return nil, err
	}
	return watchTree(ctx, c, watchTreeInput{RunID: in.RunID})
}

type mcpAgents struct {
	Agents []string `json:"agents"`
}

func listAgents(ctx context.Context, c *client, _ struct{}) (out mcpAgents, err error) {
	listed, err := insist(ctx, c, c.ListAgents, &broodv1.ListAgentsRequest{})
	for _, agent := range listed.GetAgents() {
		out.Agents = append(out.Agents, agent.GetId())
	}
	return out, err
}
