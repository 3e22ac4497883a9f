package model

import (
	"cmp"
	"encoding/json"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type chatChunk struct {
	Model   string `json:"model"`
	Choices []struct {
		Delta        chatDelta       `json:"delta"`
		FinishReason string          `json:"finish_reason"`
		Usage        *chatUsage      `json:"usage"` // Moonshot's place for it
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *chatUsage      `json:"usage"`
	Error json.RawMessage `json:"error"`
}

type chatDelta struct {
	Content          chatText          `json:"content"`
	Refusal          string            `json:"refusal"`
	ReasoningContent *string           `json:"reasoning_content"`
	Reasoning        string            `json:"reasoning"`
	ReasoningDetails []reasoningDetail `json:"reasoning_details"`
	ToolCalls        []callDelta       `json:"tool_calls"`
}

// chatText is a string, or the text in a list of parts, which Mistral's reasoning models send.
type chatText string

func (t *chatText) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '[' {
		return jsonv2.UnmarshalDecode(in, (*string)(t))
	}
	var parts []chatPart
	err := jsonv2.UnmarshalDecode(in, &parts)
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
	}
	*t = chatText(text.String())
	return err
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

// arguments is a piece of JSON text in a string or, from some servers, the object itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return decodeEvent(data, (*string)(a))
	}
	*a = arguments(data)
	return nil
}

type chatUsage struct {
	Prompt         int64        `json:"prompt_tokens"`
	Completion     int64        `json:"completion_tokens"`
	Total          int64        `json:"total_tokens"`
	Details        cachedTokens `json:"prompt_tokens_details"`
	DeepSeekCached int64        `json:"prompt_cache_hit_tokens"`
	MoonshotCached int64        `json:"cached_tokens"`
	statedCost
}

// A chatDecoder reads a stream of chat completion chunks.
type chatDecoder struct {
	*draft
	text, reasoning *block
	byIndex         map[int]*streamedCall
	byID            map[string]*streamedCall
	details         reasoningDetails
}

type streamedCall struct {
	*block
	theirID string
	index   int
}

func newChatDecoder(d *draft) decoder { return (&chatDecoder{draft: d}).decode }

func (c *chatDecoder) decode(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	var chunk chatChunk
	err := decodeEvent(data, &chunk)
	if err != nil {
		return false, err
	}
	c.answeredBy = cmp.Or(chunk.Model, c.answeredBy)
	c.count(chunk.Usage)
	if present(chunk.Error) {
		return false, streamError(chunk.Error)
	}
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	choice := &chunk.Choices[0]
	c.count(choice.Usage)
	if present(choice.Error) {
		return false, streamError(choice.Error)
	}
	c.answering = true
	c.add(&choice.Delta)
	c.finish(choice.FinishReason)
	return false, nil
}

// count keeps the latest figures, since some servers repeat a running total on every chunk.
func (c *chatDecoder) count(u *chatUsage) {
	if u == nil {
		return
	}
	c.noteCost(&u.statedCost)
	if u.Prompt == 0 && u.Completion == 0 {
		return
	}
	u.Details.Read = cmp.Or(u.Details.Read, u.DeepSeekCached, u.MoonshotCached)
	c.usage = u.Details.within(u.Prompt, u.Completion)
	if u.Prompt > 0 { // Gemini and xAI count thinking in the total alone
		c.usage.output = max(u.Completion, u.Total-u.Prompt)
	}
}

func (c *chatDecoder) add(delta *chatDelta) {
	// Some servers send the same reasoning under both names.
	if content := delta.ReasoningContent; content != nil && (*content != "" || delta.Reasoning == "") {
		c.reasoning = c.writeTo(c.reasoning, reasoningBlock, fieldReasoningContent, *content)
	} else if delta.Reasoning != "" {
		c.reasoning = c.writeTo(c.reasoning, reasoningBlock, fieldReasoning, delta.Reasoning)
	}
	for _, detail := range delta.ReasoningDetails {
		c.addDetail(detail)
	}
	if delta.Content != "" {
		c.text = c.writeTo(c.text, textBlock, "", string(delta.Content))
	}
	if delta.Refusal != "" {
		c.refuse(delta.Refusal)
	}
	for i := range delta.ToolCalls {
		c.addCall(&delta.ToolCalls[i])
	}
}

func (c *chatDecoder) addCall(delta *callDelta) {
	name, piece := delta.Function.Name, string(delta.Function.Arguments)
	if sent := c.byID[delta.ID]; sent != nil && sent.index == delta.Index && sent.name == name &&
		string(sent.text) == piece && isObject(sent.text) {
		return // the whole call once more, which must not run twice
	}
	call := c.continued(delta)
	if call == nil {
		if delta.ID == "" && name == "" && piece == "" || len(c.blocks) > maxBlocks {
			return
		}
		if c.byIndex == nil {
			c.byIndex, c.byID = map[int]*streamedCall{}, map[string]*streamedCall{}
		}
		call = &streamedCall{block: c.open(callBlock, ""), index: delta.Index}
	}
	c.byIndex[delta.Index] = call
	if call.theirID == "" && delta.ID != "" {
		call.theirID, c.byID[delta.ID] = delta.ID, call
		c.size += len(delta.ID)
	}
	if call.name == "" {
		call.name = name
		c.size += len(name)
	}
	if present(delta.ExtraContent) {
		c.setOpaque(call.block, string(delta.ExtraContent))
	}
	c.write(call.block, piece)
}

// continued finds the call that a delta goes on with, or nil if it begins one.
// Neither index nor id can be trusted alone: servers leave out, blank and reuse both.
func (c *chatDecoder) continued(delta *callDelta) *streamedCall {
	call, name := c.byIndex[delta.Index], delta.Function.Name
	if known := c.byID[delta.ID]; known != nil && known.index == delta.Index {
		call = known
	}
	switch {
	case call == nil || name == "" || call.name == "":
		return call
	case name != call.name, delta.ID != "" && call.theirID != "" && delta.ID != call.theirID:
		return nil
	case strings.HasPrefix(string(delta.Function.Arguments), "{") && c.closed(call):
		return nil // the same tool again, with nothing else to tell the calls apart
	}
	return call
}

// closed reports whether the arguments so far are a whole object. Inside a
// string, "}" may come before "{" any number of times, so each look counts
// toward the reply's size and the time spent stays bounded.
func (c *chatDecoder) closed(call *streamedCall) bool {
	if !strings.HasSuffix(string(call.text[max(0, len(call.text)-1):]), "}") {
		return false
	}
	c.size += len(call.text) / 64
	return isObject(call.text)
}
