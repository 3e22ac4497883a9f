package model

import (
	"fmt"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// What stands in where a provider would refuse a gap.
const (
	noPrompt = "Continue."
	noResult = "The call has no result."
	noOutput = "(no output)"
	noImage  = "[An image was left out: this model takes only text.]"
	// noReply is the assistant's word between tool results and a user's message.
	noReply = "(Results received.)"
	// noteTaken follows a quotation, so that it shares no turn with a person's own words and cannot pass for them.
	noteTaken = "(Noted.)"
)

// The roles, as every protocol spells them.
const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
)

// A turn is what one side says before the other speaks.
type turn struct {
	assistant bool
	// results, in a user's turn, answer the calls of the turn before, in their order.
	results []*broodv1.ToolResult
	parts   []*broodv1.Part
}

// turns puts a transcript in the shape that the strictest provider demands.
// Turns alternate, the first and the last are the user's, none is empty, and
// every call is answered at once. Only the model's own reasoning is kept.
func turns(req *Request) []turn {
	all := alternatingTurns(req)
	switch {
	case req.Model.NoTools:
		return withToolsAsText(all)
	case isClaudeOrOpenAI(req.Model.ID):
		return all // they are trained on a user's message straight after results, so nothing need be made up
	}
	return withReplyAfterResults(all)
}

// withReplyAfterResults keeps a user's message from following tool results directly. The templates of
// Mistral's and Gemma's kind leave tool traffic aside, and refuse a history in which the user then speaks twice.
func withReplyAfterResults(all []turn) []turn {
	shaped := make([]turn, 0, len(all))
	for _, t := range all {
		if len(t.results) > 0 && len(t.parts) > 0 {
			reply := turn{assistant: true, parts: []*broodv1.Part{record.TextPart(noReply)}}
			shaped = append(shaped, turn{results: t.results}, reply)
			t.results = nil
		}
		shaped = append(shaped, t)
	}
	return shaped
}

// withToolsAsText tells a model that takes no tools of the calls that another model made.
func withToolsAsText(all []turn) []turn {
	for i, t := range all {
		var parts []*broodv1.Part
		for _, result := range t.results {
			parts = append(parts, record.TextPart("[Result of call "+result.GetCallId()+"]\n"+resultText(result)))
		}
		for _, part := range t.parts {
			if call := part.GetToolCall(); call != nil {
				told := fmt.Sprintf("[Call %s: %s %s]", call.GetId(), call.GetName(), call.GetArguments())
				part = record.TextPart(told)
			}
			parts = append(parts, part)
		}
		all[i] = turn{assistant: t.assistant, parts: parts}
	}
	return all
}

func alternatingTurns(req *Request) []turn {
	ref := req.Model.Ref()
	all := make([]turn, 1, len(req.Messages)+2)
	var open map[string]int // an unanswered call's place in the last turn's results
	for _, message := range req.Messages {
		if message.GetRole() != record.Assistant {
			all[len(all)-1].hear(message, open, req.Model.Images)
			if message.GetNote().GetKind() == record.NoteSentToChat {
				all = append(all, turn{assistant: true, parts: []*broodv1.Part{record.TextPart(noteTaken)}}, turn{})
				clear(open)
			}
			continue
		}
		parts := spoken(message, message.GetModel() == ref && !req.withoutReasoning)
		if parts == nil {
			continue
		}
		if n := len(all); n > 1 && all[n-1].empty() {
			all[n-2].parts = append(all[n-2].parts, parts...)
		} else {
			all = append(all, turn{assistant: true, parts: parts}, turn{})
		}
		clear(open)
		next := &all[len(all)-1]
		for i, call := range record.Calls(message) {
			if open == nil {
				open = map[string]int{}
			}
			open[call.GetId()] = i
			missing := &broodv1.ToolResult{CallId: call.GetId(), Text: noResult, IsError: true}
			next.results = append(next.results, missing)
		}
	}
	for _, end := range []*turn{&all[0], &all[len(all)-1]} {
		if end.empty() {
			end.parts = append(end.parts, record.TextPart(noPrompt))
		}
	}
	return all
}

func (t *turn) role() string {
	if t.assistant {
		return roleAssistant
	}
	return roleUser
}

func (t *turn) empty() bool { return len(t.parts) == 0 && len(t.results) == 0 }

// hear adds a user's or a tool's message to a user's turn.
func (t *turn) hear(message *broodv1.Message, open map[string]int, images bool) {
	for _, part := range message.GetParts() {
		switch result := part.GetToolResult(); {
		case result != nil:
			if i, ok := open[result.GetCallId()]; ok {
				t.results[i] = result
				delete(open, result.GetCallId())
			}
		case part.GetImage() != nil && !images:
			t.parts = append(t.parts, record.TextPart(noImage))
		case part.GetImage() != nil, !blank(part.GetText()):
			t.parts = append(t.parts, part)
		}
	}
}

// spoken returns the parts of a reply that go back to a model, or nil if it has neither text nor calls.
func spoken(message *broodv1.Message, own bool) []*broodv1.Part {
	parts := make([]*broodv1.Part, 0, len(message.GetParts()))
	said := false
	for _, part := range message.GetParts() {
		call := part.GetToolCall()
		if call.GetOpaque() != "" && !own {
			bare := &broodv1.ToolCall{Id: call.GetId(), Name: call.GetName(), Arguments: call.GetArguments()}
			part = &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: bare}}
		}
		if call != nil || !blank(part.GetText()) {
			said = true
		} else if part.GetReasoning() == nil || !own {
			continue
		}
		parts = append(parts, part)
	}
	if !said {
		return nil
	}
	return parts
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func resultText(result *broodv1.ToolResult) string {
	if blank(result.GetText()) {
		return noOutput
	}
	return result.GetText()
}
