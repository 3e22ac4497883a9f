package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// check applies the rules that all providers have for a history.
func check(call *Call) error {
	if call.Model == "" {
		return errors.New("model is required")
	}
	if len(call.Messages) == 0 {
		return errors.New("messages must not be empty")
	}
	offered := map[string]bool{}
	for _, name := range call.Tools {
		if !isName(name) || offered[name] {
			return fmt.Errorf("tools: the name %q is invalid or repeated", name)
		}
		offered[name] = true
	}
	h := history{seen: map[string]bool{}, unanswered: map[string]bool{}}
	for i, m := range call.Messages {
		if err := h.add(m); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	if err := h.settled(); err != nil {
		return err
	}
	return checkAlternation(call)
}

// checkAlternation applies the rule of strict chat templates: leaving tool traffic
// aside, nobody speaks twice running. Claude and GPT are served without a template.
func checkAlternation(call *Call) error {
	if strings.Contains(call.Model, "claude") || strings.Contains(call.Model, "gpt-") {
		return nil
	}
	var last Role
	for i, m := range call.Messages {
		if m.Role == RoleTool || len(m.Calls) > 0 {
			continue
		}
		if m.Role == last {
			return fmt.Errorf("message %d: roles must alternate", i)
		}
		last = m.Role
	}
	return nil
}

// isFiller knows the message by which brood makes roles alternate. No model wrote it, so no script should count it.
func isFiller(m Message) bool { return m.Role == RoleAssistant && m.Text == "(Results received.)" }

// A schema holds the parts of a tool's parameters on which providers have rules.
type schema struct {
	Type                string
	AnyOf, OneOf, AllOf []struct{}
	Properties          map[string]struct{ Type, Items json.RawMessage }
}

// offer adds a tool to the call, unless OpenAI or Anthropic would refuse its schema.
func (c *Call) offer(name string, parameters schema) error {
	isUnion := len(parameters.AnyOf)+len(parameters.OneOf)+len(parameters.AllOf) > 0
	if parameters.Type != "object" || parameters.Properties == nil || isUnion {
		return fmt.Errorf("tools: the schema of %q must be a plain object with properties", name)
	}
	for key, property := range parameters.Properties {
		if !isName(strings.ReplaceAll(key, ".", "_")) {
			return fmt.Errorf("tools: %q has a property with the invalid name %q", name, key)
		}
		if string(property.Type) == `"array"` && property.Items == nil {
			return fmt.Errorf("tools: the array %q of %q needs items", key, name)
		}
	}
	c.Tools = append(c.Tools, name)
	return nil
}

// history tracks the ids of tool calls.
type history struct{ seen, unanswered map[string]bool }

func (h history) settled() error {
	for id := range h.unanswered {
		return fmt.Errorf("tool call %q is not followed by its result", id)
	}
	return nil
}

func (h history) add(m Message) error {
	if m.Role == RoleTool {
		if !h.unanswered[m.CallID] {
			return fmt.Errorf("tool result %q answers no open call", m.CallID)
		}
		delete(h.unanswered, m.CallID)
		return nil
	}
	if err := h.settled(); err != nil {
		return err
	}
	if m.Role == RoleAssistant && m.Text == "" && len(m.Calls) == 0 {
		return errors.New("an assistant message must have content or tool calls")
	}
	for _, tool := range m.Calls {
		switch {
		case !isName(tool.ID) || h.seen[tool.ID]:
			return fmt.Errorf("tool call id %q is invalid or repeated", tool.ID)
		case !isName(tool.Name):
			return fmt.Errorf("tool name %q is invalid", tool.Name)
		case !isObject(tool.Arguments):
			return fmt.Errorf("the arguments of tool call %q are not a JSON object", tool.ID)
		}
		h.seen[tool.ID] = true
		h.unanswered[tool.ID] = true
	}
	return nil
}

func isName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// A part is an item of a message's content, in any API.
type part struct {
	Type, Text      string
	ID, Name        string
	Input           json.RawMessage
	ToolUseID       string `json:"tool_use_id"`
	Content         content
	Thinking        *string
	Signature, Data string
	CacheControl    *struct{} `json:"cache_control"`
}

// content is a list of parts, for which the APIs also take a plain string.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() string {
	var texts []string
	for _, p := range c {
		if p.Type == "text" || p.Type == "input_text" || p.Type == "output_text" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

func (c content) count(partType string) int {
	n := 0
	for _, p := range c {
		if p.Type == partType {
			n++
		}
	}
	return n
}
