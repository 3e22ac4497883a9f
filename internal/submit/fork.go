package submit

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// forkedFrom lets a fork keep its parent's prompt. It is nil where the provider's cache of that would be of no
// use, where the prompt would mislead the fork, and where the fork is to be trusted with less than its parent.
func (s *spawn) forkedFrom(own *storev1.Spec) *storev1.ForkedFrom {
	run, above := s.parent.Record.GetRun(), s.parent.Record.GetSpec()
	if !s.fork || s.parent.Caller != nil || s.parent.Model == "" {
		return nil
	}
	model, err := s.cfg.Model(s.agent, cmp.Or(own.GetModels()...))
	isShaped := above.GetOutputSchema() != "" || own.GetOutputSchema() != ""
	isConfined := own.GetRights().GetSandboxed() && !s.parent.effectiveRights(s.agent).GetSandboxed()
	if err != nil || model.Ref() != s.parent.Model || isShaped || isConfined {
		return nil
	}
	if from := above.GetForkedFrom(); from != nil {
		return from
	}
	spec := proto.CloneOf(above)
	if spec.GetReplyTo().GetChat() == nil { // a prompt says nothing of a webhook
		spec.ReplyTo = nil
	}
	return &storev1.ForkedFrom{
		Spec: spec, SessionKey: run.GetSessionKey(), Depth: run.GetDepth(), HasOwnCopy: run.GetHasOwnCopy(),
	}
}
