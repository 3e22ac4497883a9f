package submit_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/workflow"
)

var onlySeed = flag.Uint64("seed", 0, "play only this seed of the test of rights")

var (
	someAgents = []string{"a", "b", "c"}
	someModels = []string{"weak/m", "weak/n", "strong/m"}
	someRooms  = []string{"-1", "-2", "-3"}
	// someTools has one of an MCP server's, since no list of built-in tools could take or keep those.
	someTools = []string{"read", "write", "exec", "web_fetch", "cron", "sessions_spawn", "lobster", "git__push"}
)

// TestNothingHasMoreRightsThanItsMaker plays random chains of makers under random configs.
func TestNothingHasMoreRightsThanItsMaker(t *testing.T) {
	made := map[string]int{}
	for seed := uint64(1); seed <= 150; seed++ {
		if *onlySeed != 0 && seed != *onlySeed {
			continue
		}
		w := newWorld(t, seed)
		for range 8 {
			w.playChain(made)
		}
	}
	if *onlySeed == 0 {
		for _, way := range waysToMake {
			require.Greater(t, made[way.name], 50, "too few chains had a %s", way.name)
		}
	}
}

// A world is one random config. It keeps its own account of what each chat and
// each agent's senders are denied, so that the test does not take the policy's word for it.
type world struct {
	t    *testing.T
	seed uint64
	*rand.Rand
	text        string
	cfg         *config.Config
	roomDenies  map[string][]string
	agentDenies map[string][]string // to those who write from a chat
	children    []*actor            // whose sessions can be written to
}

// An actor is a run on one of its models.
type actor struct {
	submit.Maker
	story string
	// lost holds the tools that a chat or a spawn took from it or from any run that it comes from.
	lost []string
	// budget is the tightest over it. limited says that a request or a spawn set a limit.
	budget  *broodv1.Budget
	limited bool
	inChat  bool
	// byPerson is set for a run that a person's message has started in its maker's session.
	byPerson bool
}

// object is a part of a config.
type object = map[string]any

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) fewTools() []string {
	return slices.DeleteFunc(slices.Clone(someTools), func(string) bool { return w.IntN(7) > 0 })
}

func (w *world) someToolRules() object {
	byProvider := object{}
	for _, key := range []string{"weak", "weak/n", "strong"} {
		if w.IntN(2) == 0 {
			byProvider[key] = object{"deny": w.fewTools(), "profile": pick(w, "full", "full", "coding", "messaging")}
		}
	}
	return object{
		"deny":       w.fewTools(),
		"byProvider": byProvider,
		"subagents":  object{"tools": object{"deny": w.fewTools(), "alsoAllow": w.fewTools()}},
		"sandbox":    object{"tools": object{"alsoAllow": w.fewTools()}},
	}
}

func (w *world) someAgent(id string) object {
	tools := w.someToolRules()
	w.agentDenies[id] = w.fewTools()
	tools["toolsBySender"] = object{"*": object{"deny": w.agentDenies[id]}}
	return object{
		"model":   object{"primary": pick(w, someModels...), "fallbacks": []string{pick(w, someModels...)}},
		"tools":   tools,
		"sandbox": object{"mode": pick(w, "off", "off", "off", "off", "non-main", "all")},
		"budget":  object{"maxRuns": pick(w, 0, 10, 200), "maxCostUsd": pick(w, 0, 0.5, 20)},
		"subagents": object{
			"allowAgents": []string{"*"}, "maxSpawnDepth": 1 + w.IntN(3), "model": pick(w, "", "", "strong/m"),
		},
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, seed: seed, Rand: rand.New(rand.NewPCG(seed, 0)),
		roomDenies: map[string][]string{}, agentDenies: map[string][]string{},
	}
	agents, rooms := object{}, object{}
	for _, id := range someAgents {
		agents[id] = w.someAgent(id)
	}
	for _, id := range someRooms {
		w.roomDenies[id] = w.fewTools()
		rooms[id] = object{"tools": object{"deny": w.roomDenies[id]}}
	}
	price := object{"input": 1, "output": 1}
	provider := object{
		"baseUrl": "http://models.invalid",
		"models":  []object{{"id": "m", "cost": price}, {"id": "n", "cost": price}},
	}
	text, err := json.Marshal(object{
		"models":   object{"providers": object{"weak": provider, "strong": provider}},
		"agents":   object{"entries": agents},
		"tools":    w.someToolRules(),
		"channels": object{"telegram": object{"groups": rooms}},
		"acp":      object{"enabled": true, "agents": object{"codex": object{"users": "all"}}},
	})
	require.NoError(t, err)
	w.text = string(text)
	w.cfg = configtest.Parse(t, w.text)
	return w
}

