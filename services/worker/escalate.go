package worker

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/beat"
	"github.com/brood-agents/brood/internal/record"
)

// handsOver reports whether a heartbeat's small model asks for the agent's own to take over.
func handsOver(s *setup, text string) bool {
	spec := s.Record.GetSpec()
	return spec.GetScheduled().GetHeartbeat() && len(spec.GetModels()) > 0 && strings.Contains(text, beat.Escalate)
}

// handOverMessage stands in for the reply that asked for it. It is the one text from brood that names a model.
func handOverMessage(s *setup, text string) *broodv1.Message {
	message := record.NewMessage(record.Runtime, beat.HandOver(text))
	message.Model = s.Model.Ref()
	return message
}

// afterHandOver returns the run, without the small model if it is a heartbeat that has been handed over.
func (t *turn) afterHandOver() *storev1.RunRecord {
	isHandOver := func(m *broodv1.Message) bool {
		return t.owns(m) && m.GetRole() == record.Runtime && m.GetModel() != "" && record.Text(m) != ""
	}
	if !t.rec.GetSpec().GetScheduled().GetHeartbeat() || !slices.ContainsFunc(t.transcript.messages, isHandOver) {
		return t.rec
	}
	rec := proto.CloneOf(t.rec)
	rec.Spec.Models = nil
	return rec
}
