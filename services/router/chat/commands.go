package chat

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const listedRuns = 20

type answer = broodv1.RunCommandResponse

// A command needs no lane slot, unless it starts a run.
type command struct {
	name, args, help string
	needs            rank
	do               func(r *request, ctx context.Context, args string) (*answer, error)
}

func commands() []*command {
	return []*command{
		{"new", "[MODEL]", "stop the work and start afresh", commander, (*request).fresh},
		{"reset", "", "the same as /new", commander, (*request).fresh},
		{"stop", "", "stop the work, its sub-agents and what is queued", commander, (*request).stop},
		{"status", "", "show the agent, the model and what is running", commander, (*request).status},
		{"compact", "[WHAT TO KEEP]", "sum the conversation up, to make room", commander, (*request).compact},
		{"model", "[MODEL|default]", "show or change this session's model", commander, (*request).model},
		{"subagents", "", "list the latest sub-agents", commander, (*request).subagents},
		{"usage", "", "show tokens and cost", commander, (*request).usage},
		{"approve", "ID [allow-once|allow-always|deny]", "answer a request for approval", owner, (*request).approve},
		{"acp", "spawn|status|model|steer|cancel|close", "work with an outside agent", owner, (*request).acp},
		{"help", "", "list the commands", guest, (*request).help},
	}
}

// parse returns nil for text that is no command, such as one that starts with a path.
func parse(text string) (_ *command, args string) {
	name, args := firstWord(strings.TrimSpace(text))
	for _, cmd := range commands() {
		if strings.EqualFold(strings.TrimSuffix(name, ":"), "/"+cmd.name) {
			return cmd, args
		}
	}
	return nil, ""
}

func (r *request) obey(ctx context.Context, cmd *command, args string) (*answer, error) {
	switch {
	case r.rank >= cmd.needs:
		return cmd.do(r, ctx, args)
	case cmd.needs == owner:
		return nil, refusal.New(refusal.Forbidden, "only an owner (commands.ownerAllowFrom) may use /%s", cmd.name)
	default:
		return nil, refusal.New(refusal.Forbidden, "you may not use /%s here", cmd.name)
	}
}

func answerf(format string, args ...any) (*answer, error) {
	return &answer{Text: fmt.Sprintf(format, args...)}, nil
}

func (r *request) help(context.Context, string) (*answer, error) {
	var lines []string
	for _, cmd := range commands() {
		if r.rank >= cmd.needs {
			lines = append(lines, fmt.Sprintf("- `%s`: %s", strings.TrimSpace("/"+cmd.name+" "+cmd.args), cmd.help))
		}
	}
	return answerf("%s", strings.Join(lines, "\n"))
}

// patch changes the session, and with a name its model.
func (r *request) patch(ctx context.Context, fresh bool, model string) error {
	patch := &busv1.Patch{SessionKey: r.message.SessionKey, AgentId: r.message.Agent.ID, SessionId: uid.New(), Fresh: fresh, Rights: rights.Operator()}
	if strings.EqualFold(model, "default") {
		patch.Model = new("")
	} else if model != "" {
		chosen, err := r.cfg.Model(r.message.Agent, model)
		if err := cmp.Or(validate.Key("the model", model), err); err != nil {
			return refusal.New(refusal.Invalid, "%v", err)
		}
		patch.Model = new(chosen.Ref())
	}
	_, err := r.trees.Do(ctx, &busv1.Command{Key: r.key, Kind: &busv1.Command_Patch{Patch: patch}})
	return err
}

func (r *request) cancel(ctx context.Context, key string) (*busv1.Answer, error) {
	return r.trees.Do(ctx, &busv1.Command{Key: key, Kind: &busv1.Command_Cancel{Cancel: &busv1.Cancel{Target: r.message.SessionKey}}})
}

func (r *request) fresh(ctx context.Context, model string) (*answer, error) {
	if child := *r; r.bound != nil {
		// The parent first, or the news of its stopped child would cost it a turn.
		if err := r.route(); err != nil {
			return nil, err
		}
		if err := r.patch(ctx, true, model); err != nil {
			return nil, err
		}
		if _, err := child.cancel(ctx, r.key+":child"); err != nil {
			return nil, err
		}
		return &answer{Text: "Left the sub-agent, and started afresh."}, r.db.Release(ctx, child.message.SessionKey)
	}
	return &answer{Text: "Started afresh."}, r.patch(ctx, true, model)
}

func (r *request) stop(ctx context.Context, _ string) (*answer, error) {
	stopped, err := r.cancel(ctx, r.key)
	if stopped.GetRun() == nil {
		return &answer{Text: "Nothing is running."}, err
	}
	return answerf("Stopped.")
}

