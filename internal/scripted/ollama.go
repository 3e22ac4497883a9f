package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ollama is the format of Ollama's /api/chat.
type ollama struct{}

// ollamaModel answers /api/show for any model.
const ollamaModel = `{"capabilities":["completion","tools","vision","thinking"],` +
	`"model_info":{"general.architecture":"llama","llama.context_length":131072}}`

type ollamaRequest struct {
	Model            string
	Stream, Truncate *bool
	Options          struct {
		Window    int `json:"num_ctx"`
		MaxTokens int `json:"num_predict"`
	}
	Tools    []chatTool
	Messages []struct {
		Role, Content string
		Images        [][]byte
		ToolName      string `json:"tool_name"`
		ToolCallID    string `json:"tool_call_id"`
		ToolCalls     []struct {
			ID       string
			Function struct {
				Name      string
				Arguments json.RawMessage
			}
		} `json:"tool_calls"`
	}
}

func (ollama) parse(call *Call) error {
	var req ollamaRequest
	err := json.Unmarshal(call.Body, &req)
	switch {
	case err != nil:
		return err
	case req.Stream != nil && !*req.Stream:
		return errors.New("this server only streams")
	case req.Options.Window == 0 || req.Truncate == nil || *req.Truncate:
		return errors.New("without num_ctx and truncate: false, the real server silently drops messages")
	}
	call.Model = req.Model
	call.MaxTokens = req.Options.MaxTokens
	for i, m := range req.Messages {
		switch {
		case m.Role == "system":
			call.System += m.Content
			continue
		case m.Role != RoleUser && m.Role != RoleAssistant && m.Role != RoleTool:
			return fmt.Errorf("messages[%d]: unknown role %q", i, m.Role)
		case m.Role == RoleTool && m.ToolName == "":
			return fmt.Errorf("messages[%d]: templates need a result's tool_name", i)
		}
		message := Message{Role: m.Role, Text: m.Content, Images: len(m.Images), CallID: m.ToolCallID}
		for _, tool := range m.ToolCalls {
			arguments := string(tool.Function.Arguments)
			message.Calls = append(message.Calls, ToolCall{tool.ID, tool.Function.Name, arguments})
		}
		call.Messages = append(call.Messages, message)
	}
	return call.offerAll(req.Tools)
}

func (ollama) refusal(reason error) string { return `{"error":` + quote(reason.Error()) + `}` }

func (ollama) stream(call *Call, r Response, serial int) []event {
	var events []event
	add := func(message, ending string, paced bool) {
		const line = `{"model":%s,"created_at":"2026-01-01T00:00:00Z","message":{"role":"assistant",%s},%s}` + "\n"
		events = append(events, event{fmt.Sprintf(line, quote(call.Model), message, ending), paced})
	}
	const goesOn = `"done":false`
	add(`"content":""`, goesOn, false)
	for _, piece := range chunks(r.Thinking) {
		add(`"content":"","thinking":`+quote(piece), goesOn, false)
	}
	for _, piece := range chunks(r.Text) {
		add(`"content":`+quote(piece), goesOn, true)
	}
	for i, tool := range r.Calls {
		arguments := strings.ReplaceAll(tool.Arguments, "\n", " ")
		if !isObject(tool.Arguments) {
			arguments = quote(tool.Arguments)
		}
		add(fmt.Sprintf(`"content":"","tool_calls":[{"id":%s,"function":{"index":%d,"name":%s,"arguments":%s}}]`,
			quote(callID("call", tool, serial, i)), i, quote(tool.Name), arguments), goesOn, false)
	}
	u := r.Usage
	const ending = `"done":true,"done_reason":%s,"prompt_eval_count":%d,"prompt_eval_cached_count":%d,"eval_count":%d`
	reason := quote(string(cmp.Or(r.Finish, FinishStop)))
	add(`"content":""`, fmt.Sprintf(ending, reason, u.Total()-u.Output, u.CacheRead, u.Output), false)
	return events
}
