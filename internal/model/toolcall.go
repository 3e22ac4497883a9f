package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	maxName = 64
	// maxEncodings is how many times over a model's arguments may be wrapped in a JSON string.
	maxEncodings = 3
)

// CallID is nine letters and digits, the one form that every provider takes:
// six for the message and three for the call's position in it.
func CallID(seq int32, position int) string {
	const positions = 36 * 36 * 36
	digits := strconv.FormatInt(int64(max(seq, 0))*positions+int64(position), 36)
	return "000000000"[len(digits):] + digits
}

// call makes a tool call that is valid in any later request, whatever the model wrote.
func (b *block) call(tools *Preamble, stop Stop, last bool) *broodv1.ToolCall {
	name := strings.TrimSpace(b.name)
	tool := tools.find(name)
	if tool != nil {
		name = tool.name
	}
	call := &broodv1.ToolCall{Id: b.id, Name: safeName(name), Arguments: "{}", Opaque: b.opaque}
	arguments := unwrapArguments(b.text)
	none := len(arguments) == 0 || string(arguments) == "null"
	whole := isObject(arguments)
	switch {
	case stop == StopFiltered:
		call.Fault = "the provider filtered the reply that held this call"
	case stop == StopLength && (last || !whole):
		call.Fault = "the reply reached its length limit inside this call"
	case b.fault != "":
		call.Fault = b.fault
	case call.Name != name:
		call.Fault = fmt.Sprintf("%q is not a tool's name", record.Clip(name, maxName))
	case whole:
		call.Arguments = record.Clean(string(tool.restoreNames(arguments)))
	case !none:
		shown := record.Clip(record.Clean(string(arguments)), 200)
		call.Fault = "the arguments are not a complete JSON object: " + shown
	}
	return call
}

// unwrapArguments undoes a model's or a proxy's encoding of arguments that were JSON already.
func unwrapArguments(text []byte) []byte {
	text = bytes.TrimSpace(text)
	for range maxEncodings {
		if !bytes.HasPrefix(text, []byte(`"`)) {
			break
		}
		var inner string
		err := json.Unmarshal(text, &inner)
		if err != nil {
			break
		}
		text = bytes.TrimSpace([]byte(inner))
	}
	return text
}

// decoratedName matches a tool's name with what models leave around it: quotes, the namespace
// that their training used, Kimi's number of the call, and gpt-oss's next control token.
var decoratedName = regexp.MustCompile(
	`^[\s"']*(?:(?:functions?|tools?|default_api)[./:])?([\w-]+)(?::\d+|\(\))?[\s"']*(?:<\|.*)?$`)

// find returns the offered tool that a model means by a name, or nil.
func (p *Preamble) find(name string) *offeredTool {
	for i := range p.tools {
		if p.tools[i].name == name {
			return &p.tools[i]
		}
	}
	match := decoratedName.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	var alike []*offeredTool
	for i := range p.tools {
		if p.tools[i].name == match[1] {
			return &p.tools[i]
		}
		if strings.EqualFold(p.tools[i].name, match[1]) {
			alike = append(alike, &p.tools[i])
		}
	}
	if len(alike) != 1 {
		return nil
	}
	return alike[0]
}

// restoreNames gives arguments the names that the tool knows them by, where the model was shown others.
func (t *offeredTool) restoreNames(arguments []byte) []byte {
	if t == nil || len(t.realNames) == 0 {
		return arguments
	}
	fields := as[object[json.RawMessage]](arguments)
	for i, field := range fields {
		if name, renamed := t.realNames[field.name]; renamed {
			fields[i].name = name
		}
	}
	return mustMarshal(fields)
}

func isObject(text []byte) bool { return len(text) > 0 && text[0] == '{' && json.Valid(text) }

// safeName fits a name to [a-zA-Z0-9_-]{1,64}.
func safeName(name string) string {
	if name == "" {
		return "unnamed"
	}
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, record.Clip(name, maxName))
}