func (r *request) compact(ctx context.Context, guidance string) (*answer, error) {
	r.message.Text = cmp.Or(guidance, "/compact")
	submit, err := r.plan(ctx)
	if err != nil {
		return nil, err
	}
	submit.Input, submit.Spec.Runtime, submit.Run.Label = nil, storev1.Runtime_RUNTIME_COMPACT, "compact"
	submit.Spec.SummaryGuidance = guidance
	run, err := r.trees.RunOf(ctx, &busv1.Command{Key: r.key, Kind: &busv1.Command_Submit{Submit: submit}})
	return &answer{Run: run}, err
}

func (r *request) currentModel(ctx context.Context) (string, error) {
	session, err := r.session(ctx)
	if models := modelroute.Models(r.message.Agent, r.bound.GetSpec(), nil); session.GetModel() == "" && len(models) > 0 {
		return models[0], err
	}
	return cmp.Or(session.GetModel(), "none"), err
}

func (r *request) model(ctx context.Context, name string) (*answer, error) {
	if name != "" && !strings.EqualFold(name, "status") && !strings.EqualFold(name, "list") {
		if err := r.patch(ctx, false, name); err != nil {
			return nil, err
		}
	}
	model, err := r.currentModel(ctx)
	return &answer{Text: "The model is `" + model + "`."}, err
}

func (r *request) listRuns(ctx context.Context, filter store.RunFilter, none string) (string, error) {
	runs, more, err := r.db.Runs(ctx, filter, store.Page{Size: listedRuns})
	var lines []string
	for _, run := range runs {
		state := record.Word(run.GetState())
		if reason := run.GetWaitReason(); reason != 0 {
			state += " (" + record.Word(reason) + ")"
		}
		lines = append(lines, fmt.Sprintf("- `%s` %s: %s", record.ShortID(run.GetId()), state, record.Clip(cmp.Or(run.GetLabel(), run.GetTask()), 60)))
	}
	if more != "" {
		lines = append(lines, "- and earlier ones")
	}
	return cmp.Or(strings.Join(lines, "\n"), none), err
}

func (r *request) status(ctx context.Context, _ string) (*answer, error) {
	model, modelErr := r.currentModel(ctx)
	runs, err := r.listRuns(ctx, store.RunFilter{SessionKey: r.message.SessionKey, Live: true}, "Nothing is running.")
	text := fmt.Sprintf("Agent `%s`, model `%s`, session `%s`.\n\n%s", r.message.Agent.ID, model, r.message.SessionKey, runs)
	return &answer{Text: text}, cmp.Or(modelErr, err)
}

func (r *request) subagents(ctx context.Context, args string) (*answer, error) {
	if args != "" && !strings.EqualFold(args, "list") {
		return nil, refusal.New(refusal.Invalid, "/subagents only lists them; /stop stops them all")
	}
	runs, err := r.listRuns(ctx, store.RunFilter{ChildrenOf: r.message.SessionKey}, "This session has had no sub-agents.")
	return &answer{Text: runs}, err
}

func (r *request) usage(ctx context.Context, _ string) (*answer, error) {
	own, err := r.db.SessionUsage(ctx, time.Time{}, r.message.SessionKey)
	if err != nil {
		return nil, err
	}
	latest, _, err := r.db.Runs(ctx, store.RunFilter{SessionKey: r.message.SessionKey}, store.Page{Size: 1})
	line := func(what string, u *broodv1.Usage) string {
		return fmt.Sprintf("%s: %d tokens, %s, model calls: %d.",
			what, record.Tokens(u), record.FormatCost(u), u.GetModelCalls())
	}
	text := line("This session, without its sub-agents", own[0].GetUsage())
	for _, run := range latest {
		text += "\n" + line("The latest run, with its sub-agents", run.GetTreeUsage())
	}
	return &answer{Text: text}, err
}

func (r *request) approve(ctx context.Context, args string) (*answer, error) {
	id, word, _ := strings.Cut(strings.Join(strings.Fields(strings.ToLower(args)), " "), " ")
	for decision := broodv1.Decision_DECISION_ALLOW_ONCE; id != "" && decision <= broodv1.Decision_DECISION_DENY; decision++ {
		if record.Word(decision) == cmp.Or(word, "allow-once") {
			_, err := r.trees.Decide(ctx, &broodv1.DecideRequest{Id: id, Decision: decision})
			return &answer{Text: fmt.Sprintf("Approval `%s`: %s.", id, record.Word(decision))}, err
		}
	}
	return nil, refusal.New(refusal.Invalid, "write /approve ID and then allow-once, allow-always or deny")
}
