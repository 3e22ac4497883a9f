package core

import (
	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// act carries out an action of r's. It returns nil if the call is not open, or stays open.
func (c *Core) act(r *run, action *busv1.Action) *broodv1.ToolResult {
	id := action.GetCallId()
	if r.openCall(id) < 0 {
		return nil
	}
	done, err := c.carryOutAction(r, action)
	switch {
	case err != nil:
		return outcome.Refused(err).Result(id)
	case isOpen(record.WaitOn(r.rec, id)):
		return nil
	default:
		return done.Result(id)
	}
}

func (c *Core) carryOutAction(r *run, action *busv1.Action) (outcome.Outcome, error) {
	switch kind := action.GetKind().(type) {
	case *busv1.Action_Spawn:
		child, err := c.start(kind.Spawn, r)
		return outcome.Spawned(child), err
	case *busv1.Action_Yield:
		return outcome.Outcome{Status: outcome.Yielded}, r.yield(kind.Yield)
	case *busv1.Action_Kill:
		ids, err := r.eachChild(kind.Kill.GetTarget(), func(child *run) error {
			c.end(child, stopped, "stopped by its parent")
			return nil
		})
		return outcome.Outcome{Status: outcome.Cancelled, RunIDs: ids}, err
	case *busv1.Action_Steer:
		ids, err := r.eachChild(kind.Steer.GetTarget(), func(child *run) error {
			_, err := c.steer(&busv1.Steer{Target: child.view.GetId(), Text: kind.Steer.GetText()})
			return err
		})
		return outcome.Outcome{Status: outcome.Accepted, RunIDs: ids}, err
	case *busv1.Action_Send:
		return c.send(r, action.GetCallId(), kind.Send)
	case *busv1.Action_Post:
		id := r.eventID(action.GetCallId())
		c.deliverAbout(r, id, storev1.Event_EVENT_TEXT, kind.Post.GetAddress(), kind.Post.GetText())
		r.rec.SharesTranscript = true // a transient run that has sent something stays in its session
		return outcome.Outcome{Status: outcome.Accepted}, nil
	case *busv1.Action_Refuse:
		return outcome.Outcome{}, &refusal.Error{Reason: kind.Refuse.GetReason(), Message: kind.Refuse.GetMessage()}
	default:
		return outcome.Outcome{}, refusal.New(refusal.Invalid, "this scheduler does not know the action")
	}
}

func (r *run) yield(wake storev1.Wake) error {
	if len(r.children) == 0 && len(r.inbox) == 0 {
		return refusal.New(refusal.Invalid, "nothing to wait for: no child is running and no result is unread")
	}
	r.rec.Wake = wake
	return nil
}

// eachChild calls do for each live child of r's session that target names, and returns their ids.
func (r *run) eachChild(target string, do func(*run) error) ([]string, error) {
	var named []*run
	for _, sibling := range r.session.runs {
		for _, child := range sibling.children {
			if !child.isAbove(r) && (target == "all" || record.IsNamed(child.view, target)) {
				named = append(named, child)
			}
		}
	}
	if len(named) == 0 {
		return nil, refusal.New(refusal.NotFound, "no live child matches %q", target)
	}
	var ids []string
	for _, child := range named {
		if record.Ended(child.view) { // it was below an earlier one
			continue
		}
		if err := do(child); err != nil {
			return nil, err
		}
		ids = append(ids, child.view.GetId())
	}
	return ids, nil
}

// isAbove reports whether other is r or lies below it.
func (r *run) isAbove(other *run) bool {
	for other != nil && other != r {
		other = other.parent
	}
	return other != nil
}
