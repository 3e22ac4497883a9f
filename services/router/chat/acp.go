package chat

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/trees"
)

const acpUsage = "write /acp spawn AGENT [--bind here] [--cwd DIR] [TASK], " +
	"or /acp status, model [MODEL], steer TEXT, cancel or close"

// An acpVerb is what follows /acp, for an outside agent that has been found.
type acpVerb func(r *request, ctx context.Context, outside *storev1.AcpAgent, args string) (*answer, error)

var acpVerbs = map[string]acpVerb{
	"status": (*request).acpStatus,
	"model":  (*request).acpModel,
	"steer":  (*request).acpSteer,
	"cancel": (*request).acpCancel,
	"close":  (*request).acpClose,
}

func (r *request) acp(ctx context.Context, args string) (*answer, error) {
	verb, args := firstWord(args)
	verb = strings.ToLower(verb)
	if verb == "spawn" {
		return r.acpSpawn(ctx, args)
	}
	do := acpVerbs[verb]
	if do == nil {
		return nil, refusal.New(refusal.Invalid, acpUsage)
	}
	args, err := r.turnToNamedRun(ctx, args)
	if err != nil {
		return nil, err
	}
	outside := r.bound.GetSpec().GetAcp()
	if outside == nil {
		outside = submit.ACPOf(r.cfg, r.message.Agent, r.message.SessionKey, r.message.Origin)
	}
	if outside == nil {
		return nil, refusal.New(refusal.WrongState,
			"no outside agent answers here; put the id of its run after /acp %s", verb)
	}
	return do(r, ctx, outside, args)
}

// turnToNamedRun makes the request go to another session if args begin with the short id of an outside agent's run.
// It returns the other arguments.
func (r *request) turnToNamedRun(ctx context.Context, args string) (string, error) {
	const shortIDLength = 8
	id, rest := firstWord(args)
	if len(id) != shortIDLength {
		return args, nil
	}
	rec, err := r.db.Run(ctx, id)
	if err != nil && !trees.IsFinalRefusal(err) {
		return "", err
	}
	isOwn := rec.GetSpec().GetRights().GetUserId() == r.message.Rights.GetUserId()
	if !isOwn || rec.GetSpec().GetAcp() == nil {
		return args, nil
	}
	r.bound = rec
	r.message.SessionKey = rec.GetRun().GetSessionKey()
	r.message.Agent, err = validate.Agent(r.cfg, rec.GetRun().GetAgentId(), nil)
	return rest, err
}

// acpSpawnArgs are what follows /acp spawn.
type acpSpawnArgs struct {
	agentID, cwd, task string
	bind               bool
}

func parseACPSpawn(text string) (acpSpawnArgs, error) {
	var args acpSpawnArgs
	if !strings.HasPrefix(text, "--") {
		args.agentID, text = firstWord(text)
	}
	for strings.HasPrefix(text, "--") {
		var flag, value string
		flag, text = firstWord(text)
		value, text = firstWord(text)
		switch {
		case flag == "--bind" && value == "here":
			args.bind = true
		case flag == "--cwd" && value != "":
			args.cwd = value
		default:
			return args, refusal.New(refusal.Invalid, acpUsage)
		}
	}
	args.task = text
	if args.task == "" && !args.bind {
		return args, refusal.New(refusal.Invalid, "give it a task, or add --bind here")
	}
	return args, nil
}

func (r *request) acpSpawn(ctx context.Context, text string) (*answer, error) {
	args, err := parseACPSpawn(text)
	if err != nil {
		return nil, err
	}
	submission, err := submit.SpawnByOwner(r.cfg, r.message, &broodv1.SpawnRequest{
		Runtime: "acp",
		AgentId: args.agentID,
		Cwd:     args.cwd,
		Task:    cmp.Or(args.task, "/acp spawn"),
	})
	if err == nil && args.bind {
		err = submit.Bind(r.cfg, submission, "session", true)
	}
	if err != nil {
		return nil, err
	}
	if args.task == "" { // the run only sees that the agent starts, and says so
		submission.Input = nil
	}
	run, err := r.trees.RunOf(ctx, r.submitCommand(submission))
	if args.task == "" {
		return &answer{Run: run}, err
	}
	name := submission.GetSpec().GetAcp().GetName()
	return &answer{Run: run, Text: fmt.Sprintf("Started `%s` as run `%s`.", name, record.ShortID(run.GetId()))}, err
}

func (r *request) acpStatus(ctx context.Context, outside *storev1.AcpAgent, _ string) (*answer, error) {
	runs, err := r.listLiveRuns(ctx)
	return answerf("Outside agent `%s`, session `%s`.\n\n%s", outside.GetName(), r.message.SessionKey, runs), err
}

// acpModel takes any name, since only the outside agent knows its models.
func (r *request) acpModel(ctx context.Context, outside *storev1.AcpAgent, name string) (*answer, error) {
	err := validate.Key("the model", name)
	if err != nil {
		return nil, err
	}
	switch {
	case isDefault(name):
		err = r.patchSession(ctx, &busv1.Patch{Model: new("")})
	case name != "":
		err = r.patchSession(ctx, &busv1.Patch{Model: &name})
	}
	if err != nil {
		return nil, err
	}
	session, err := r.trees.Session(ctx, r.message.SessionName())
	model := cmp.Or(session.GetModel(), outside.GetModel())
	if model == "" {
		return answerf("The outside agent chooses its model."), err
	}
	return answerf("From the next run on, the model is `%s`.", model), err
}

func (r *request) acpSteer(ctx context.Context, _ *storev1.AcpAgent, text string) (*answer, error) {
	err := validate.Text("the message", text)
	if err != nil {
		return nil, err
	}
	filter := store.RunsIn(r.message.SessionName())
	filter.State = record.Running
	running, _, err := r.db.Runs(ctx, filter, store.Page{Size: 1})
	if len(running) == 0 {
		return answerf(nothingRunning), err
	}
	steer := &busv1.Steer{Target: running[0].GetId(), Text: text}
	_, err = r.trees.Do(ctx, &busv1.Command{Key: r.key, Kind: &busv1.Command_Steer{Steer: steer}})
	return answerf("Steered."), err
}

func (r *request) acpCancel(ctx context.Context, _ *storev1.AcpAgent, args string) (*answer, error) {
	if args != "" {
		return nil, unknownRun(args)
	}
	return r.stop(ctx, "")
}

func (r *request) acpClose(ctx context.Context, _ *storev1.AcpAgent, args string) (*answer, error) {
	if args != "" {
		return nil, unknownRun(args)
	}
	err := r.patchSession(ctx, &busv1.Patch{Fresh: true})
	if err != nil || r.bound == nil {
		return answerf("Closed. The next message starts afresh."), err
	}
	return answerf("Closed."), r.db.Release(ctx, r.message.SessionName())
}

// unknownRun is for a verb that takes only a run's id, when something is left that turnToNamedRun did not take.
func unknownRun(args string) error {
	return refusal.New(refusal.NotFound, "no outside agent has the run %q", record.Clip(args, 64))
}
