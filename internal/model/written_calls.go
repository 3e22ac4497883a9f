package model

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// A writtenCall is a tool call that a model wrote as text.
type writtenCall struct {
	name, arguments string
	// doubtful says that the call must not run as it stands.
	doubtful bool
}

// A callForm is one way in which models write calls. read is given what stands between open and close.
type callForm struct {
	open, close string // a form with no close lasts to its next open, or to the end
	read        func(body string, tools *Preamble) []writtenCall
}

var callForms = []callForm{
	{"<tool_call>", "</tool_call>", readToolCallTag},                               // Hermes, Qwen, GLM
	{"<function=", "</function>", readFunctionTag},                                 // Qwen Coder, Llama
	{"<function_calls>", "</function_calls>", readInvokeTags},                      // Claude's prompt format
	{"<minimax:tool_call>", "</minimax:tool_call>", readInvokeTags},                // MiniMax
	{"<|tool_calls_section_begin|>", "<|tool_calls_section_end|>", readNamedCalls}, // Kimi
	{"<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>", readNamedCalls},                 // DeepSeek
	{"[TOOL_CALLS]", "", readMistralCalls},
	{"<|python_tag|>", "", readJSONCalls}, // Llama
}

var (
	nameInJSON   = regexp.MustCompile(`"name"\s*:\s*"([^"]+)"`)
	parameterTag = regexp.MustCompile(`(?s)<parameter(?:=| name=")([^">]+)"?>(.*?)</parameter>`)
	glmArgument  = regexp.MustCompile(`(?s)<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>`)
	invokeTag    = regexp.MustCompile(`(?s)<invoke name="([^"]+)">(.*?)(</invoke>|$)`)
	namedCall    = regexp.MustCompile(
		`(?s)<.tool.call.begin.>(.*?)<.tool.(?:call_argument_begin|sep).>(.*?)(?:<.tool.call.end.>|$)`)
)

// readWrittenCalls reads the calls that a text starts with, and returns what follows them.
// It returns none unless one of them names an offered tool.
func readWrittenCalls(text string, tools *Preamble) (calls []writtenCall, rest string) {
	if strings.HasPrefix(text, "{") {
		calls = readBareCall(text)
	} else {
		calls, rest = readForms(text, tools)
	}
	for _, call := range calls {
		if tools.find(call.name) != nil {
			return calls, rest
		}
	}
	return nil, text
}

func readForms(text string, tools *Preamble) (calls []writtenCall, rest string) {
	for {
		form, body := openedForm(strings.TrimLeft(text, whitespace))
		if form == nil {
			return calls, text
		}
		var after string
		closed := true
		if form.close != "" {
			body, after, closed = strings.Cut(body, form.close)
		} else if next := strings.Index(body, form.open); next >= 0 {
			body, after = body[:next], body[next:]
		}
		read := form.read(strings.TrimSpace(body), tools)
		if len(read) == 0 {
			return calls, text
		}
		if !closed {
			read[len(read)-1].doubtful = true
		}
		calls = append(calls, read...)
		text = after
	}
}

func openedForm(text string) (*callForm, string) {
	for i := range callForms {
		if body, ok := strings.CutPrefix(text, callForms[i].open); ok {
			return &callForms[i], body
		}
	}
	return nil, ""
}

// bareCallLookahead is how much of a text is searched for the first key of a bare call.
const bareCallLookahead = 32

// mayBeBareCall reports whether a text starts, as far as it goes, like {"name": ...}.
func mayBeBareCall(text []byte) bool {
	const opening = `{"name":`
	if text[0] != '{' {
		return false
	}
	start := bytes.Join(bytes.Fields(text[:min(len(text), bareCallLookahead)]), nil)
	n := min(len(start), len(opening))
	return string(start[:n]) == opening[:n]
}

// readBareCall reads a reply that is one JSON object, with a name and arguments and nothing else.
func readBareCall(text string) []writtenCall {
	fields := as[object[json.RawMessage]]([]byte(text))
	if len(fields) != 2 || fields.index("arguments") < 0 && fields.index("parameters") < 0 {
		return nil
	}
	return readJSONCalls(text, nil)
}

