// Package tools is what a model can call.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/worker/mcp"
	"github.com/brood-agents/brood/services/worker/memory"
	"github.com/brood-agents/brood/services/worker/skills"
)

// A Tool's texts are part of every request, so they are short, and vary only with a run's Features.
type Tool struct {
	Name, Description string
	Schema            string // JSON Schema of the arguments
	params            params // of a built-in tool, from which its Schema is made
	// Available, if set, hides a tool that cannot work for a run.
	Available func(*Env) bool
	// Prepare checks the arguments, a JSON object. It changes nothing, and may
	// be called again for the same call. Its error, like Run's, is shown to the model.
	Prepare func(ctx context.Context, env *Env, arguments string) (*Call, error)
}

// A Call says how one call is carried out: by the scheduler as an Action, or here by Run.
type Call struct {
	Action *busv1.Action
	// Run may return text along with an error. It must stop when ctx ends.
	Run func(ctx context.Context) (string, error)
	// Effects marks a call that must never run twice, nor beside another.
	Effects bool
	// Command marks a call that starts a process, of which only so many may run for long at once.
	Command bool
	// Ask, if set, is put to a person first. Remember is called if they allow it always.
	Ask      *broodv1.Approval
	Remember func(ctx context.Context) error
}

// Host is what a worker lends its tools.
type Host struct {
	DB      *store.Store
	Log     *slog.Logger
	Token   config.Secret // the API's
	Private []string      // paths that no tool may reach
	Ports   []uint16      // of the database and the bus; routers record theirs in the store
	// SkillFolders, if set, names the folders of a run's skills, which read and exec may then read.
	SkillFolders func(*Env) []string
}

// A Box holds one worker's tools and what they share.
type Box struct {
	Host
	builtin  []*Tool
	variants sync.Map // from Features to builtin as it is with them
	mcp      *mcp.Pool
	skills   skills.Library
	memory   memory.Searcher
}

// NewBox returns the built-in tools, in the order in which they are offered.
func NewBox(host Host) *Box {
	host.SkillFolders = skillFolders
	return &Box{Host: host, mcp: &mcp.Pool{Log: host.Log}, builtin: []*Tool{
		readTool, writeTool, editTool, execTool,
		webFetch, webSearch, memorySearch, memoryGet, cronTool,
		sessionsSpawn, sessionsYield, subagents, lobster,
		sessionsList, sessionsHistory, sessionsSend, sessionStatus, agentsList, messageTool,
	}}
}

// Close releases what the tools hold.
func (b *Box) Close() { b.mcp.Close() }

// Offered returns the tools that a run may call.
func (b *Box) Offered(env *Env) []*Tool {
	var offered []*Tool
	for _, tool := range b.builtinWith(env.Features()) {
		if env.offers(tool) {
			offered = append(offered, tool)
		}
	}
	return append(offered, env.mcpTools(len(offered))...)
}

// Env is the run that a tool is called for.
type Env struct {
	*Box
	Config    *config.Config
	Agent     *config.Agent
	Model     *config.Model
	Policy    *policy.Policy
	Record    *storev1.RunRecord
	Session   *broodv1.Session
	Sandboxed bool
}

// ResultLimit is the most bytes of a result that the model is shown. A tool that can page should stay within it.
func (e *Env) ResultLimit() int {
	switch window := e.Model.ContextWindow; {
	case window >= 200_000:
		return 64_000
	case window >= 100_000:
		return 32_000
	default:
		return 16_000
	}
}

// minMasked spares words such as "none", which stand in for a key where none is needed.
const minMasked = 8

// Mask replaces each known secret in what a tool or a command gave.
func (e *Env) Mask(text string) string {
	for _, secret := range append([]config.Secret{e.Token}, e.Config.Secrets()...) {
		if len(secret) >= minMasked {
			text = strings.ReplaceAll(text, string(secret), secret.String())
		}
	}
	return text
}

// NewApprovalID returns an id that is short enough to type, and that no decision has used.
func (e *Env) NewApprovalID(ctx context.Context) string {
	for {
		id := fmt.Sprintf("%08x", rand.Uint32())
		if used, _ := e.DB.WaitIDIsUsed(ctx, id); !used {
			return id
		}
	}
}

// typed adapts a Prepare that takes its normalised arguments as a struct.
func typed[A any](prepare func(context.Context, *Env, A) (*Call, error)) func(context.Context, *Env, string) (*Call, error) {
	return func(ctx context.Context, env *Env, arguments string) (*Call, error) {
		var args A
		if err := json.Unmarshal([]byte(arguments), &args); err != nil {
			if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				return nil, fmt.Errorf("the argument %s cannot be this %s", wrong.Field, wrong.Value)
			}
			return nil, err
		}
		return prepare(ctx, env, args)
	}
}

// reading plans a call that changes nothing, and whose result is JSON.
func reading[R any](read func(context.Context) (R, error)) (*Call, error) {
	return &Call{Run: func(ctx context.Context) (string, error) {
		result, err := read(ctx)
		if err != nil {
			return "", err
		}
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(result)
		return strings.TrimSpace(text.String()), err
	}}, nil
}
