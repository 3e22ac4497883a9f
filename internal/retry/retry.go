// Package retry makes the runs that resume a tree. What ended well stays, and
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
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/trait"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	endedEarlyNote = "[The run for this task ended early (%s). Take it up again and finish it: %s]"
	childrenNote   = "[Sub-agents of yours that had not finished were resumed, and their results follow. " +
		"Your earlier answer lacked them, so give it again, whole. The task was: %s]"
)

// An oldTree holds what is stored of the runs below one.
type oldTree struct {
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
		const format = `run %s cannot be retried: cleanup "delete" removed its transcript`
		return nil, refusal.New(refusal.WrongState, format, name)
	}
	t, err := load(ctx, cfg, db, old)
	if err != nil {
		return nil, err
	}
	if t.retried[run.GetId()] != "" {
		return nil, refusal.New(refusal.WrongState, "run %s has been retried", name)
	}
	top, err := t.retryOf(old, run.GetId())
	if err != nil {
		return nil, err
	}
	top.Run.ParentRunId = run.GetParentRunId()
	top.Below = t.resumeBelow(old, top)
	if run.GetState() == record.OK && len(top.GetBelow()) == 0 {
		return nil, refusal.New(refusal.WrongState, "run %s is ok, and nothing below it is left to retry", name)
	}
	top.EarlierCostUsd = old.GetEarlierCostUsd() + run.GetTreeUsage().GetCostUsd()
	return top, nil
}

func load(ctx context.Context, cfg *config.Config, db *store.Store, top *storev1.RunRecord) (*oldTree, error) {
	records := []*storev1.RunRecord{top}
	var err error
	if top.GetDescendants() > 0 && !trait.Sealed(top.GetSpec()) { // which spares a map's items a search of their tree
		records, err = db.TreeRecords(ctx, top.GetRun())
	}
	if err != nil {
		return nil, err
	}
	t := &oldTree{cfg: cfg, children: map[string][]*storev1.RunRecord{}}
	var ids, sessionKeys []string
	for _, rec := range records {
		run := rec.GetRun()
		t.children[run.GetParentRunId()] = append(t.children[run.GetParentRunId()], rec)
		ids = append(ids, run.GetId())
		if run.GetState() != record.OK || rec.GetDescendants() > 0 {
			sessionKeys = append(sessionKeys, run.GetSessionKey())
		}
	}
	t.retried, err = db.Retries(ctx, ids...)
	if err != nil {
		return nil, err
	}
	t.last, err = db.LastMessages(ctx, records[0].GetSpec().GetRights(), sessionKeys)
	return t, err
}

// resumeBelow makes the retries of the runs below old, whose own retry is parent. Parents come before their children.
func (t *oldTree) resumeBelow(old *storev1.RunRecord, parent *busv1.Submit) []*busv1.Submit {
	if trait.Sealed(old.GetSpec()) {
		return nil // it knows which of its steps or items are still needed, and retries their agents itself
	}
	var submits []*busv1.Submit
	for _, child := range t.children[old.GetRun().GetId()] {
		if t.staysAsItIs(child) {
			continue
		}
		submission, err := t.retryOf(child, parent.GetRun().GetId())
		if err != nil || !FitsBelow(t.cfg, submission, parent) {
			continue // its parent keeps the result that it has
		}
		below := t.resumeBelow(child, submission)
		if child.GetRun().GetState() != record.OK || len(below) > 0 {
			submits = append(submits, submission)
			submits = append(submits, below...)
		}
	}
	return submits
}

func (t *oldTree) staysAsItIs(child *storev1.RunRecord) bool {
	run := child.GetRun()
	finished := run.GetState() == record.OK && child.GetDescendants() == 0
	stopped := run.GetEndReason() == broodv1.EndReason_END_REASON_STOPPED
	return finished || stopped || t.retried[run.GetId()] != "" || child.GetSpec().GetDeleteSession()
}

// FitsBelow holds a child's successor to what its parent may do today, and reports whether it may run at all.
func FitsBelow(cfg *config.Config, child, parent *busv1.Submit) bool {
	spec := child.GetSpec()
	spec.Rights = rights.Narrow(parent.GetSpec().GetRights(), spec.GetRights())
	spawner := cfg.Agent(parent.GetRun().GetAgentId())
	agent := cfg.Agent(child.GetRun().GetAgentId())
	switch {
	case spec.GetAcp() != nil:
		return submit.CheckACP(cfg, agent, child.GetRun(), spec) == nil
	case agent == spawner:
		return true
	case spec.GetSenderSessionKey() != "" && cfg.AgentToAgent.Allows(spawner.ID, agent.ID):
		return true
	default:
		return slices.Contains(submit.SpawnTargets(cfg, spawner), agent)
	}
}

// Successor makes a run that is asked to be what an old one was, below the run with the id after.
// It has no more rights than that had, or than today's config gives.
func Successor(cfg *config.Config, old *storev1.RunRecord, after string) (*busv1.Submit, error) {
	run := old.GetRun()
	agent, err := validate.Agent(cfg, run.GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	submission := &busv1.Submit{
		Run: &broodv1.Run{
			Id: uid.After(max(after, run.GetId())), ParentRunId: after,
			SessionKey: run.GetSessionKey(), AgentId: agent.ID, Depth: run.GetDepth(), Lane: run.GetLane(),
			Label: run.GetLabel(), Task: run.GetTask(), Budget: run.GetBudget(), HasOwnCopy: run.GetHasOwnCopy(),
			Metadata: run.GetMetadata(),
		},
		Spec: proto.CloneOf(old.GetSpec()),
	}
	today := &storev1.Rights{Sandboxed: policy.Sandboxed(agent, run.GetSessionKey())}
	submission.Spec.Rights = rights.Narrow(old.GetSpec().GetRights(), today)
	return submission, nil
}

// retryOf makes the run that goes on from old's last step, below the run with the id after.
func (t *oldTree) retryOf(old *storev1.RunRecord, after string) (*busv1.Submit, error) {
	submission, err := Successor(t.cfg, old, after)
	if err != nil {
		return nil, err
	}
	run := old.GetRun()
	submission.Run.RetryOf = run.GetId()
	submission.Run.Files = run.GetFiles()
	submission.Run.FilesCut = run.GetFilesCut()
	submission.Input = old.GetUnread()
	if plan := submission.GetSpec().GetMap(); plan != nil {
		plan.Only = nil
	}
	if trait.Sealed(old.GetSpec()) {
		return submission, nil // it calls no model, so it needs no note and reserves nothing
	}
	if note := t.noteFor(old); note != "" {
		submission.Input = append(submission.Input, record.NewMessage(record.Runtime, note))
	}
	err = submit.ExpectFirstCall(t.cfg, t.cfg.Agent(run.GetAgentId()), submission)
	submission.Prompt = cmp.Or(old.GetPrompt(), submission.GetPrompt())
	return submission, err
}

// noteFor tells the model why it is called again. Usually the transcript ends where the run stopped, and needs none.
func (t *oldTree) noteFor(old *storev1.RunRecord) string {
	run := old.GetRun()
	last := t.last[run.GetSessionKey()]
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
