// Package mcpbridge offers a brood server to an MCP client, as tools that start, watch and stop trees.
package mcpbridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/record"
)

const (
	// defaultWait is below the minute after which many clients give a call up.
	defaultWait  = 45 * time.Second
	maxRunsBelow = 200
)

// NewServer returns the MCP server. Each tool call gets a client of its own from connect,
// so that it says within seconds if brood is not running.
func NewServer(version string, connect func() *client.Client) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "brood", Version: version}, nil)
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	addTool(server, connect, startTree, &mcp.Tool{
		Name: "start_tree",
		Description: "Give a brood agent a task, which it may split among sub-agents. " +
			"Returns the tree, with the reply if it has ended by then. Otherwise call watch_tree.",
	})
	addTool(server, connect, watchTree, &mcp.Tool{
		Name:        "watch_tree",
		Description: "Wait for a tree to end, and return its runs and its reply.",
		Annotations: readOnly,
	})
	addTool(server, connect, stopTree, &mcp.Tool{
		Name:        "stop_tree",
		Description: "Stop a run and all below it.",
	})
	addTool(server, connect, listAgents, &mcp.Tool{
		Name:        "list_agents",
		Description: "List the agents that can be given a task.",
		Annotations: readOnly,
	})
	return server
}

type handler[In, Out any] = func(context.Context, *client.Client, In) (Out, error)

func addTool[In, Out any](server *mcp.Server, connect func() *client.Client, handle handler[In, Out], tool *mcp.Tool) {
	call := func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		api := connect()
		defer api.Close()
		out, err := handle(ctx, api, in)
		if err != nil {
			err = errors.New(clierr.Describe(err))
		}
		return nil, out, err
	}
	mcp.AddTool(server, tool, call)
}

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

type stopTreeInput struct {
	RunID string `json:"runId"`
}

type runOutput struct {
	RunID       string `json:"runId"`
	ParentRunID string `json:"parentRunId,omitempty"`
	Name        string `json:"name"`
	State       string `json:"state"`
	WaitingFor  string `json:"waitingFor,omitempty"`
	Error       string `json:"error,omitempty"`
}

type treeOutput struct {
	runOutput
	SessionKey string `json:"sessionKey"`
	Reply      string `json:"reply,omitempty"`
	record.CostFields
	Below []runOutput `json:"below,omitempty" jsonschema:"the first 200 runs below it"`
}

type agentsOutput struct {
	Agents []string `json:"agents"`
}

func startTree(ctx context.Context, api *client.Client, in startTreeInput) (*treeOutput, error) {
	sent, err := api.Send(ctx, &broodv1.SendRequest{
		Text:       in.Text,
		AgentId:    in.AgentID,
		SessionKey: cmp.Or(in.SessionKey, "mcp:"+rand.Text()),
		Budget:     &broodv1.Budget{MaxCostUsd: in.MaxCostUSD, NarrowOnly: true},
	})
	if err != nil {
		return nil, err
	}
	return watchTree(ctx, api, watchTreeInput{RunID: sent.GetRun().GetId(), WaitSeconds: in.WaitSeconds})
}

func watchTree(ctx context.Context, api *client.Client, in watchTreeInput) (*treeOutput, error) {
	wait := defaultWait
	if in.WaitSeconds != nil {
		wait = time.Duration(*in.WaitSeconds) * time.Second
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_, _ = api.Wait(waiting, in.RunID) // the next call says how things stand
	tree, err := api.GetTree(ctx, &broodv1.GetTreeRequest{Id: in.RunID, PageSize: 1 + maxRunsBelow})
	if err != nil {
		return nil, err
	}
	top := tree.GetRuns()[0]
	out := &treeOutput{
		runOutput:  describeRun(top),
		SessionKey: top.GetSessionKey(),
		Reply:      top.GetReply(),
		CostFields: record.CostFieldsOf(top.GetTreeUsage()),
	}
	for _, run := range tree.GetRuns()[1:] {
		out.Below = append(out.Below, describeRun(run))
	}
	return out, nil
}

func describeRun(run *broodv1.Run) runOutput {
	return runOutput{
		RunID:       run.GetId(),
		ParentRunID: run.GetParentRunId(),
		Name:        runview.Name(run),
		State:       record.Word(run.GetState()),
		WaitingFor:  record.Word(run.GetWaitReason()),
		Error:       run.GetError(),
	}
}

func stopTree(ctx context.Context, api *client.Client, in stopTreeInput) (*treeOutput, error) {
	_, err := api.Cancel(ctx, &broodv1.CancelRequest{Id: in.RunID})
	if err != nil {
		return nil, err
	}
	return watchTree(ctx, api, watchTreeInput{RunID: in.RunID})
}

func listAgents(ctx context.Context, api *client.Client, _ struct{}) (agentsOutput, error) {
	var out agentsOutput
	listed, err := api.ListAgents(ctx, &broodv1.ListAgentsRequest{})
	for _, agent := range listed.GetAgents() {
		out.Agents = append(out.Agents, agent.GetId())
	}
	return out, err
}
