package model

import (
	"cmp"
	"encoding/json"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

var ollamaProtocol = protocol{
	encode: encodeOllama, authorize: authorizeBearer, decoder: newOllamaDecoder, jsonLines: true,
}

// fieldOllamaThinking names reasoning that came in Ollama's field for it.
const fieldOllamaThinking = "ollama_thinking"

type ollamaRequest struct {
	Messages []ollamaMessage `json:"messages"`
	Model    string          `json:"model"`
	Stream   bool            `json:"stream"`
	// Truncate and Shift are sent as false. By default Ollama drops the oldest
	// messages, and with them the task, from a prompt that is too long, and says nothing.
	Truncate bool `json:"truncate"`
	Shift    bool `json:"shift"`
	// Think is a boolean or an effort.
	Think   json.RawMessage `json:"think,omitempty"`
	Format  json.RawMessage `json:"format,omitempty"`
	Options struct {
		Window      int      `json:"num_ctx,omitempty"`
		MaxTokens   int      `json:"num_predict,omitempty"`
		Temperature *float64 `json:"temperature,omitempty"`
	} `json:"options"`
}

type ollamaMessage struct {
	Role       string       `json:"role"`
	Content    string       `json:"content"`
	Thinking   string       `json:"thinking,omitempty"`
	Images     [][]byte     `json:"images,omitempty"`
	ToolCalls  []ollamaCall `json:"tool_calls,omitempty"`
	ToolName   string       `json:"tool_name,omitempty"`
	ToolCallID string       `json:"tool_call_id,omitempty"`
}

type ollamaCall struct {
	ID       string `json:"id"`
	Function struct {
		Index     int             `json:"index"`
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

func encodeOllama(req *Request) (*requestBody, error) {
	body := &ollamaRequest{Model: req.Model.ID, Stream: true, Think: ollamaThink(req.Model, req.Thinking)}
	body.Format = req.enforced.schema
	body.Options.Window = req.Model.OllamaWindow
	body.Options.MaxTokens = req.MaxTokens
	body.Options.Temperature = req.Model.Temperature
	var calls []ollamaCall // of the last reply, which the next turn's results answer in order
	for _, t := range turns(req) {
		for i, result := range t.results {
			body.Messages = append(body.Messages, ollamaMessage{
				Role: roleTool, Content: resultText(result),
				ToolName: calls[i].Function.Name, ToolCallID: result.GetCallId(),
			})
		}
		if len(t.parts) > 0 {
			message := ollamaMessageOf(t.role(), t.parts)
			calls = message.ToolCalls
			body.Messages = append(body.Messages, message)
		}
	}
	return encodeBody(req, describeForChat, body)
}

func ollamaMessageOf(role string, parts []*broodv1.Part) ollamaMessage {
	message := ollamaMessage{Role: role, Content: textOf(parts)}
	for _, part := range parts {
		if image := part.GetImage(); image != nil {
			message.Images = append(message.Images, image.GetData())
		}
		if reasoning := part.GetReasoning(); reasoning.GetField() == fieldOllamaThinking {
			message.Thinking += reasoning.GetText()
		}
		if call := part.GetToolCall(); call != nil {
			sent := ollamaCall{ID: call.GetId()}
			sent.Function.Index = len(message.ToolCalls)
			sent.Function.Name = call.GetName()
			sent.Function.Arguments = json.RawMessage(cmp.Or(call.GetArguments(), "{}"))
			message.ToolCalls = append(message.ToolCalls, sent)
		}
	}
	return message
}

// ollamaThink is nil to leave it to Ollama, where a model that can think does.
// Only gpt-oss takes an effort, and it cannot be told not to think.
func ollamaThink(m *config.Model, level config.Thinking) json.RawMessage {
	takesEffort := m.Reasoning && strings.Contains(m.ID, "gpt-oss")
	switch {
	case takesEffort && level == config.ThinkingOff:
		return mustMarshal(effortLow)
	case takesEffort && effortOf(level, effortHigh) != "":
		return mustMarshal(effortOf(level, effortHigh))
	case level == config.ThinkingOff:
		return mustMarshal(false)
	case m.Reasoning && level != "":
		return mustMarshal(true)
	}
	return nil
}

type ollamaChunk struct {
	Model      string          `json:"model"`
	Message    ollamaMessage   `json:"message"`
	Done       bool            `json:"done"`
	DoneReason string          `json:"done_reason"`
	Prompt     int64           `json:"prompt_eval_count"`
	Cached     int64           `json:"prompt_eval_cached_count"`
	Output     int64           `json:"eval_count"`
	Error      json.RawMessage `json:"error"`
}

// An ollamaDecoder reads Ollama's lines. Text and thinking come in pieces, and each tool call whole.
type ollamaDecoder struct {
	*draft
	text, thinking *block
}

func newOllamaDecoder(d *draft) decoder { return (&ollamaDecoder{draft: d}).decode }

func (o *ollamaDecoder) decode(data []byte) (bool, error) {
	var chunk ollamaChunk
	err := decodeEvent(data, &chunk)
	if err != nil {
		return false, err
	}
	if present(chunk.Error) {
		return false, streamError(data)
	}
	o.answering = true
	if chunk.Message.Thinking != "" {
		o.thinking = o.writeTo(o.thinking, reasoningBlock, fieldOllamaThinking, chunk.Message.Thinking)
	}
	if chunk.Message.Content != "" {
		o.text = o.writeTo(o.text, textBlock, "", chunk.Message.Content)
	}
	for _, call := range chunk.Message.ToolCalls {
		o.write(o.open(callBlock, call.Function.Name), string(call.Function.Arguments))
	}
	if chunk.Done {
		o.answeredBy = chunk.Model
		o.usage = cachedTokens{Read: chunk.Cached}.within(chunk.Prompt, chunk.Output)
		o.finish(cmp.Or(chunk.DoneReason, "stop"))
	}
	return chunk.Done, nil
}