func (w *world) someOrigin() *broodv1.Origin {
	if w.IntN(3) == 0 {
		return nil
	}
	return &broodv1.Origin{Channel: "telegram", Peer: &broodv1.Peer{Kind: "group", Id: pick(w, someRooms...)}}
}

func (w *world) someBudget() *broodv1.Budget {
	return pick(w, nil, nil, nil, nil, nil, &broodv1.Budget{MaxRuns: 400}, &broodv1.Budget{MaxCostUsd: 0.1})
}

func (w *world) someMessage(agentID, sessionKey string) submit.Message {
	return submit.Message{
		Rights: rights.Operator(), Agent: w.cfg.Agent(agentID), SessionKey: sessionKey, Text: "go",
		Origin: w.someOrigin(),
	}
}

// someRoot starts a tree for a user who is not the operator.
func (w *world) someRoot(agentID string) *actor {
	m := w.someMessage(agentID, "agent:"+agentID+":"+pick(w, "main", "other"))
	m.Budget = w.someBudget()
	m.Model = pick(w, "", pick(w, someModels...))
	root, err := submit.Root(w.cfg, m)
	if refusal.Reason(err) == refusal.Forbidden { // the budget is above the config's
		m.Budget.NarrowOnly = true
		root, err = submit.Root(w.cfg, m)
	}
	require.NoError(w.t, err)
	root.Spec.Rights.UserId = "somebody"
	a := w.start(root, &actor{story: "root", limited: m.Budget != nil})
	w.enterChat(a, m.Origin)
	return a
}

// start makes an actor of a new run, which carries on the account that was kept of its maker.
func (w *world) start(made *busv1.Submit, maker *actor) *actor {
	run := made.GetRun()
	a := *maker
	a.byPerson = false
	a.Maker = submit.Maker{
		Record:  &storev1.RunRecord{Run: run, Spec: made.GetSpec()},
		Session: &broodv1.Session{Key: run.GetSessionKey(), AgentId: run.GetAgentId(), Depth: run.GetDepth()},
	}
	a.Model = pick(w, w.modelsOf(&a)...)
	a.story += fmt.Sprintf(" (%s on %q)", run.GetAgentId(), a.Model)
	a.budget = rights.TighterBudget(maker.budget, run.GetBudget())
	if a.inChat {
		a.lost = slices.Concat(a.lost, w.agentDenies[run.GetAgentId()])
	}
	return &a
}

func (w *world) enterChat(a *actor, origin *broodv1.Origin) {
	if origin != nil {
		a.inChat = true
		a.lost = slices.Concat(a.lost, w.roomDenies[origin.GetPeer().GetId()], w.agentDenies[w.agentOf(a).ID])
	}
}

func (w *world) agentOf(a *actor) *config.Agent { return w.cfg.Agent(a.Record.GetRun().GetAgentId()) }

func (w *world) modelsOf(a *actor) []string {
	if a.Record.GetSpec().GetRuntime() != storev1.Runtime_RUNTIME_UNSPECIFIED {
		return []string{""}
	}
	return modelroute.Models(w.agentOf(a), a.Record.GetSpec(), nil)
}

func (w *world) query(a *actor, model string) policy.Query {
	return policy.QueryFor(w.agentOf(a), a.Record.GetRun(), a.Record.GetSpec().GetRights(), model)
}

