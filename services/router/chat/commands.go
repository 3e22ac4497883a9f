package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/access"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

const (
	listedRuns     = 20
	nothingRunning = "Nothing is running."
)

type answer = broodv1.RunCommandResponse

// A command needs no lane slot, unless it starts a run.
type command struct {
	name, args, help string
	needs            access.Rank
	do               func(r *request, ctx context.Context, args string) (*answer, error)
}

func commands() []*command {
	return []*command{
		{"new", "[MODEL]", "stop the work and start afresh", access.Commander, (*request).startAfresh},
		{"reset", "", "the same as /new", access.Commander, (*request).startAfresh},
		{"stop", "", "stop the work, its sub-agents and what is queued", access.Commander, (*request).stop},
		{"status", "", "show the agent, the model and what is running", access.Commander, (*request).status},
		{"compact", "[WHAT TO KEEP]", "sum the conversation up, to make room", access.Commander, (*request).compact},
		{"model", "[MODEL|default]", "show or change this session's model", access.Commander, (*request).model},
		{"subagents", "", "list the latest sub-agents", access.Commander, (*request).subagents},
		{"usage", "", "show tokens and cost", access.Commander, (*request).usage},
		{
			"approve", "ID [allow-once|allow-always|deny]", "answer a request for approval",
			access.Owner, (*request).approve,
		},
		{"acp", "spawn|status|model|steer|cancel|close", "work with an outside agent", access.Owner, (*request).acp},
		{"help", "", "list the commands", access.Guest, (*request).help},
	}
}

// parseCommand returns nil for text that is no command, such as one that starts with a path.
func parseCommand(text string) (_ *command, args string) {
	name, args := firstWord(strings.TrimSpace(text))
	for _, cmd := range commands() {
		if strings.EqualFold(strings.TrimSuffix(name, ":"), "/"+cmd.name) {
			return cmd, args
		}
	}
	return nil, ""
}

func firstWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimSpace(text[end:])
}

func (r *request) runCommand(ctx context.Context, cmd *command, args string) (*answer, error) {
	switch {
	case r.rank >= cmd.needs:
		return cmd.do(r, ctx, args)
	case cmd.needs == access.Owner:
		return nil, refusal.New(refusal.Forbidden, "only an owner (commands.ownerAllowFrom) may use /%s", cmd.name)
	default:
		return nil, refusal.New(refusal.Forbidden, "you may not use /%s here", cmd.name)
	}
}

func answerf(format string, args ...any) *answer { return &answer{Text: fmt.Sprintf(format, args...)} }

func (r *request) help(context.Context, string) (*answer, error) {
	style := &markup.Style{}
	if account := r.cfg.Account(r.message.Origin.GetChannel(), r.message.Origin.GetAccountId()); account != nil {
		style = platforms.Open(account.Connection).Style()
	}
	var lines []string
	for _, cmd := range commands() {
		if r.rank >= cmd.needs {
			usage := strings.TrimSpace(style.Command(cmd.name) + " " + cmd.args)
			lines = append(lines, fmt.Sprintf("- `%s`: %s", usage, cmd.help))
		}
	}
	return &answer{Text: strings.Join(lines, "\n")}, nil
}

// patchSession applies a patch to the request's session, which it makes if there is none.
func (r *request) patchSession(ctx context.Context, patch *busv1.Patch) error {
	patch.SessionKey = r.message.SessionKey
	patch.AgentId = r.message.Agent.ID
	patch.SessionId = uid.New()
	patch.Rights = r.message.Rights
	return r.trees.Patch(ctx, r.cfg, r.key, patch)
}

func isDefault(model string) bool { return strings.EqualFold(model, "default") }

// patchWithModel is patchSession that also chooses a model, unless name is empty.
func (r *request) patchWithModel(ctx context.Context, patch *busv1.Patch, name string) error {
	switch {
	case isDefault(name):
		patch.Model = new("")
	case name != "":
		err := validate.Key("the model", name)
		if err != nil {
			return err
		}
		chosen, err := r.cfg.Model(r.message.Agent, name)
		if err != nil {
			return refusal.New(refusal.Invalid, "%v", err)
		}
		patch.Model = new(chosen.Ref())
	}
	return r.patchSession(ctx, patch)
}

// stopSession stops all the runs of a session. The answer has a run only if there was one.
func (r *request) stopSession(ctx context.Context, commandKey string, name record.SessionName) (*busv1.Answer, error) {
	cancel := &busv1.Cancel{Target: name.Key, UserId: name.UserID}
	stopped, err := r.trees.Do(ctx, &busv1.Command{Key: commandKey, Kind: &busv1.Command_Cancel{Cancel: cancel}})
	if err != nil || stopped.GetRun() == nil || stopped.GetRepeated() {
		return stopped, err
	}
	return stopped, r.audit(ctx, broodv1.AuditAction_AUDIT_ACTION_RUN_STOPPED, stopped.GetRun().GetId())
}

// audit records an act in a chat, or on who may chat. All chats lie in the default project.
func (c *Chats) audit(ctx context.Context, action broodv1.AuditAction, subject string) error {
	return auth.Audit(ctx, c.db, &broodv1.AuditEntry{Action: action, Project: rights.DefaultProject, Subject: subject})
}

