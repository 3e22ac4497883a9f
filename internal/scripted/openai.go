package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// openAI is the chat completions format, for one call.
type openAI struct{ wantsUsage bool }

type chatTool struct {
	Function struct {
		Name       string
		Parameters schema
	}
}

func (c *Call) offerAll(tools []chatTool) error {
	for _, tool := range tools {
		if err := c.offer(tool.Function.Name, tool.Function.Parameters); err != nil {
			return err
		}
	}
	return nil
}

type chatRequest struct {
	Model         string
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
	Tools               []chatTool
	Messages            []struct {
		Role       string
		Content    content
		ToolCallID string `json:"tool_call_id"`
		ToolCalls  []struct {
			ID, Type string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
}

func (o *openAI) parse(call *Call) error {
	var req chatRequest
	if err := json.Unmarshal(call.Body, &req); err != nil {
		return err
	}
	if !req.Stream {
		return errors.New("this server only streams")
	}
	if req.Tools != nil && len(req.Tools) == 0 {
		return errors.New("tools must not be an empty array")
	}
	o.wantsUsage = req.StreamOptions.IncludeUsage
	call.Model = req.Model
	call.MaxTokens = cmp.Or(req.MaxCompletionTokens, req.MaxTokens)
	for i, m := range req.Messages {
		switch {
		case m.Role == "system" || m.Role == "developer":
			call.System += m.Content.text()
			continue
		case m.Role != RoleUser && m.Role != RoleAssistant && m.Role != RoleTool:
			return fmt.Errorf("messages[%d]: unknown role %q", i, m.Role)
		case m.Role != RoleAssistant && len(m.Content) == 0:
			return fmt.Errorf("messages[%d]: content is required", i)
		case m.ToolCalls != nil && len(m.ToolCalls) == 0:
			return fmt.Errorf("messages[%d]: tool_calls must not be an empty array", i)
		}
		message := Message{
			Role: m.Role, Text: m.Content.text(), Images: m.Content.count("image_url"), CallID: m.ToolCallID,
		}
		for _, tool := range m.ToolCalls {
			if tool.Type != "function" {
				return fmt.Errorf("messages[%d]: a tool call's type must be \"function\"", i)
			}
			message.Calls = append(message.Calls, ToolCall{tool.ID, tool.Function.Name, tool.Function.Arguments})
		}
		call.Messages = append(call.Messages, message)
	}
	return call.offerAll(req.Tools)
}

func (*openAI) refusal(reason error) string { return openAIError(reason, "null") }

// openAIError takes the code as JSON.
func openAIError(reason error, code string) string {
	const body = `{"error":{"message":%s,"type":"invalid_request_error","param":null,"code":%s}}`
	return fmt.Sprintf(body, quote(reason.Error()), code)
}

func (o *openAI) stream(call *Call, r Response, serial int) []event {
	head := fmt.Sprintf(`data: {"id":"chatcmpl-%d","object":"chat.completion.chunk","created":1,"model":%s,`+
		`"choices":`, serial, quote(call.Model))
	var events []event
	add := func(delta, finish string, paced bool) {
		events = append(events, event{
			head + `[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + "}]}\n\n", paced,
		})
	}
	add(`{"role":"assistant","content":""}`, "null", false)
	for _, piece := range chunks(r.Thinking) {
		add(`{"reasoning_content":`+quote(piece)+`}`, "null", false)
	}
	for _, piece := range chunks(r.Text) {
		add(`{"content":`+quote(piece)+`}`, "null", true)
	}
	finish := FinishStop
	for i, tool := range r.Calls {
		finish = "tool_calls"
		add(fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]}`,
			i, quote(callID("call", tool, serial, i)), quote(tool.Name)), "null", false)
		for _, piece := range chunks(tool.Arguments) {
			add(fmt.Sprintf(`{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}`, i, quote(piece)), "null",
				false)
		}
	}
	add("{}", quote(string(cmp.Or(r.Finish, finish))), false)
	if u := r.Usage; o.wantsUsage {
		events = append(events, event{wire: head + fmt.Sprintf(
			`[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
				`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}}`+"\n\n",
			u.Total()-u.Output, u.Output, u.Total(), u.CacheRead, u.CacheWrite)})
	}
	return append(events, event{wire: "data: [DONE]\n\n"})
}
