// Package tools is what a model can call.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/services/worker/mcp"
	"github.com/brood-agents/brood/services/worker/memory"
	"github.com/brood-agents/brood/services/worker/skills"
	"github.com/brood-agents/brood/services/worker/web"
)

// A Tool is something that a model can call. Its texts are part of every
// request, so they are short, and vary only with a run's Features.
type Tool struct {
	Name, Description string
	Schema            string // JSON Schema of the arguments
	params            params // of a built-in tool, from which its Schema is made
	// Available, if set, hides a tool that cannot work for a run.
	Available func(*Env) bool
	// UsesFolder marks a tool that touches the run's folder. With a store, the run moves to the worker
	// that has the folder before the tool is prepared, and what a call with Effects changes is saved.
	UsesFolder bool
	// IsCallers marks a tool that whoever started the tree carries out.
	IsCallers bool
	// Prepare checks the arguments, a JSON object. It changes nothing, and may
	// be called again for the same call. Its error, like Run's, is shown to the model.
	Prepare prepareFunc
}

type prepareFunc = func(ctx context.Context, env *Env, arguments string) (*Call, error)

// builtins holds the built-in tools by name. It does not change once the package is initialised.
var builtins = map[policy.Tool]*Tool{}

// register adds a built-in tool, as `var _ = register(...)` in its own file. Package policy must have a row for it.
func register(tool *Tool) *Tool {
	builtins[policy.Tool(tool.Name)] = tool
	return tool
}

// A Call is a model's call that has been checked. It is carried out by the scheduler as an Action, or here by Run.
type Call struct {
	Action *busv1.Action
	// BeforeAction, if set, runs once all earlier calls have been committed. If it fails, there is no Action.
	BeforeAction func(ctx context.Context) error
	// AfterCommit, if set, tidies up once the call's step has been committed. It is skipped if the turn ends there.
	AfterCommit func(ctx context.Context)
	// UsesFolder is Tool.UsesFolder for one call, of a tool whose Prepare does not need the folder.
	UsesFolder bool
	// Run may return text along with an error. It must stop when ctx ends.
	Run func(ctx context.Context) (string, error)
	// Effects marks a call that must never run twice, nor beside another.
	Effects bool
	// Limit is the most that Run may spend, which needs Effects. Before Run, Reserved is set to what the budgets
	// have granted of it, and ShortOf names the one that has less.
	Limit    *storev1.Amount
	Reserved *storev1.Amount
	ShortOf  string
	// Command marks a call that starts a process, of which only so many may run for long at once.
	Command bool
	// Wait, if set, holds the call until something outside the run answers. It needs a reason and a
	// subject. The call is then prepared again, and goes on with the wait's end in Answer.
	Wait   *storev1.Wait
	Answer *storev1.Resolution
	// Remember is called if a person allows the call always.
	Remember func(ctx context.Context) error
	// approvalChecked says that Prepare has seen to tools.approve itself.
	approvalChecked bool

	// Images go with the result, each after its caption. Run adds them.
	Images []*broodv1.Part
	// FileChanges says, once Run has returned, what it has done for the list in Run.files.
	FileChanges *busv1.FileChanges
	// Search is the last request that Run has made of a model's provider, if any.
	Search *SearchAttempt
	// changesKnown says that Run sets FileChanges itself. Otherwise a watch does.
	changesKnown bool
	watch        FileWatch
}

// Resume lets a call go on whose wait has ended. It fails if the wait was for an approval that was not given.
func (c *Call) Resume(ctx context.Context, ended *storev1.Wait) error {
	c.Wait = nil
	c.Answer = ended.GetResolution()
	if ended.GetApproval() == nil {
		return nil
	}
	switch record.DecisionOf(ended) {
	case broodv1.Decision_DECISION_ALLOW_ONCE:
		return nil
	case broodv1.Decision_DECISION_ALLOW_ALWAYS:
		if c.Remember == nil {
			return nil
		}
		return c.Remember(ctx)
	case broodv1.Decision_DECISION_EXPIRED:
		return errors.New("not run: nobody approved it in time")
	default:
		return errors.New("not run: the request for approval was denied")
	}
}

// Host is what a worker lends its tools.
type Host struct {
	DB      *store.Store
	Bus     *bus.Bus
	Folders folder.Store
	Log     *slog.Logger
	Token   config.Secret // the API's
	Private []string      // paths that no tool may reach
	Ports   []uint16      // of the database and the bus; routers record theirs in the store
}

