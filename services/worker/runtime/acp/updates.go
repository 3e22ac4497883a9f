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

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/window"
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

// takeUpdate takes in an update, and reports whether it is time to commit.
func (m *stepMaker) takeUpdate(update sdk.SessionUpdate, stream func(string)) bool {
	showsWork := update.AgentMessageChunk != nil || update.AgentThoughtChunk != nil || update.ToolCall != nil
	if showsWork && m.prompt.firstUpdateAt.IsZero() {
		m.prompt.firstUpdateAt = time.Now()
	}
	switch {
	case update.AgentMessageChunk != nil && update.AgentMessageChunk.Content.Text != nil:
		text := update.AgentMessageChunk.Content.Text.Text
		m.addText(text)
		stream(m.clean(text))
		return m.text.Len() >= maxMessageBytes
	case update.ToolCall != nil:
		m.beginCall(update.ToolCall)
		return true
	case update.ToolCallUpdate != nil && m.prompt.calls[update.ToolCallUpdate.ToolCallId] != nil:
		return m.updateCall(*update.ToolCallUpdate)
	case update.UsageUpdate != nil:
		return m.countCost(update.UsageUpdate.Cost)
	default:
		return false
	}
}

func (m *stepMaker) addText(text string) {
	p := m.prompt
	if p.afterCall && strings.TrimSpace(text) != "" {
		p.afterCall = false
		p.reply.Reset()
	}
	p.reply.WriteString(text)
	m.text.WriteString(text)
	m.outputBytes += len(text)
}

func (m *stepMaker) beginCall(begun *sdk.SessionUpdateToolCall) {
	m.prompt.afterCall = true
	m.prompt.calls[begun.ToolCallId] = &call{start: time.Now()}
	m.outputBytes += callOverhead
	m.updateCall(sdk.SessionToolCallUpdate{
		ToolCallId: begun.ToolCallId,
		Title:      sdk.PatchSet(begun.Title),
		Name:       sdk.PatchFromPtr(begun.Name),
		Kind:       sdk.PatchSet(begun.Kind),
		Status:     sdk.PatchSet(begun.Status),
		Content:    sdk.PatchSet(begun.Content),
		RawInput:   sdk.PatchSet(begun.RawInput),
		RawOutput:  sdk.PatchSet(begun.RawOutput),
	})
}

// given returns the zero value for a field that an update leaves out.
func given[T any](field sdk.Patch[T]) T {
	value, _ := field.Value()
	return value
}

// updateCall applies an update to a call, and reports whether the call has ended.
func (m *stepMaker) updateCall(u sdk.SessionToolCallUpdate) bool {
	c := m.prompt.calls[u.ToolCallId]
	before := len(c.input) + len(c.result)
	c.title = cmp.Or(m.title(given(u.Title)), c.title)
	c.name = cmp.Or(m.title(given(u.Name)), c.name)
	c.kind = cmp.Or(given(u.Kind), c.kind)
	c.status = cmp.Or(given(u.Status), c.status)
	c.input = cmp.Or(m.detail(string(given(u.RawInput))), c.input)
	result := cmp.Or(textOf(given(u.Content)), string(given(u.RawOutput)))
	c.result = cmp.Or(m.detail(result), c.result)
	m.outputBytes += max(len(c.input)+len(c.result)-before, 0)
	if c.status != sdk.ToolCallStatusCompleted && c.status != sdk.ToolCallStatusFailed {
		m.prompt.activity = c.title
		return false
	}
	m.endCall(u.ToolCallId)
	return true
}

func (m *stepMaker) title(text string) string {
	return record.Clip(strings.Join(strings.Fields(m.clean(text)), " "), maxTitleBytes)
}

func (m *stepMaker) detail(text string) string { return window.Shorten(m.clean(text), maxDetailBytes) }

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

// endCall adds a call and its result to the step, under an id of brood's own.
func (m *stepMaker) endCall(agentsID sdk.ToolCallId) {
	c := m.prompt.calls[agentsID]
	delete(m.prompt.calls, agentsID)
	if m.prompt.activity == c.title {
		m.prompt.activity = ""
	}
	id := "acp_" + rand.Text()
	name := cmp.Or(c.name, m.title(string(c.kind)), "tool")
	failed := c.status != sdk.ToolCallStatusCompleted
	stored := &broodv1.ToolCall{Id: id, Name: name, Arguments: c.arguments()}
	m.calls = append(m.calls, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: stored}})
	m.step.Results = append(m.step.Results, &broodv1.ToolResult{CallId: id, Text: c.result, IsError: failed})

	span := telemetry.FinishedSpan{Name: "execute_tool " + name, Start: c.start}
	span.Attributes = []attribute.KeyValue{attribute.String("gen_ai.tool.name", name)}
	if failed {
		span.Err = errors.New("the tool call did not complete")
		span.ErrType = telemetry.ToolError
	}
	m.turn.Span(span)
}

// arguments is a JSON object with the call's title and input.
func (c *call) arguments() string {
	input := json.RawMessage(c.input)
	if c.input != "" && !json.Valid(input) { // it was shortened
		input, _ = json.Marshal(c.input)
	}
	arguments, _ := json.Marshal(struct { // both are valid by now
		Title string          `json:"title"`
		Input json.RawMessage `json:"input,omitempty"`
	}{c.title, input})
	return string(arguments)
}

// abandonCalls records the calls that are under way when a prompt ends.
func (m *stepMaker) abandonCalls() {
	if m.prompt == nil {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(m.prompt.calls)) {
		m.prompt.calls[id].result = "The agent did not say how this call ended."
		m.endCall(id)
	}
}

func (m *stepMaker) writeMessage() {
	parts := m.calls
	if text := m.text.String(); strings.TrimSpace(text) != "" {
		parts = slices.Insert(parts, 0, record.TextPart(m.clean(text)))
	}
	if len(parts) > 0 {
		m.step.Message = &broodv1.Message{Role: record.Assistant, Parts: parts, Model: m.model()}
		m.step.Message.Usage = m.step.GetUsage()
	}
}
