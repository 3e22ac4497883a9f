package tools

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/services/worker/mcp"
	"github.com/brood-agents/brood/services/worker/toolargs"
)

// maxOffered is the most tools that every provider takes in one request.
const maxOffered = 128

// mcpTools returns what a run is offered of the MCP servers' tools, beside this many built-in ones.
// Those that policy allows but a request has no room for are reached through mcp_search and mcp_call.
func (e *Env) mcpTools(builtIn int) []*Tool {
	// The pool keeps the mask for as long as a server lives, so it must not hold on to the run.
	mask := (&Env{Box: e.Box, Config: e.Config}).Mask
	var allowed []mcp.Tool
	for _, tool := range e.mcp.Tools(e.Config, e.Agent.ID, mask) {
		if e.Policy.Allows(tool.Name) && (!tool.OperatorOnly || e.Agent.Trusts(e.Rights())) {
			allowed = append(allowed, tool)
		}
	}
	e.mcpInstructions = instructionsOf(allowed)
	direct := e.fitting(allowed, maxOffered-builtIn)
	var offered []*Tool
	if len(direct) < len(allowed) {
		offered = []*Tool{mcpSearch(allowed), mcpCall(allowed)}
		direct = direct[:min(len(direct), maxOffered-builtIn-len(offered))]
		e.noteSurplus(len(allowed), len(direct))
	}
	for _, tool := range direct {
		offered = append(offered, &Tool{
			Name: tool.Name, Description: tool.Description, Schema: tool.Schema,
			Prepare: func(ctx context.Context, env *Env, arguments string) (*Call, error) {
				return env.mcpCall(ctx, tool, arguments)
			},
		})
	}
	return offered
}

// MCPInstructions is what the servers of the tools that Offered has allowed say of them, for the prompt.
func (e *Env) MCPInstructions() string { return e.mcpInstructions }

// instructionsOf quotes every line, so that a server cannot pass its words off as the operator's.
func instructionsOf(tools []mcp.Tool) string {
	var servers, sections []string
	for _, tool := range tools {
		if tool.Instructions != "" && !slices.Contains(servers, tool.Server) {
			servers = append(servers, tool.Server)
			quoted := strings.ReplaceAll(tool.Instructions, "\n", "\n> ")
			sections = append(sections, "The MCP server "+tool.Server+" says of its own tools:\n> "+quoted)
		}
	}
	return strings.Join(sections, "\n\n")
}

// surplusNotes holds the ids of the agents that noteSurplus has logged under one config.
type surplusNotes struct{ sync.Map }

func (e *Env) noteSurplus(allowed, direct int) {
	notes := config.Derive(e.Config, func(*config.Config) *surplusNotes { return &surplusNotes{} })
	if _, noted := notes.LoadOrStore(e.Agent.ID, true); !noted {
		e.Log.Warn("not all MCP tools fit in a request, so the model must search for the rest; toolFilter narrows them",
			"agent", e.Agent.ID, "tools", allowed, "fit", direct)
	}
}

// fitting chooses at most count tools, which together take no more than about a quarter of the model's
// window. Servers with few tools go first, so that a large one does not crowd them out.
func (e *Env) fitting(tools []mcp.Tool, count int) []mcp.Tool {
	toolsOf := map[string]int{}
	for _, tool := range tools {
		toolsOf[tool.Server]++
	}
	tools = slices.Clone(tools)
	slices.SortStableFunc(tools, func(a, b mcp.Tool) int { return cmp.Compare(toolsOf[a.Server], toolsOf[b.Server]) })

	// `brood explain prompt` asks with no model.
	model := cmp.Or(e.Model, &config.Model{ContextWindow: math.MaxInt})
	bytesLeft := model.ContextWindow // at four bytes a token
	var chosen []mcp.Tool
	for _, tool := range tools {
		size := len(tool.Name) + len(tool.Description) + len(tool.Schema)
		if len(chosen) < count && size <= bytesLeft && takesName(model, tool.Name) {
			chosen = append(chosen, tool)
			bytesLeft -= size
		}
	}
	return chosen
}

// takesName knows that Gemini and Kimi refuse a whole request over a tool whose name starts with a digit or a dash.
func takesName(model *config.Model, name string) bool {
	if unicode.IsLetter(rune(name[0])) {
		return true
	}
	id := strings.ToLower(model.ID)
	return !strings.Contains(id, "gemini") && !strings.Contains(id, "kimi")
}

func (e *Env) mcpCall(ctx context.Context, tool mcp.Tool, arguments string) (*Call, error) {
	call := &Call{approvalChecked: true, Effects: !tool.ReadOnly}
	call.Run = func(ctx context.Context) (string, error) {
		return tool.Call(ctx, e.Record, toolargs.Coerce(tool.Schema, arguments), func(image []byte) string {
			text, err := e.showImage(ctx, call, tool.Name, image)
			if err != nil {
				return "[An image is left out: " + err.Error() + ".]"
			}
			return text
		})
	}
	switch {
	case e.NeedsApproval(policy.Tool(tool.Name)):
		return call, e.requireApproval(ctx, call, e.grantForTool(tool.Name, arguments), becauseListed)
	case tool.NeedsApproval:
		return call, e.requireApproval(ctx, call, e.grantForTool(tool.Name, arguments), becauseDestructive)
	default:
		return call, nil
	}
}