// A Box holds one worker's tools and what they share.
type Box struct {
	Host
	variants sync.Map // from Features to the built-in tools as they are with those
	mcp      *mcp.Pool
	skills   skills.Library
	memory   memory.Searcher
	searcher web.Searcher
	models   *model.Client               // for their providers' searches
	toolSets *lru.Cache[string, []*Tool] // of callers, by digest

	processes   processTable
	followTrees sync.Once
	open        context.Context // ends with Close
	close       context.CancelFunc
}

// NewBox returns a worker's tools.
func NewBox(host Host) *Box {
	b := &Box{Host: host, mcp: &mcp.Pool{Log: host.Log}, models: model.NewClient()}
	b.toolSets, _ = lru.New[string, []*Tool](cachedToolSets) // it fails only for a size below 1
	b.open, b.close = context.WithCancel(context.Background())
	return b
}

// Close releases what the tools hold.
func (b *Box) Close() {
	b.close()
	b.processes.drop(everyProcess)
	b.mcp.Close()
	b.models.Close()
}

// ForgetUser ends a user's background processes and MCP sessions, and drops their notes from memory.
func (b *Box) ForgetUser(cfg *config.Config, userID string) {
	b.processes.drop(func(p *backgroundProcess) bool { return p.scope.userID == userID })
	b.mcp.ForgetUser(userID)
	b.toolSets.Purge()
	b.memory.Forget(cfg.UserRoot(userID))
}

// Offered returns the tools that a run may call.
func (b *Box) Offered(env *Env) []*Tool {
	var offered []*Tool
	for _, tool := range b.builtinWith(env.Features()) {
		if env.offers(tool) {
			offered = append(offered, tool)
		}
	}
	offered = append(offered, env.mcpTools(len(offered)+len(env.callerTools))...)
	for _, tool := range env.callerTools {
		if env.Policy.AllowsCallers(tool.Name) {
			offered = slices.DeleteFunc(offered, func(other *Tool) bool { return other.Name == tool.Name })
			offered = append(offered, tool)
		}
	}
	return offered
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
	// Transcript is the session's since its last summary. Only the model loop sets it.
	Transcript []*broodv1.Message
	Cache      FolderCache // nil with plain folders
	// FilesAsOf is a time after which changes to instructions and skills need not show in this step. It may be zero.
	FilesAsOf time.Time

	callerTools     []*Tool
	mcpInstructions string
}

// SessionName names the run's own session.
func (e *Env) SessionName() record.SessionName { return record.SessionOf(e.Record) }

// sessionNamed names a session of the run's user. A run can name no other's.
func (e *Env) sessionNamed(key string) record.SessionName {
	return record.SessionNamed(e.Record.GetSpec().GetRights(), key)
}

// Maker returns the run as the maker of a child, a message, a workflow or a job.
func (e *Env) Maker() submit.Maker {
	maker := submit.Maker{Record: e.Record, Session: e.Session}
	if e.Model != nil {
		maker.Model = e.Model.Ref()
	}
	return maker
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

// NewWaitID returns an id that is short enough to type, and that no wait has had.
func (e *Env) NewWaitID(ctx context.Context) string {
	for {
		id := fmt.Sprintf("%08x", rand.Uint32())
		if used, _ := e.DB.WaitIDIsUsed(ctx, id); !used {
			return id
		}
	}
}

// typed adapts a Prepare that takes its normalised arguments as a struct.
func typed[A any](prepare func(context.Context, *Env, A) (*Call, error)) prepareFunc {
	return func(ctx context.Context, env *Env, arguments string) (*Call, error) {
		var args A
		err := json.Unmarshal([]byte(arguments), &args)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("the argument %s cannot be this %s", wrong.Field, wrong.Value)
		}
		if err != nil {
			return nil, err
		}
		return prepare(ctx, env, args)
	}
}

// readOnly makes a tool's Prepare of a method that changes nothing, and whose result is JSON.
func readOnly[A, R any](read func(*Env, context.Context, A) (R, error)) prepareFunc {
	return typed(func(_ context.Context, env *Env, args A) (*Call, error) {
		return jsonCall(func(ctx context.Context) (R, error) { return read(env, ctx, args) }), nil
	})
}

// jsonCall makes a call whose result is JSON.
func jsonCall[R any](run func(context.Context) (R, error)) *Call {
	return &Call{Run: func(ctx context.Context) (string, error) {
		result, err := run(ctx)
		if err != nil {
			return "", err
		}
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(result)
		return strings.TrimSpace(text.String()), err
	}}
}

// storeError keeps a database's own words, which can name hosts and users, from a model.
func (e *Env) storeError(err error) error {
	if refusal.Reason(err) != 0 {
		return err
	}
	e.Log.Warn("a tool could not use the store", "run_id", e.Record.GetRun().GetId(), "error", err)
	return errors.New("brood's store did not answer; try again")
}
