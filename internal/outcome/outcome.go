// Package outcome words the results of the calls that the scheduler closes, as a model reads them.
package outcome

import (
	"encoding/json"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// MaxReplyBytes is how much of a run's reply the run above it is shown.
const MaxReplyBytes = 100 << 10

// Status says how a call went. For a reply from another session it is the state of that session's run.
type Status string

// The statuses of the scheduler's own.
const (
	Accepted  Status = "accepted"
	Forbidden Status = "forbidden"
	Error     Status = "error"
	Yielded   Status = "yielded"
	Cancelled Status = "cancelled"
	Timeout   Status = "timeout"
)

// An Outcome is what became of one call.
type Outcome struct {
	Status          Status   `json:"status"`
	Error           string   `json:"error,omitempty"`
	RunID           string   `json:"runId,omitempty"`
	RunIDs          []string `json:"runIds,omitempty"`
	ChildSessionKey string   `json:"childSessionKey,omitempty"`
	SessionKey      string   `json:"sessionKey,omitempty"`
	Reply           string   `json:"reply,omitempty"`
	Note            string   `json:"note,omitempty"`
}

// Result closes a call with the outcome.
func (o Outcome) Result(callID string) *broodv1.ToolResult {
	text, _ := json.Marshal(o) // strings alone cannot fail to encode
	return &broodv1.ToolResult{CallId: callID, Text: string(text), IsError: o.Error != ""}
}

// Spawned tells of a new child.
func Spawned(child *broodv1.Run) Outcome {
	return Outcome{Status: Accepted, RunID: record.ShortID(child.GetId()), ChildSessionKey: child.GetSessionKey()}
}

// Sent tells of a message to another session, whose run has not ended.
func Sent(status Status, peer *broodv1.Run) Outcome {
	return Outcome{
		Status:     status,
		RunID:      peer.GetId(),
		SessionKey: peer.GetSessionKey(),
		Note:       "the reply will arrive as a result; do not send again",
	}
}

// Replied tells how the run that a message started in another session has ended.
func Replied(peer *broodv1.Run) Outcome {
	return Outcome{
		Status:     Status(record.Word(peer.GetState())),
		RunID:      peer.GetId(),
		SessionKey: peer.GetSessionKey(),
		Reply:      record.Clip(peer.GetReply(), MaxReplyBytes),
		Error:      peer.GetError(),
	}
}

// Refused tells why nothing was done.
func Refused(err error) Outcome {
	if reason := refusal.Reason(err); reason == refusal.Invalid || reason == refusal.NotFound {
		return Outcome{Status: Error, Error: err.Error()}
	}
	return Outcome{Status: Forbidden, Error: err.Error()}
}

// Unfinished closes a call of a run that has ended.
func Unfinished(callID string, started bool) *broodv1.ToolResult {
	text := "Not run: the run ended first."
	if started {
		text = "Interrupted: the run ended while this call was under way. It may have taken effect."
	}
	return &broodv1.ToolResult{CallId: callID, Text: text, IsError: true}
}
