package agent

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/beat"
	"github.com/brood-agents/brood/internal/record"
)

// escalates reports whether a heartbeat's small model asks for the agent's own to take over.
func (s *stepMaker) escalates(text string) bool {
	spec := s.Record.GetSpec()
	return spec.GetScheduled().GetHeartbeat() && len(spec.GetModels()) > 0 && strings.Contains(text, beat.Escalate)
}

// escalationMessage stands in for the reply that asked for it. It is the one text from brood that names a model.
func (s *stepMaker) escalationMessage(text string) *broodv1.Message {
	message := record.NewMessage(record.Runtime, beat.EscalationNote(text))
	message.Model = s.Model.Ref()
	return message
}

// afterEscalation returns the run, without the small model if it is a heartbeat that has escalated.
func (s *stepMaker) afterEscalation() *storev1.RunRecord {
	isEscalation := func(m *broodv1.Message) bool {
		return s.owns(m) && m.GetRole() == record.Runtime && m.GetModel() != "" && record.Text(m) != ""
	}
	if !s.Record.GetSpec().GetScheduled().GetHeartbeat() || !slices.ContainsFunc(s.transcript, isEscalation) {
		return s.Record
	}
	rec := proto.CloneOf(s.Record)
	rec.Spec.Models = nil
	return rec
}
