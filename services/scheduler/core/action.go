package core

import (
	"encoding/json"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

type status string

const (
	statusAccepted  status = "accepted"
	statusForbidden status = "forbidden"
	statusError     status = "error"
	statusYielded   status = "yielded"
	statusCancelled status = "cancelled"
	statusTimeout   status = "timeout"
)

// An outcome is an action's result, as the model reads it.
type outcome struct {
	Status          status   `json:"status"`
	Error           string   `json:"error,omitempty"`
	RunID           string   `json:"runId,omitempty"`
	RunIDs          []string `json:"runIds,omitempty"`
	ChildSessionKey string   `json:"childSessionKey,omitempty"`
	SessionKey      string   `json:"sessionKey,omitempty"`
	Reply           string   `json:"reply,omitempty"`
	Note            string   `json:"note,omitempty"`
}

func (o outcome) result(callID string) *broodv1.ToolResult {
	text, _ := json.Marshal(o) // strings alone cannot fail to encode
	return &broodv1.ToolResult{CallId: callID, Text: string(text), IsError: o.Error != ""}
}

// act carries out an action of r's. It returns nil if the call is not open, or stays open.
func (c *Core) act(r *run, action *busv1.Action) *broodv1.ToolResult {
	id := action.GetCallId()
	if !slices.Contains(r.rec.GetOpenCalls(), id) {
		return nil
	}
	var out outcome
	var err error
	switch kind := action.GetKind().(type) {
	case *busv1.Action_Spawn:
		var child *broodv1.Run
		child, err = c.start(kind.Spawn, r)
		out = outcome{Status: statusAccepted, RunID: record.ShortID(child.GetId()), ChildSessionKey: child.GetSessionKey()}
	case *busv1.Action_Yield:
		out, err = r.yield(kind.Yield)
	case *busv1.Action_Kill:
		out, err = r.forChildren(kind.Kill.GetTarget(), statusCancelled, func(child *run) error {
			c.end(child, stopped, "stopped by its parent")
			return nil
		})
	case *busv1.Action_Steer:
		out, err = r.forChildren(kind.Steer.GetTarget(), statusAccepted, func(child *run) error {
			_, err := c.steer(&busv1.Steer{Target: child.view.GetId(), Text: kind.Steer.GetText()})
			return err
		})
	case *busv1.Action_Send:
		if out, err = c.send(r, id, kind.Send); r.view.GetWaitReason() == forPeer {
			return nil
		}
	case *busv1.Action_Refuse:
		err = &refusal.Error{Reason: kind.Refuse.GetReason(), Message: kind.Refuse.GetMessage()}
	case *busv1.Action_Post:
		c.post(r.eventID(id), kind.Post, r.view)
		r.rec.Entangled = true // a heartbeat that has sent something stays in its session
		out.Status = statusAccepted
	default:
		err = refusal.New(refusal.Invalid, "this scheduler does not know the action")
	}
	if err != nil {
		out = outcome{Status: statusForbidden, Error: err.Error()}
		if reason := refusal.Reason(err); reason == refusal.Invalid || reason == refusal.NotFound {
			out.Status = statusError
		}
	}
	return out.result(id)
}

func (r *run) yield(wake busv1.Wake) (outcome, error) {
	if len(r.children) == 0 && len(r.inbox) == 0 {
		return outcome{}, refusal.New(refusal.Invalid, "nothing to wait for: no child is running and no result is unread")
	}
	r.rec.Wake = wake
	return outcome{Status: statusYielded}, nil
}

// forChildren calls do for each live child of r's session that target names.
func (r *run) forChildren(target string, done status, do func(*run) error) (outcome, error) {
	var named []*run
	for _, sibling := range r.session.runs {
		for _, child := range sibling.children {
			view := child.view
			if !child.isAbove(r) && (target == "all" || target == view.GetSessionKey() || target == view.GetId() ||
				target == record.ShortID(view.GetId()) || strings.EqualFold(target, view.GetLabel())) {
				named = append(named, child)
			}
		}
	}
	if len(named) == 0 || target == "" {
		return outcome{}, refusal.New(refusal.NotFound, "no live child matches %q", target)
	}
	out := outcome{Status: done}
	for _, child := range named {
		if record.Ended(child.view) { // it was below an earlier one
			continue
		}
		if err := do(child); err != nil {
			return outcome{}, err
		}
		out.RunIDs = append(out.RunIDs, child.view.GetId())
	}
	return out, nil
}

// isAbove reports whether other is r or lies below it.
func (r *run) isAbove(other *run) bool {
	for other != nil && other != r {
		other = other.parent
	}
	return other != nil
}
