package core

import (
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// retry starts a run in place of one that has ended, and with it the retries of
// the runs below. All that is one commit, in which each parent loses the unread
// results of the children that are retried, so it hears of each of them once.
func (c *Core) retry(top *busv1.Submit, parent *run) (*broodv1.Run, error) {
	if c.wasRetried(top) {
		return nil, refusal.New(refusal.WrongState, "run %s has been retried",
			record.ShortID(top.GetRun().GetRetryOf()))
	}
	if err := c.checkStart(top, parent); err != nil {
		return nil, err
	}
	submits := c.resumable(top)
	if err := checkRunBudget(parent, submits...); err != nil {
		return nil, err
	}
	retried := map[string]bool{}
	for _, submit := range submits {
		retried[submit.GetRun().GetRetryOf()] = true
	}
	superseded := func(m *broodv1.Message) bool {
		return len(m.GetParts()) > 0 && retried[m.GetParts()[0].GetChildResult().GetRun().GetId()]
	}
	if parent != nil {
		c.dropUnread(parent, superseded)
	}

	for _, submit := range submits {
		submit.Input = slices.DeleteFunc(submit.Input, superseded)
		c.addReceipt(Receipt{Key: record.RetryKey(submit.GetRun().GetRetryOf()), RunID: submit.GetRun().GetId()})
	}
	c.resume(submits, parent)
	return top.GetRun(), nil
}

// resume makes runs that go on from others, the first below parent. Those that get children wait for them all.
func (c *Core) resume(submits []*busv1.Submit, parent *run) {
	runs := make([]*run, len(submits))
	for i, submit := range submits {
		if i > 0 {
			parent = c.liveRun(submit.GetRun().GetParentRunId())
		}
		runs[i] = c.create(submit, parent)
	}
	for i, r := range runs {
		if len(r.children) > 0 && !submits[i].GetGoesFirst() {
			r.rec.Wake = storev1.Wake_WAKE_ALL
		}
		if r.yields() {
			r.rec.SharesTranscript = true
			c.setState(r, record.Waiting, forChildren, 0)
		} else {
			c.ready(r)
		}
		c.publish(storev1.Event_EVENT_SUBAGENT_SPAWNED, r)
	}
}

func (c *Core) wasRetried(submit *busv1.Submit) bool {
	_, used := c.batch.receipts[record.RetryKey(submit.GetRun().GetRetryOf())]
	return used
}

// resumable returns top, and those of the runs below it that can start now.
// They were all admitted once, so only the depth that is allowed today bounds them.
func (c *Core) resumable(top *busv1.Submit) []*busv1.Submit {
	submits := []*busv1.Submit{top}
	included := map[string]*broodv1.Run{top.GetRun().GetId(): top.GetRun()}
	for _, submit := range top.GetBelow() {
		view := submit.GetRun()
		parent := included[view.GetParentRunId()]
		if parent == nil || c.wasRetried(submit) || c.checkStart(submit, nil) != nil {
			continue
		}
		isPeer := submit.GetSpec().GetSenderSessionKey() != ""
		if isPeer || int(parent.GetDepth()) < c.limits.Agents[parent.GetAgentId()].MaxDepth {
			submits = append(submits, submit)
			included[view.GetId()] = view
		}
	}
	return submits
}