func (r *request) startAfresh(ctx context.Context, model string) (*answer, error) {
	if err := r.dropTalk(ctx); err != nil {
		return nil, err
	}
	if r.bound == nil {
		return answerf("Started afresh."), r.patchWithModel(ctx, &busv1.Patch{Fresh: true}, model)
	}
	// The parent is reset first, or the news of its stopped child would cost it a turn.
	childSession := r.message.SessionName()
	err := r.routeByConfig()
	if err != nil {
		return nil, err
	}
	err = r.patchWithModel(ctx, &busv1.Patch{Fresh: true}, model)
	if err != nil {
		return nil, err
	}
	_, err = r.stopSession(ctx, r.key+":child", childSession)
	if err != nil {
		return nil, err
	}
	return answerf("Left the sub-agent, and started afresh."), r.db.Release(ctx, childSession)
}

func (r *request) stop(ctx context.Context, _ string) (*answer, error) {
	stopped, err := r.stopSession(ctx, r.key, r.message.SessionName())
	if stopped.GetRun() == nil {
		return answerf(nothingRunning), err
	}
	return answerf("Stopped."), nil
}

func (r *request) compact(ctx context.Context, guidance string) (*answer, error) {
	r.message.Text = cmp.Or(guidance, "/compact")
	submission, err := r.submission(ctx)
	if err != nil {
		return nil, err
	}
	submission.Input = nil
	submission.Run.Label = "compact"
	submission.Spec.Runtime = storev1.Runtime_RUNTIME_COMPACT
	submission.Spec.SummaryGuidance = guidance
	run, err := r.trees.RunOf(ctx, r.submitCommand(submission))
	return &answer{Run: run}, err
}

func (r *request) currentModel(ctx context.Context) (string, error) {
	session, err := r.trees.Session(ctx, r.message.SessionName())
	if err != nil || session.GetModel() != "" {
		return session.GetModel(), err
	}
	models := modelroute.Models(r.message.Agent, r.bound.GetSpec(), nil)
	if len(models) == 0 {
		return "none", nil
	}
	return models[0], nil
}

func (r *request) model(ctx context.Context, name string) (*answer, error) {
	onlyAsks := name == "" || strings.EqualFold(name, "status") || strings.EqualFold(name, "list")
	if !onlyAsks {
		err := r.patchWithModel(ctx, &busv1.Patch{}, name)
		if err != nil {
			return nil, err
		}
	}
	model, err := r.currentModel(ctx)
	return answerf("The model is `%s`.", model), err
}

func (r *request) listLiveRuns(ctx context.Context) (string, error) {
	live := store.RunsIn(r.message.SessionName())
	live.Live = true
	return r.listRuns(ctx, live, nothingRunning)
}

func (r *request) listRuns(ctx context.Context, filter store.RunFilter, ifEmpty string) (string, error) {
	runs, nextPage, err := r.db.Runs(ctx, filter, store.Page{Size: listedRuns})
	if len(runs) == 0 {
		return ifEmpty, err
	}
	var lines []string
	for _, run := range runs {
		state := record.Word(run.GetState())
		reason := record.Word(run.GetWaitReason())
		if reason != "" {
			state += " (" + reason + ")"
		}
		name := record.Clip(cmp.Or(run.GetLabel(), run.GetTask()), 60)
		lines = append(lines, fmt.Sprintf("- `%s` %s: %s", record.ShortID(run.GetId()), state, name))
	}
	if nextPage != "" {
		lines = append(lines, "- and earlier ones")
	}
	return strings.Join(lines, "\n"), err
}

func (r *request) status(ctx context.Context, _ string) (*answer, error) {
	model, err := r.currentModel(ctx)
	if err != nil {
		return nil, err
	}
	runs, err := r.listLiveRuns(ctx)
	const format = "Agent `%s`, model `%s`, session `%s`.\n\n%s"
	return answerf(format, r.message.Agent.ID, model, r.message.SessionKey, runs), err
}

func (r *request) subagents(ctx context.Context, args string) (*answer, error) {
	if args != "" && !strings.EqualFold(args, "list") {
		return nil, refusal.New(refusal.Invalid, "/subagents only lists them; /stop stops them all")
	}
	children := store.ChildrenOf(r.message.SessionName())
	runs, err := r.listRuns(ctx, children, "This session has had no sub-agents.")
	return &answer{Text: runs}, err
}

func (r *request) usage(ctx context.Context, _ string) (*answer, error) {
	own, err := r.db.SessionUsage(ctx, time.Time{}, r.message.SessionName())
	if err != nil {
		return nil, err
	}
	text := usageLine("This session, without its sub-agents", own[0].GetUsage())
	latest, _, err := r.db.Runs(ctx, store.RunsIn(r.message.SessionName()), store.Page{Size: 1})
	if len(latest) > 0 {
		text += "\n" + usageLine("The latest run, with its sub-agents", latest[0].GetTreeUsage())
	}
	return &answer{Text: text}, err
}

func usageLine(what string, usage *broodv1.Usage) string {
	return fmt.Sprintf("%s: %d tokens, %s, model calls: %d.",
		what, record.Tokens(usage), record.FormatCost(usage), usage.GetModelCalls())
}

func (r *request) approve(ctx context.Context, args string) (*answer, error) {
	id, word := firstWord(strings.ToLower(args))
	word = cmp.Or(word, "allow-once")
	i := slices.IndexFunc(trees.Decisions, func(d broodv1.Decision) bool { return record.Word(d) == word })
	if id == "" || i < 0 {
		return nil, refusal.New(refusal.Invalid, "write /approve ID and then allow-once, allow-always or deny")
	}
	_, err := r.trees.Decide(ctx, &broodv1.DecideRequest{Id: id, Decision: trees.Decisions[i]})
	return answerf("Approval `%s`: %s.", id, word), err
}
