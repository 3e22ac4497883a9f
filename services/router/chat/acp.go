package chat

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const acpUsage = "write /acp spawn AGENT [--bind here] [--cwd DIR] [TASK], or /acp status, model [MODEL], steer TEXT, cancel or close"

func firstWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

func (r *request) acp(ctx context.Context, args string) (*answer, error) {
	verb, args := firstWord(args)
	if strings.EqualFold(verb, "spawn") {
		return r.acpSpawn(ctx, args)
	}
	do := map[string]func(*request, context.Context, *storev1.AcpAgent, string) (*answer, error){
		"status": (*request).acpStatus, "model": (*request).acpModel, "steer": (*request).acpSteer,
		"cancel": (*request).acpCancel, "close": (*request).acpClose,
	}[strings.ToLower(verb)]
	if do == nil {
		return nil, refusal.New(refusal.Invalid, acpUsage)
	}
	// The id of a run may come first, to name its session in place of this one.
	if id, rest := firstWord(args); len(id) == 8 {
		if rec, err := r.db.Run(ctx, id); err == nil && rec.GetSpec().GetAcp() != nil {
			if r.message.Agent, err = validate.Agent(r.cfg, rec.GetRun().GetAgentId(), nil); err != nil {
				return nil, err
			}
			r.bound, r.message.SessionKey, args = rec, rec.GetRun().GetSessionKey(), rest
		} else if refusal.Reason(err) == refusal.Unavailable || err != nil && refusal.Reason(err) == 0 {
			return nil, err
		}
	}
	outside := cmp.Or(r.bound.GetSpec().GetAcp(), submit.ACPOf(r.cfg, r.message.Agent, r.message.SessionKey, r.message.Origin))
	if outside == nil {
		return nil, refusal.New(refusal.WrongState, "no outside agent answers here; put the id of its run after /acp %s", strings.ToLower(verb))
	}
	return do(r, ctx, outside, args)
}

func (r *request) acpSpawn(ctx context.Context, args string) (*answer, error) {
	req, bind := &broodv1.SpawnRequest{Runtime: "acp"}, false
	if !strings.HasPrefix(args, "--") {
		req.AgentId, args = firstWord(args)
	}
	for strings.HasPrefix(args, "--") {
		var flag, value string
		flag, args = firstWord(args)
		switch value, args = firstWord(args); {
		case flag == "--bind" && value == "here":
			bind = true
		case flag == "--cwd" && value != "":
			req.Cwd = value
		default:
			return nil, refusal.New(refusal.Invalid, acpUsage)
		}
	}
	if args == "" && !bind {
		return nil, refusal.New(refusal.Invalid, "give it a task, or add --bind here")
	}
	req.Task = cmp.Or(args, "/acp spawn")
	submission, err := submit.SpawnByOwner(r.cfg, r.message, req)
	if err == nil && bind {
		err = submit.Bind(r.cfg, submission, "session", true)
	}
	if err != nil {
		return nil, err
	}
	if args == "" { // the run only sees that the agent starts, and says so
		submission.Input = nil
	}
	run, err := r.trees.RunOf(ctx, &busv1.Command{Key: r.key, Kind: &busv1.Command_Submit{Submit: submission}})
	if args == "" {
		return &answer{Run: run}, err
	}
	return &answer{Run: run, Text: fmt.Sprintf("Started `%s` as run `%s`.", submission.GetSpec().GetAcp().GetName(), record.ShortID(run.GetId()))}, err
}

func (r *request) acpStatus(ctx context.Context, outside *storev1.AcpAgent, _ string) (*answer, error) {
	runs, err := r.listRuns(ctx, store.RunFilter{SessionKey: r.message.SessionKey, Live: true}, "Nothing is running.")
	return &answer{Text: fmt.Sprintf("Outside agent `%s`, session `%s`.\n\n%s", outside.GetName(), r.message.SessionKey, runs)}, err
}

// acpModel takes any name, since only the outside agent knows its models.
func (r *request) acpModel(ctx context.Context, outside *storev1.AcpAgent, name string) (*answer, error) {
	if err := validate.Key("the model", name); err != nil {
		return nil, err
	}
	if name != "" {
		patch := &busv1.Patch{SessionKey: r.message.SessionKey, AgentId: r.message.Agent.ID, SessionId: uid.New(), Model: &name, Rights: rights.Operator()}
		if strings.EqualFold(name, "default") {
			name = ""
		}
		if _, err := r.trees.Do(ctx, &busv1.Command{Key: r.key, Kind: &busv1.Command_Patch{Patch: patch}}); err != nil {
			return nil, err
		}
	}
	session, err := r.session(ctx)
	if model := cmp.Or(session.GetModel(), outside.GetModel()); model != "" {
		return &answer{Text: "From the next run on, the model is `" + model + "`."}, err
	}
	return &answer{Text: "The outside agent chooses its model."}, err
}

func (r *request) acpSteer(ctx context.Context, _ *storev1.AcpAgent, text string) (*answer, error) {
	running, _, err := r.db.Runs(ctx, store.RunFilter{SessionKey: r.message.SessionKey, State: record.Running}, store.Page{Size: 1})
	if err := cmp.Or(validate.Text("the message", text), err); err != nil {
		return nil, err
	}
	if len(running) == 0 {
		return answerf("Nothing is running.")
	}
	_, err = r.trees.Do(ctx, &busv1.Command{Key: r.key, Kind: &busv1.Command_Steer{Steer: &busv1.Steer{Target: running[0].GetId(), Text: text}}})
	return &answer{Text: "Steered."}, err
}

func (r *request) acpCancel(ctx context.Context, _ *storev1.AcpAgent, args string) (*answer, error) {
	if args != "" {
		return nil, refusal.New(refusal.NotFound, "no outside agent has the run %q", record.Clip(args, 64))
	}
	return r.stop(ctx, "")
}

func (r *request) acpClose(ctx context.Context, _ *storev1.AcpAgent, args string) (*answer, error) {
	if args != "" {
		return nil, refusal.New(refusal.NotFound, "no outside agent has the run %q", record.Clip(args, 64))
	}
	if err := r.patch(ctx, true, ""); err != nil || r.bound == nil {
		return &answer{Text: "Closed. The next message starts afresh."}, err
	}
	return &answer{Text: "Closed."}, r.db.Release(ctx, r.message.SessionKey)
}
