package acp

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/window"
)

const (
	maxOutputBytes  = 32 << 20 // of one turn
	maxMessageBytes = 256 << 10
	maxDetailBytes  = 16_000 // of a call's arguments, and of its result
	maxTitleBytes   = 200
	callOverhead    = 256
)

// A call is a tool call of the agent's. Calls may overlap each other and the
// text, so one enters the transcript only when it has ended, with its result.
type call struct {
	title, name, input, result string
	kind                       sdk.ToolKind
	status                     sdk.ToolCallStatus
	start                      time.Time
}

// note takes in an update, and reports whether it is time to commit.
func (m *move) note(update sdk.SessionUpdate, stream func(string)) bool {
	switch chunk, begun, changed := update.AgentMessageChunk, update.ToolCall, update.ToolCallUpdate; {
	case chunk != nil && chunk.Content.Text != nil:
		text, p := chunk.Content.Text.Text, m.prompt
		if p.afterCall && strings.TrimSpace(text) != "" {
			p.afterCall = false
			p.reply.Reset()
		}
		p.reply.WriteString(text)
		m.text.WriteString(text)
		m.output += len(text)
		stream(m.clean(text))
		return m.text.Len() >= maxMessageBytes
	case begun != nil:
		m.prompt.afterCall = true
		m.prompt.calls[begun.ToolCallId] = &call{start: time.Now()}
		m.output += callOverhead
		m.track(sdk.SessionToolCallUpdate{
			ToolCallId: begun.ToolCallId, Title: sdk.PatchSet(begun.Title), Name: sdk.PatchFromPtr(begun.Name), Kind: sdk.PatchSet(begun.Kind),
			Status: sdk.PatchSet(begun.Status), Content: sdk.PatchSet(begun.Content), RawInput: sdk.PatchSet(begun.RawInput), RawOutput: sdk.PatchSet(begun.RawOutput),
		})
		return true
	case changed != nil && m.prompt.calls[changed.ToolCallId] != nil:
		return m.track(*changed)
	case update.UsageUpdate != nil:
		return m.countCost(update.UsageUpdate.Cost)
	}
	return false
}

// given returns the zero value for a field that an update leaves out.
func given[T any](field sdk.Patch[T]) T {
	value, _ := field.Value()
	return value
}

// track applies an update to a call, and reports whether the call has ended.
func (m *move) track(u sdk.SessionToolCallUpdate) bool {
	c := m.prompt.calls[u.ToolCallId]
	before := len(c.input) + len(c.result)
	c.title, c.name = cmp.Or(m.title(given(u.Title)), c.title), cmp.Or(m.title(given(u.Name)), c.name)
	c.kind, c.status = cmp.Or(given(u.Kind), c.kind), cmp.Or(given(u.Status), c.status)
	c.input = cmp.Or(m.detail(string(given(u.RawInput))), c.input)
	c.result = cmp.Or(m.detail(cmp.Or(textOf(given(u.Content)), string(given(u.RawOutput)))), c.result)
	m.output += max(len(c.input)+len(c.result)-before, 0)
	if c.status != sdk.ToolCallStatusCompleted && c.status != sdk.ToolCallStatusFailed {
		m.prompt.activity = c.title
		return false
	}
	m.endCall(u.ToolCallId)
	return true
}

func (m *move) title(text string) string {
	return record.Clip(strings.Join(strings.Fields(m.clean(text)), " "), maxTitleBytes)
}

func (m *move) detail(text string) string { return window.Shorten(m.clean(text), maxDetailBytes) }

func textOf(contents []sdk.ToolCallContent) string {
	var texts []string
	for _, content := range contents {
		if block := content.Content; block != nil && block.Content.Text != nil {
			texts = append(texts, block.Content.Text.Text)
		} else if diff := content.Diff; diff != nil {
			texts = append(texts, diff.Path+":\n"+diff.NewText)
		}
	}
	return strings.Join(texts, "\n")
}

func (m *move) endCall(theirs sdk.ToolCallId) {
	c, id := m.prompt.calls[theirs], "acp_"+rand.Text()
	delete(m.prompt.calls, theirs)
	if m.prompt.activity == c.title {
		m.prompt.activity = ""
	}
	input := json.RawMessage(c.input)
	if c.input != "" && !json.Valid(input) { // it was shortened
		input, _ = json.Marshal(c.input)
	}
	arguments, _ := json.Marshal(struct { // both are valid by now
		Title string          `json:"title"`
		Input json.RawMessage `json:"input,omitempty"`
	}{c.title, input})
	name, failed := cmp.Or(c.name, m.title(string(c.kind)), "tool"), c.status != sdk.ToolCallStatusCompleted
	m.calls = append(m.calls, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: &broodv1.ToolCall{Id: id, Name: name, Arguments: string(arguments)}}})
	m.step.Results = append(m.step.Results, &broodv1.ToolResult{CallId: id, Text: c.result, IsError: failed})
	span := telemetry.FinishedSpan{Name: "execute_tool " + name, Start: c.start, Attributes: []attribute.KeyValue{attribute.String("gen_ai.tool.name", name)}}
	if failed {
		span.Err = errors.New("the tool call did not complete")
	}
	m.turn.Span(span)
}

// abandonCalls records the calls that are under way when a prompt ends.
func (m *move) abandonCalls() {
	if m.prompt == nil {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(m.prompt.calls)) {
		m.prompt.calls[id].result = "The agent did not say how this call ended."
		m.endCall(id)
	}
}

func (m *move) writeMessage() {
	parts := m.calls
	if text := m.text.String(); strings.TrimSpace(text) != "" {
		parts = slices.Insert(parts, 0, record.TextPart(m.clean(text)))
	}
	if len(parts) > 0 {
		m.step.Message = &broodv1.Message{Role: record.Assistant, Parts: parts, Model: "acp/" + m.name(), Usage: m.step.GetUsage()}
	}
}

// countCost takes the session's running total. One that has fallen has started again from zero.
func (m *move) countCost(total *sdk.Cost) bool {
	if total == nil || !strings.EqualFold(total.Currency, "USD") || total.Amount <= 0 || total.Amount == m.session.GetCostUsd() {
		return false
	}
	more := total.Amount
	if more > m.session.GetCostUsd() {
		more -= m.session.GetCostUsd()
	}
	m.session = proto.CloneOf(m.session)
	m.session.CostUsd = total.Amount
	m.step.RuntimeState = &storev1.RuntimeState{Acp: m.session}
	m.count(&broodv1.Usage{CostUsd: more})
	return true
}

// countTokens counts a prompt as one model call.
func (m *move) countTokens(used *sdk.Usage) {
	used = cmp.Or(used, &sdk.Usage{})
	tokens := func(n *int64) int64 { return min(max(*cmp.Or(n, new(int64)), 0), 1<<40) }
	m.count(&broodv1.Usage{
		InputTokens: tokens(&used.InputTokens), OutputTokens: tokens(&used.OutputTokens),
		CacheReadTokens: tokens(used.CachedReadTokens), CacheWriteTokens: tokens(used.CachedWriteTokens), ModelCalls: 1,
	})
}

func (m *move) count(usage *broodv1.Usage) {
	m.step.Usage, m.step.Model = record.AddUsage(m.step.GetUsage(), usage), "acp/"+m.name()
}
