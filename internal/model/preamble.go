package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/brood-agents/brood/internal/config"
)

// A Tool is offered to a model. Schema is the JSON Schema of its arguments, and may be empty or malformed.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// An offeredTool is a Tool in the form that providers take.
type offeredTool struct {
	name, description string
	schema            *schema
	// realNames holds the tool's own name for each parameter that was given another.
	realNames map[string]string
}

// A Preamble is the part of a request that stays the same from call to call.
// It is encoded once for each form it is sent in, and is safe for concurrent use.
type Preamble struct {
	system string
	notes  string // the end of the system prompt, which differs from user to user
	tools  []offeredTool
	size   int
	digest uint64

	given   []Tool
	digests Parts[Digest]

	mu       sync.Mutex // guards openings
	openings map[preambleForm][]byte
}

// A preambleForm holds all that the encoding of a preamble depends on.
type preambleForm struct {
	api    config.API
	cache  config.CacheRetention
	gemini bool
}

// NewPreamble makes the tools' schemas into ones that providers take.
func NewPreamble(system string, tools []Tool) *Preamble {
	p := &Preamble{system: system, size: len(system), openings: map[preambleForm][]byte{}}
	p.given = tools
	p.digests = Parts[Digest]{toolsPart: digestOf(encodeTools(tools)), systemPart: digestOf([]byte(system))}
	toolsDigest := crc32.NewIEEE()
	for _, tool := range tools {
		fmt.Fprintln(toolsDigest, tool.Name, tool.Description, string(tool.Schema))
		offered := offeredTool{name: tool.Name, description: tool.Description, schema: portableSchema(tool.Schema)}
		offered.realNames = offered.schema.renameParameters()
		p.tools = append(p.tools, offered)
		p.size += len(tool.Name) + len(tool.Description) + len(mustMarshal(offered.schema))
	}
	p.digest = uint64(toolsDigest.Sum32())<<32 | uint64(crc32.ChecksumIEEE([]byte(system)))
	return p
}

// Digest changes with the tools or the system prompt. It is stored, and is no secret's guard.
func (p *Preamble) Digest() uint64 { return p.digest }

// HaveSameTools compares two digests.
func HaveSameTools(a, b uint64) bool { return a>>32 == b>>32 }

// WithNotes returns a preamble whose system prompt goes on with one user's notes.
// A provider's cache of what comes before them still serves every user.
func (p *Preamble) WithNotes(notes string) *Preamble {
	return &Preamble{
		system: p.system, notes: notes, tools: p.tools, size: p.size + len(notes), openings: map[preambleForm][]byte{},
		digest: p.digest ^ uint64(crc32.ChecksumIEEE([]byte(notes))),
		given:  p.given, digests: Parts[Digest]{p.digests[toolsPart], p.digests[systemPart], digestOf([]byte(notes))},
	}
}

// wholeSystem is the system prompt as one text, for providers that find a common prefix by themselves.
func (p *Preamble) wholeSystem() string {
	if p.notes == "" {
		return p.system
	}
	return p.system + "\n\n" + p.notes
}

// Size is the length in bytes of the system prompt and the tools.
func (p *Preamble) Size() int { return p.size }

// A function describes a tool, in the fields that OpenAI's protocols and Ollama's share.
type function struct {
	Name        string  `json:"name"`
	Description string  `json:"description,omitempty"`
	Parameters  *schema `json:"parameters"`
}

func (p *Preamble) functions(form preambleForm) []function {
	functions := make([]function, len(p.tools))
	for i, tool := range p.tools {
		functions[i] = function{Name: tool.name, Description: tool.description, Parameters: tool.schema}
		if form.gemini {
			functions[i].Parameters = tool.schema.forGemini()
		}
	}
	return functions
}

// opening returns the start of a body, with its list of messages left open.
func (p *Preamble) opening(form preambleForm, describe func(*Preamble, preambleForm) any) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text, encoded := p.openings[form]; encoded {
		return text
	}
	text := bytes.TrimSuffix(mustMarshal(describe(p, form)), []byte("]}"))
	if !bytes.HasSuffix(text, []byte("[")) {
		text = append(text, ',')
	}
	p.openings[form] = text
	return text
}