// readJSONCalls reads {"name": ..., "arguments": ...}, or a list of those.
func readJSONCalls(body string, _ *Preamble) []writtenCall {
	if !strings.HasPrefix(body, "{") && !strings.HasPrefix(body, "[") {
		return nil
	}
	if !json.Valid([]byte(body)) {
		match := nameInJSON.FindStringSubmatch(body)
		if match == nil {
			return nil
		}
		return []writtenCall{{name: match[1], doubtful: true}}
	}
	if body[0] == '{' {
		body = "[" + body + "]"
	}
	var calls []writtenCall
	for _, fields := range as[[]object[json.RawMessage]]([]byte(body)) {
		var call writtenCall
		for _, field := range fields {
			switch field.name {
			case "name":
				call.name = as[string](field.value)
			case "arguments", "parameters":
				call.arguments = string(field.value)
			case "id", "type":
			default:
				call.doubtful = true // perhaps an argument, which must not be dropped
			}
		}
		calls = append(calls, call)
	}
	return calls
}

func readToolCallTag(body string, tools *Preamble) []writtenCall {
	if function, ok := strings.CutPrefix(body, "<function="); ok {
		return readFunctionTag(strings.TrimSuffix(function, "</function>"), tools)
	}
	if strings.HasPrefix(body, "{") || strings.HasPrefix(body, "[") {
		return readJSONCalls(body, tools)
	}
	name, _, _ := strings.Cut(body, "<")
	return []writtenCall{taggedCall(name, body[len(name):], glmArgument, tools)}
}

// readFunctionTag is given what follows "<function=".
func readFunctionTag(body string, tools *Preamble) []writtenCall {
	name, arguments, _ := strings.Cut(body, ">")
	if strings.HasPrefix(strings.TrimSpace(arguments), "{") {
		return []writtenCall{{name: name, arguments: arguments}}
	}
	return []writtenCall{taggedCall(name, arguments, parameterTag, tools)}
}

func readInvokeTags(body string, tools *Preamble) []writtenCall {
	var calls []writtenCall
	for _, match := range invokeTag.FindAllStringSubmatch(body, maxBlocks) {
		call := taggedCall(match[1], match[2], parameterTag, tools)
		call.doubtful = call.doubtful || match[3] == ""
		calls = append(calls, call)
	}
	return calls
}

func readNamedCalls(body string, _ *Preamble) []writtenCall {
	var calls []writtenCall
	for _, match := range namedCall.FindAllStringSubmatch(body, maxBlocks) {
		calls = append(calls, writtenCall{name: match[1], arguments: match[2]})
	}
	return calls
}

func readMistralCalls(body string, tools *Preamble) []writtenCall {
	name, arguments, named := strings.Cut(body, "[ARGS]")
	if !named || strings.HasPrefix(body, "[") {
		return readJSONCalls(body, tools)
	}
	return []writtenCall{{name: name, arguments: arguments}}
}

// taggedCall reads arguments that are pairs of a name and a value, as pair matches them.
// Such values have no quotes, so the tool's schema says which of them are text.
func taggedCall(name, body string, pair *regexp.Regexp, tools *Preamble) writtenCall {
	tool := tools.find(name)
	var arguments object[json.RawMessage]
	for _, match := range pair.FindAllStringSubmatch(body, -1) {
		key := strings.TrimSpace(match[1])
		text := strings.TrimSuffix(strings.TrimPrefix(match[2], "\n"), "\n")
		value := json.RawMessage(text)
		if tool.takesText(key) || !json.Valid(value) {
			value = mustMarshal(text)
		}
		arguments = append(arguments, member[json.RawMessage]{key, value})
	}
	leftOver := pair.ReplaceAllString(body, "")
	return writtenCall{name: name, arguments: string(mustMarshal(arguments)), doubtful: !blank(leftOver)}
}

// takesText reports whether a parameter may be a string.
func (t *offeredTool) takesText(parameter string) bool {
	if t == nil {
		return false
	}
	i := t.schema.Properties.index(parameter)
	if i < 0 {
		return false
	}
	property := t.schema.Properties[i].value
	for _, variant := range property.AnyOf {
		if variant.Type == typeString {
			return true
		}
	}
	return property.Type == typeString
}
