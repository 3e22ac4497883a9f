package scripted

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// anthropic is the messages format.
type anthropic struct{}

type messagesRequest struct {
	Model       string
	Stream      bool
	MaxTokens   int `json:"max_tokens"`
	Temperature *float64
	Thinking    struct {
		Type   string
		Budget int `json:"budget_tokens"`
	}
	System content
	Tools  []struct {
		Name         string
		Schema       schema    `json:"input_schema"`
		CacheControl *struct{} `json:"cache_control"`
	}
	Messages []struct {
		Role    string
		Content content
	}
}

// sign ties thinking to the model that wrote it, as a real signature does.
func sign(model, thinking string) string {
	sum := sha256.Sum256([]byte(model + "\x00" + thinking))
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (anthropic) parse(call *Call) error {
	var req messagesRequest
	if err := json.Unmarshal(call.Body, &req); err != nil {
		return err
	}
	if call.Header.Get("Anthropic-Version") == "" {
		return errors.New("the anthropic-version header is required")
	}
	call.Model = req.Model
	call.MaxTokens = req.MaxTokens
	call.System = req.System.text()
	for _, tool := range req.Tools {
		if err := call.offer(tool.Name, tool.Schema); err != nil {
			return err
		}
	}
	for i, m := range req.Messages {
		if err := addTurn(call, m.Role, m.Content); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return req.check()
}

func (req *messagesRequest) check() error {
	budgeted, n := req.Thinking.Type == "enabled", len(req.Messages)
	switch {
	case !req.Stream:
		return errors.New("this server only streams")
	case req.MaxTokens < 1:
		return errors.New("max_tokens is required")
	case n == 0 || req.Messages[0].Role != RoleUser || req.Messages[n-1].Role != RoleUser:
		return errors.New("the first and the last message must be the user's")
	case budgeted && (req.Thinking.Budget < 1024 || req.Thinking.Budget >= req.MaxTokens):
		return errors.New("thinking.budget_tokens must be at least 1024 and less than max_tokens")
	case (budgeted || req.Thinking.Type == "adaptive") && req.Temperature != nil && *req.Temperature != 1:
		return errors.New("temperature may only be 1 with thinking")
	case req.breakpoints() > 4:
		return errors.New("at most 4 blocks may have cache_control")
	}
	opener := "thinking"
	for i := n - 1; i > 0 && req.Messages[i].Content[0].Type == "tool_result"; i -= 2 {
		opener = req.Messages[i-1].Content[0].Type
	}
	if budgeted && opener != "thinking" && opener != "redacted_thinking" {
		return errors.New("with a thinking budget, the assistant's open turn must start with a thinking block")
	}
	return nil
}

func (req *messagesRequest) breakpoints() int {
	n := 0
	count := func(mark *struct{}) {
		if mark != nil {
			n++
		}
	}
	for _, tool := range req.Tools {
		count(tool.CacheControl)
	}
	for _, p := range req.System {
		count(p.CacheControl)
	}
	for _, m := range req.Messages {
		for _, p := range m.Content {
			count(p.CacheControl)
		}
	}
	return n
}

// addTurn adds one of Anthropic's messages: its tool results first, each as a message, then the rest.
func addTurn(call *Call, role string, parts content) error {
	if role != RoleUser && role != RoleAssistant {
		return fmt.Errorf("unknown role %q", role)
	}
	if len(parts) == 0 {
		return errors.New("content must not be empty")
	}
	for role == RoleUser && len(parts) > 0 && parts[0].Type == "tool_result" {
		call.Messages = append(call.Messages, Message{
			Role: RoleTool, CallID: parts[0].ToolUseID, Text: parts[0].Content.text(),
		})
		parts = parts[1:]
	}
	message := Message{Role: role, Text: parts.text(), Images: parts.count("image")}
	for _, p := range parts {
		switch role + " " + p.Type {
		case "user text", "assistant text":
			if strings.TrimSpace(p.Text) == "" {
				return errors.New("a text block must hold more than whitespace")
			}
		case "assistant thinking":
			if p.Thinking == nil || p.Signature != sign(call.Model, *p.Thinking) {
				return errors.New("invalid signature in a thinking block")
			}
		case "assistant tool_use":
			message.Calls = append(message.Calls, ToolCall{p.ID, p.Name, string(p.Input)})
		case "user image", "assistant redacted_thinking":
		default:
			return fmt.Errorf("a %q block cannot stand here", p.Type)
		}
	}
	if len(parts) > 0 {
		call.Messages = append(call.Messages, message)
	}
	return nil
}

func (anthropic) refusal(reason error) string {
	return `{"type":"error","error":{"type":"invalid_request_error","message":` + quote(reason.Error()) + `}}`
}

// messagesStream numbers the blocks of a reply as they are added.
type messagesStream struct {
	events []event
	index  int
}

func (s *messagesStream) add(name, fields string) {
	s.events = append(s.events, namedEvent(name, fields))
}

func (s *messagesStream) start(block string) {
	s.add("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, s.index, block))
}

func (s *messagesStream) deltas(deltaType, field, text string) {
	for _, piece := range chunks(text) {
		s.add("content_block_delta",
			fmt.Sprintf(`,"index":%d,"delta":{"type":%q,%q:%s}`, s.index, deltaType, field, quote(piece)))
		s.events[len(s.events)-1].paced = field == "text"
	}
}

func (s *messagesStream) stop() {
	s.add("content_block_stop", fmt.Sprintf(`,"index":%d`, s.index))
	s.index++
}

func (anthropic) stream(call *Call, r Response, serial int) []event {
	var s messagesStream
	s.add("message_start",
		fmt.Sprintf(`,"message":{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[],`+
			`"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,`+
			`"cache_creation_input_tokens":%d,"output_tokens":1}}`,
			serial, quote(call.Model), r.Usage.Input, r.Usage.CacheRead, r.Usage.CacheWrite))
	s.add("ping", "")
	if r.Thinking != "" {
		s.start(`{"type":"thinking","thinking":"","signature":""}`)
		s.deltas("thinking_delta", "thinking", r.Thinking)
		s.deltas("signature_delta", "signature", sign(call.Model, r.Thinking))
		s.stop()
	}
	if r.Text != "" {
		s.start(`{"type":"text","text":""}`)
		s.deltas("text_delta", "text", r.Text)
		s.stop()
	}
	reason := "end_turn"
	for i, tool := range r.Calls {
		reason = "tool_use"
		s.start(`{"type":"tool_use","id":` + quote(callID("toolu", tool, serial, i)) + `,"name":` + quote(tool.Name) +
			`,"input":{}}`)
		s.deltas("input_json_delta", "partial_json", tool.Arguments)
		s.stop()
	}
	switch r.Finish {
	case "":
	case FinishStop:
		reason = "end_turn"
	case FinishLength:
		reason = "max_tokens"
	case FinishFiltered:
		reason = "refusal"
	default:
		reason = string(r.Finish)
	}
	s.add("message_delta",
		fmt.Sprintf(`,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":%d}`, reason,
			r.Usage.Output))
	s.add("message_stop", "")
	return s.events
}