func (w *world) toolsOf(query policy.Query) []string {
	p := policy.For(w.cfg, query)
	return slices.DeleteFunc(slices.Clone(someTools), func(tool string) bool { return !p.Allows(tool) })
}

func (w *world) playChain(made map[string]int) {
	maker := w.someRoot(pick(w, someAgents...))
	for range 6 {
		way := pick(w, waysToMake...)
		told := *maker
		told.story += " > " + way.name
		next, err := way.make(w, &told)
		if err != nil {
			require.NotZero(w.t, refusal.Reason(err), "%v", err)
			continue
		}
		made[way.name]++
		w.checkWithin(next, maker)
		if next.Record.GetSpec().GetAcp() != nil {
			return // an outside agent makes nothing
		}
		maker = next
	}
}

func (w *world) checkWithin(made, maker *actor) {
	where := fmt.Sprintf("seed %d: %s\n%s", w.seed, made.story, w.text)
	held, makers := made.Record.GetSpec().GetRights(), w.query(maker, maker.Model)
	require.Equal(w.t, "somebody", held.GetUserId(), where)
	require.True(w.t, held.GetSandboxed() || !makers.Sandboxed, where)
	require.True(w.t, held.GetCostLimited() || !maker.Record.GetSpec().GetRights().GetCostLimited(), where)

	if made.Record.GetSpec().GetAcp() != nil {
		require.Contains(w.t, w.toolsOf(makers), "exec", where)
		require.False(w.t, makers.Sandboxed, where)
	}
	for _, model := range w.modelsOf(made) {
		tools := w.toolsOf(w.query(made, model))
		for _, tool := range made.lost {
			require.NotContains(w.t, tools, tool, where)
		}
		if made.byPerson { // who may choose another model for the session, under the limits of its spawn
			makers = w.query(maker, model)
		}
		if w.agentOf(made) == w.agentOf(maker) {
			require.Subset(w.t, w.toolsOf(makers), tools, where)
		}
	}
	if made.Record.GetSpec().GetScheduled() != nil {
		require.False(w.t, maker.limited, "a job under a budget that was asked for; %s", where)
		budget := made.Record.GetRun().GetBudget()
		require.Equal(w.t, rights.TighterBudget(budget, maker.budget).String(), budget.String(), where)
	}
}

var waysToMake = []struct {
	name string
	make func(*world, *actor) (*actor, error)
}{
	{"spawn", (*world).spawn},
	{"outside agent", (*world).spawnOutside},
	{"send", (*world).send},
	{"send to a child", (*world).sendToChild},
	{"job", (*world).job},
	{"workflow", (*world).workflow},
	{"bound thread", (*world).boundThread},
	{"later run in a child's session", (*world).laterRun},
}

var errNotHere = refusal.New(refusal.Invalid, "this maker cannot do that")

func (w *world) spawn(maker *actor) (*actor, error) {
	req := &broodv1.SpawnRequest{
		Task: "go", AgentId: pick(w, "", pick(w, someAgents...)), Model: pick(w, "", pick(w, someModels...)),
		Budget: w.someBudget(),
	}
	if w.IntN(4) == 0 {
		without := pick(w, someTools...)
		req.Tools = slices.DeleteFunc(slices.Clone(someTools), func(tool string) bool { return tool == without })
		maker.lost = slices.Concat(maker.lost, []string{without})
	}
	made, err := submit.Spawn(w.cfg, maker.Maker, req, trace.SpanContext{})
	if err != nil {
		return nil, err
	}
	child := w.start(made, maker)
	child.limited = child.limited || req.GetBudget() != nil
	w.children = append(w.children, child)

	// Another agent has its own tools, and naming a model for it adds none.
	if agent := w.agentOf(child); agent != w.agentOf(maker) && req.GetModel() != "" {
		usual := slices.Concat(agent.Subagents.Models, agent.Models)[0]
		unnamed := policy.QueryFor(agent, made.GetRun(), nil, usual)
		require.Subset(w.t, w.toolsOf(unnamed), w.toolsOf(w.query(child, child.Model)), "seed %d", w.seed)
	}
	return child, nil
}

