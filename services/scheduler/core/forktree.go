package core

import (
	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// forkTree starts a tree whose runs go on from copies of other runs' transcripts. It starts whole or not at all.
func (c *Core) forkTree(top *busv1.Submit) (*broodv1.Run, error) {
	if err := c.checkStart(top, nil); err != nil {
		return nil, err
	}
	submits := c.resumable(top)
	if len(submits) <= len(top.GetBelow()) {
		return nil, refusal.New(refusal.DepthLimit, "the tree was deeper than maxSpawnDepth now allows")
	}
	for _, submit := range submits {
		wanted, source := submit.GetCopy(), c.sessionInMemory(sourceOf(submit))
		if source == nil || source.rec.GetId() != wanted.GetSessionId() ||
			source.rec.GetRewinds() != wanted.GetRewinds() {
			return nil, refusal.New(refusal.WrongState, "a transcript of the tree has just changed; try again")
		}
	}
	if err := checkRunBudget(nil, submits...); err != nil {
		return nil, err
	}
	c.resume(submits, nil)
	return top.GetRun(), nil
}

// sourceOf names the session whose transcript a run starts with. Its key is empty if there is none.
func sourceOf(submit *busv1.Submit) record.SessionName {
	return record.SessionNamed(submit.GetSpec().GetRights(), submit.GetCopy().GetSessionKey())
}
