package core

import (
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// send starts a run in another session. That run, the peer, lies below the
// sender, so it shares the sender's budget, trace and stop.
func (c *Core) send(r *run, callID string, send *busv1.Send) (outcome.Outcome, error) {
	submit := send.GetSubmit()
	if submit.GetRun().GetSessionKey() == r.view.GetSessionKey() || submit.GetSpec().GetSenderSessionKey() == "" {
		return outcome.Outcome{}, refusal.New(refusal.Invalid, "a session cannot send to itself")
	}
	peer, err := c.start(submit, r)
	if err != nil {
		return outcome.Outcome{}, err
	}
	// The last edge of any cycle of waits is a send to a session whose writer
	// itself waits for a peer. Ending that wait breaks the cycle.
	c.stopWaitingForPeers(c.sessionInMemory(record.SessionOf(submit)).writer)

	if length := send.GetWait().AsDuration(); length > 0 {
		subject := &storev1.Wait_RunId{RunId: peer.GetId()}
		c.openWait(r, &storev1.Wait{Id: peer.GetId(), CallId: callID, Reason: forPeer, Subject: subject}, length)
		c.endTurn(r)
		c.showWaits(r, record.Waiting)
	}
	return outcome.Sent(outcome.Accepted, peer), nil
}

func (c *Core) stopWaitingForPeers(r *run) {
	for _, wait := range slices.Clone(r.rec.GetWaits()) {
		if peer := c.runs[wait.GetRunId()]; peer != nil && isOpen(wait) {
			result := outcome.Sent(outcome.Accepted, peer.view).Result(wait.GetCallId())
			c.endWait(r, wait, &storev1.Resolution{End: withdrawn, Result: result})
		}
	}
}

// answerWaitFor resolves the wait of r's parent for r's end, and reports whether there was one.
func (c *Core) answerWaitFor(r *run) bool {
	for _, wait := range r.parent.rec.GetWaits() {
		if isOpen(wait) && wait.GetRunId() == r.view.GetId() {
			result := outcome.Replied(r.view).Result(wait.GetCallId())
			c.endWait(r.parent, wait, &storev1.Resolution{End: answered, Result: result})
			return true
		}
	}
	return false
}
