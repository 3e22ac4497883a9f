package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/record"
)

const (
	maxPreviewBytes = 2000
	// maxRequestBytes bounds a question, which is stored with the run and is in every list of approvals.
	maxRequestBytes = 512 << 10
)

// askPerson puts a question to a person. request gives its fields as Lobster's envelope has them.
func (f *frame) askPerson(request func() (Value, error)) (*Outcome, error) {
	outcome, err := f.do(func(op *Operation) error {
		fields, err := request()
		if err != nil {
			return err
		}
		op.Approval = approvalOf(fields)
		return nil
	})
	if failure, denied := errors.AsType[*Failure](err); denied {
		failure.Denied = true
	}
	return outcome, err
}

func approvalOf(fields Value) *broodv1.Approval {
	request := Encode(fields)
	if len(request) > maxRequestBytes {
		request = Encode(with(with(fields, "items", nil), "subject", nil))
	}
	return &broodv1.Approval{
		Prompt:         startOf(text(fields.Get("prompt"))),
		Detail:         startOf(text(cmp.Or(fields.Get("preview"), fields.Get("subject")))),
		ResponseSchema: text(fields.Get("responseSchema")),
		Request:        request,
	}
}

// startOf cuts a long text to maxPreviewBytes, with a mark at its end that says so.
func startOf(whole string) string {
	if len(whole) <= maxPreviewBytes {
		return whole
	}
	mark := fmt.Sprintf("… [cut here; the whole has %d bytes]", len(whole))
	return record.Clip(whole, maxPreviewBytes-len(mark)) + mark
}

func approvalRequest(prompt string, items, preview Value) Value {
	return object(
		named("type", str("approval_request")),
		named("prompt", str(prompt)),
		named("items", items),
		named("preview", preview),
	)
}

func (f *frame) approve(s *step, out *result) error {
	_, err := f.within("/approval").askPerson(func() (Value, error) {
		question := s.approval
		// A command's own output may word the question.
		own := cmp.Or(out.json.Get("requiresApproval"), out.json)
		if s.run != "" && is(own.Get("prompt"), json5.String) {
			question = &approval{own.Get("prompt"), cmp.Or(own.Get("items"), list(nil)), own.Get("preview")}
		}
		prompt, err := f.fill(cmp.Or(text(question.prompt), "Approve "+s.id+"?"))
		if err != nil {
			return nil, err
		}
		preview := question.preview
		output := startOf(strings.TrimSpace(text(out.stdout)))
		if preview == nil && output != "" {
			preview = str(output)
		}
		return approvalRequest(prompt, cmp.Or(question.items, list(items(out.json))), preview), nil
	})
	return err
}

func (f *frame) input(in *inputStep, subject Value) (*result, error) {
	outcome, err := f.askPerson(func() (Value, error) {
		prompt, err := f.fill(in.prompt)
		if err != nil {
			return nil, err
		}
		return object(
			named("type", str("input_request")),
			named("prompt", str(prompt)),
			named("responseSchema", in.schema),
			named("defaults", in.defaults),
			named("subject", cmp.Or(subject, null())),
		), nil
	})
	if err != nil {
		return nil, err
	}
	return &result{subject: subject, response: outcome.result().json}, nil
}
