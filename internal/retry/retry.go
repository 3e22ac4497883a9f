// Package retry plans the runs that resume a tree. What ended well stays, and
// what did not goes on from its last step, so that nothing is paid for twice.
package retry

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	endedEarlyNote = "[The run for this task ended early (%s). Take it up again and finish it: %s]"
	childrenNote   = "[Sub-agents of yours that had not finished were resumed, and their results follow. " +
		"Your earlier answer lacked them, so give it again, whole. The task was: %s]"
)

// A planner holds what is stored of the runs below one.
type planner struct {
	cfg      *config.Config
	children map[string][]*storev1.RunRecord // by parent id, oldest first
	retried  map[string]string               // the ids of retries, by the runs that they retry
	last     map[string]*broodv1.Message     // by session key
}

// Resume returns the command that retries a run, with the retries of those below it.
// The new run names the old one's parent. Errors other than the store's are refusals.
func Resume(ctx context.Context, cfg *config.Config, db *store.Store, old *storev1.RunRecord) (*busv1.Submit, error) {
	run := old.GetRun()
	name := record.ShortID(run.GetId())
	if !record.Ended(run) {
		return nil, refusal.New(refusal.WrongState, "run %s is %s; only one that has ended can be retried",
			name, record.Word(run.GetState()))
	}
	if old.GetSpec().GetDeleteSession() {
		return nil, refusal.New(refusal.WrongState, `run %s cannot be retried: cleanup "delete" removed its transcript`, name)
	}
	p, err := load(ctx, cfg, db, run)
	if err != nil {
		return nil, err
	}
	if p.retried[run.GetId()] != "" {
		return nil, refusal.New(refusal.WrongState, "run %s has been retried", name)
	}
	top, err := p.successor(old, run.GetId())
	if err != nil {
		return nil, err
	}
	top.Run.ParentRunId = run.GetParentRunId()
	top.Below = p.resumeBelow(old, top)
	if run.GetState() == record.OK && len(top.GetBelow()) == 0 {
		return nil, refusal.New(refusal.WrongState, "run %s is ok, and nothing below it is left to retry", name)
	}
	top.EarlierCostUsd = old.GetEarlierCostUsd() + run.GetTreeUsage().GetCostUsd()
	return top, nil
}

func load(ctx context.Context, cfg *config.Config, db *store.Store, top *broodv1.Run) (*planner, error) {
	records, _, err := db.ChangedRuns(ctx, top, 0)
	if err != nil {
		return nil, err
	}
	p := &planner{cfg: cfg, children: map[string][]*storev1.RunRecord{}}
	var ids, sessionKeys []string
	for _, rec := range records {
		run := rec.GetRun()
		p.children[run.GetParentRunId()] = append(p.children[run.GetParentRunId()], rec)
		ids = append(ids, run.GetId())
		if run.GetState() != record.OK || rec.GetDescendants() > 0 {
			sessionKeys = append(sessionKeys, run.GetSessionKey())
		}
	}
	p.retried, err = db.Retries(ctx, ids...)
	if err != nil {
		return nil, err
	}
	p.last, err = db.LastMessages(ctx, sessionKeys)
	return p, err
}

// resumeBelow plans the retries of the runs below old, whose own retry is parent. Parents come before their children.
func (p *planner) resumeBelow(old *storev1.RunRecord, parent *busv1.Submit) []*busv1.Submit {
	if old.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_WORKFLOW {
		return nil // it knows which of its steps are still needed, and retries their agents itself
	}
	var submits []*busv1.Submit
	for _, child := range p.children[old.GetRun().GetId()] {
		if p.staysAsItIs(child) {
			continue
		}
		submission, err := p.successor(child, parent.GetRun().GetId())
		if err != nil || !p.fitsBelow(submission, parent) {
			continue // its parent keeps the result that it has
		}
		below := p.resumeBelow(child, submission)
		if child.GetRun().GetState() != record.OK || len(below) > 0 {
			submits = append(append(submits, submission), below...)
		}
	}
	return submits
}

func (p *planner) staysAsItIs(child *storev1.RunRecord) bool {
	run := child.GetRun()
	finished := run.GetState() == record.OK && child.GetDescendants() == 0
	stopped := run.GetEndReason() == broodv1.EndReason_END_REASON_STOPPED
	return finished || stopped || p.retried[run.GetId()] != "" || child.GetSpec().GetDeleteSession()
}

// fitsBelow holds a child's retry to what its parent may do today, and reports whether it may run at all.
func (p *planner) fitsBelow(child, parent *busv1.Submit) bool {
	spec, above := child.GetSpec(), parent.GetSpec()
	spec.Rights.Sandboxed = spec.GetRights().GetSandboxed() || above.GetRights().GetSandboxed()
	spawner := p.cfg.Agent(parent.GetRun().GetAgentId())
	agent := p.cfg.Agent(child.GetRun().GetAgentId())
	switch {
	case spec.GetAcp() != nil:
		return submit.CheckACP(p.cfg, agent, child.GetRun(), spec) == nil
	case agent == spawner:
		return true
	case spec.GetSenderSessionKey() != "" && p.cfg.AgentToAgent.Allows(spawner.ID, agent.ID):
		return true
	default:
		return slices.Contains(submit.SpawnTargets(p.cfg, spawner), agent)
	}
}

// successor plans the run that goes on from old's last step, below the run with the id after.
func (p *planner) successor(old *storev1.RunRecord, after string) (*busv1.Submit, error) {
	run := old.GetRun()
	agent, err := validate.Agent(p.cfg, run.GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	submission := &busv1.Submit{
		Run: &broodv1.Run{
			Id: uid.After(max(after, run.GetId())), ParentRunId: after, RetryOf: run.GetId(),
			SessionKey: run.GetSessionKey(), AgentId: agent.ID, Depth: run.GetDepth(), Lane: run.GetLane(),
			Label: run.GetLabel(), Task: run.GetTask(), Budget: run.GetBudget(),
		},
		Spec:  proto.CloneOf(old.GetSpec()),
		Input: old.GetUnread(),
	}
	submission.Spec.Rights.Sandboxed = submission.GetSpec().GetRights().GetSandboxed() || policy.Sandboxed(agent, run.GetSessionKey())
	if old.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_WORKFLOW {
		return submission, nil // it calls no model, so it needs no note and reserves nothing
	}
	if note := p.noteFor(old); note != "" {
		submission.Input = append(submission.Input, record.NewMessage(record.Runtime, note))
	}
	err = submit.ExpectFirstCall(p.cfg, agent, submission)
	submission.Prompt = cmp.Or(old.GetPrompt(), submission.GetPrompt())
	return submission, err
}

// noteFor tells the model why it is called again. Usually the transcript ends where the run stopped, and needs none.
func (p *planner) noteFor(old *storev1.RunRecord) string {
	run := old.GetRun()
	last := p.last[run.GetSessionKey()]
	endsWithIt := last.GetRunId() == run.GetId() || last.GetRunId() == run.GetRetryOf()
	switch {
	case run.GetState() == record.OK:
		return fmt.Sprintf(childrenNote, run.GetTask())
	case old.GetAttempt() == 0, endsWithIt && last.GetRole() != record.Assistant:
		return ""
	default:
		return fmt.Sprintf(endedEarlyNote, run.GetError(), run.GetTask())
	}
}
