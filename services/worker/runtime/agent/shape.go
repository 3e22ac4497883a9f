package agent

import (
	"cmp"
	"fmt"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/tools"
)

// This file holds a run's replies to what its caller asked for: a format, a call of a tool, and a length.

// format returns the run's output schema as providers take it, or nil. The rest of a
// reply that was cut off is no whole value, so it is not held to one.
func (s *stepMaker) format(cut cutReply) *model.Format {
	source := s.Record.GetSpec().GetOutputSchema()
	if source == "" || cut.text != "" {
		return nil
	}
	format, cached := s.formats.Get(source)
	if !cached {
		format = model.NewFormat(source)
		s.formats.Add(source, format)
	}
	return format
}

func (s *stepMaker) takesNoTools() bool {
	return s.Record.GetSpec().GetToolChoice().GetMode() == storev1.ToolMode_TOOL_MODE_NONE
}

// toolDemand returns the call that the run's caller demands, or nil if there is none or it has been made.
func (s *stepMaker) toolDemand() *model.ToolDemand {
	choice := s.Record.GetSpec().GetToolChoice()
	if choice.GetMode() != storev1.ToolMode_TOOL_MODE_REQUIRED {
		return nil
	}
	demand := &model.ToolDemand{Name: choice.GetName()}
	for _, m := range slices.Backward(s.transcript) {
		isOwn := s.owns(m) || m.GetRunId() == record.Predecessor(s.Record.GetRun())
		if isOwn && m.GetModel() != "" && meets(record.Calls(m), demand) {
			return nil
		}
	}
	return demand
}

func meets(calls []*broodv1.ToolCall, demand *model.ToolDemand) bool {
	return slices.ContainsFunc(calls, func(call *broodv1.ToolCall) bool {
		return demand.Name == "" || call.GetName() == demand.Name
	})
}

// checkDemand fails if no reply could meet the demand.
func (s *stepMaker) checkDemand(demand *model.ToolDemand) error {
	isWanted := func(tool *tools.Tool) bool { return demand.Name == "" || tool.Name == demand.Name }
	if demand == nil || slices.ContainsFunc(s.offered, isWanted) {
		return nil
	}
	return fmt.Errorf("the message demands a call of %s, and the run is offered none", wantedTool(demand))
}

func wantedTool(demand *model.ToolDemand) string {
	if demand.Name == "" {
		return "a tool"
	}
	return "the tool " + demand.Name
}

// refuseReply follows a reply that lacks the demanded call, from a provider that does not enforce it.
func refuseReply(step *busv1.Step, demand *model.ToolDemand) {
	for _, call := range record.Calls(step.GetMessage()) {
		call.Fault = "not run: " + wantedTool(demand) + " must be called first"
	}
	runtime.Repair(step, demand.Words(), "the model has not called "+wantedTool(demand))
}

// withAskedCap returns the run's model with the cap on output that its caller asked for, if any.
func (s *stepMaker) withAskedCap() *config.Model {
	asked := int(s.Record.GetSpec().GetMaxOutputTokens())
	if asked == 0 {
		return s.Model
	}
	capped := *s.Model
	capped.MaxTokens = min(asked, cmp.Or(capped.OutputLimit, capped.MaxTokens))
	return &capped
}

// capName is the setting behind the cap on output.
func (s *stepMaker) capName() string {
	if s.isAtAskedCap() {
		return "the request's max_output_tokens"
	}
	return "params.maxTokens"
}

func (s *stepMaker) isAtAskedCap() bool {
	return int(s.Record.GetSpec().GetMaxOutputTokens()) == s.Model.MaxTokens
}