func (w *world) spawnOutside(maker *actor) (*actor, error) {
	req := &broodv1.SpawnRequest{Task: "go", Runtime: "acp", AgentId: "codex"}
	made, err := submit.Spawn(w.cfg, maker.Maker, req, trace.SpanContext{})
	if err != nil {
		return nil, err
	}
	return w.start(made, maker), nil
}

func (w *world) send(maker *actor) (*actor, error) {
	latest := w.someRoot(pick(w, someAgents...))
	message := submit.PeerMessage{From: maker.Maker, To: latest.Session, Earlier: latest.Record, Text: "go"}
	made, err := submit.Send(w.cfg, message)
	if err != nil {
		return nil, err
	}
	receiver := w.start(made, maker)
	w.enterChat(receiver, latest.Record.GetSpec().GetRights().GetOrigin())
	return receiver, nil
}

func (w *world) sendToChild(maker *actor) (*actor, error) {
	if len(w.children) == 0 {
		return nil, errNotHere
	}
	first := pick(w, w.children...)
	made, err := submit.Send(w.cfg, submit.PeerMessage{
		From: maker.Maker, To: first.Session, Earlier: first.Record, Text: "go",
	})
	if err != nil {
		return nil, err
	}
	maker.lost = slices.Concat(maker.lost, first.lost)
	return w.start(made, maker), nil
}

func (w *world) job(maker *actor) (*actor, error) {
	held, err := submit.JobRights(w.cfg, maker.Maker)
	if err != nil {
		return nil, err
	}
	job := &broodv1.Job{Id: "j", AgentId: w.agentOf(maker).ID, Message: "go", Model: pick(w, "", "strong/m")}
	made, err := submit.Job(w.cfg, &storev1.JobRecord{Job: job, Rights: held}, time.Now(), nil)
	if err != nil {
		return nil, err
	}
	return w.start(made, maker), nil
}

// workflow makes one whose steps are the spawns that follow in the chain.
func (w *world) workflow(maker *actor) (*actor, error) {
	flow, err := workflow.Load("w.yaml", func(string) ([]byte, error) {
		return []byte("steps: [{id: s, agent: a, prompt: go}]"), nil
	})
	require.NoError(w.t, err)
	made, err := submit.WorkflowBelow(w.cfg, maker.Maker, flow, "")
	if err != nil {
		return nil, err
	}
	return w.start(made, maker), nil
}

func (w *world) boundThread(first *actor) (*actor, error) {
	return w.writeToChild(first, func(m submit.Message) (*busv1.Submit, error) {
		return submit.FollowUp(w.cfg, m, first.Record.GetSpec(), first.Session)
	})
}

// laterRun narrows as the scheduler does for every run in a child's session.
func (w *world) laterRun(first *actor) (*actor, error) {
	return w.writeToChild(first, func(m submit.Message) (*busv1.Submit, error) {
		made, err := submit.Root(w.cfg, m)
		if err != nil {
			return nil, err
		}
		made.Spec.Rights = rights.Narrow(first.Record.GetSpec().GetRights(), made.GetSpec().GetRights())
		return made, nil
	})
}

// writeToChild has a person write to a child's session, from any chat.
func (w *world) writeToChild(first *actor, run func(submit.Message) (*busv1.Submit, error)) (*actor, error) {
	if !strings.Contains(first.Session.GetKey(), ":subagent:") {
		return nil, errNotHere
	}
	m := w.someMessage(w.agentOf(first).ID, first.Session.GetKey())
	made, err := run(m)
	if err != nil {
		return nil, err
	}
	made.Run.Depth = first.Session.GetDepth() // as the scheduler sets it
	later := w.start(made, first)
	later.byPerson = true
	w.enterChat(later, m.Origin)
	return later, nil
}
