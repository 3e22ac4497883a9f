package model

import (
	"cmp"
	"encoding/json"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

var responsesProtocol = protocol{encode: encodeResponses, authorize: authorizeBearer, decoder: newResponsesDecoder}

// minOutputTokens is the lowest cap that OpenAI takes.
const minOutputTokens = 16

// The fields of reasoning parts that hold an itemNote.
const (
	fieldReasoningItem = "reasoning_item"
	fieldMessageItem   = "message_item" // stands before the text that it is about
)

type itemType string

const (
	itemMessage    itemType = "message"
	itemReasoning  itemType = "reasoning"
	itemCall       itemType = "function_call"
	itemCallOutput itemType = "function_call_output"
)

// An itemNote is what must be kept of an output item, beyond its text, to send it back. It is stored as Opaque.
type itemNote struct {
	ID        string `json:"item_id"`
	Encrypted string `json:"encrypted_content,omitempty"`
	Phase     string `json:"phase,omitempty"`
}

// itemNotePrefix tells an itemNote from what another protocol stored with a call.
const itemNotePrefix = `{"item_id":`

type responsesPreamble struct {
	Instructions string          `json:"instructions,omitempty"`
	Tools        []responsesTool `json:"tools,omitempty"`
	Input        []inputItem     `json:"input"`
}

type responsesTool struct {
	Type string `json:"type"`
	function
	// Strict is sent as false. Left out, it may make every optional parameter a required one.
	Strict bool `json:"strict"`
}

type responsesRequest struct {
	Input           []inputItem     `json:"input"`
	Model           string          `json:"model"`
	Stream          bool            `json:"stream"`
	Store           bool            `json:"store"`
	Include         []string        `json:"include,omitempty"`
	MaxOutputTokens int             `json:"max_output_tokens,omitempty"`
	Temperature     *float64        `json:"temperature,omitempty"`
	Reasoning       reasoningEffort `json:"reasoning,omitzero"`
	PromptCacheKey  string          `json:"prompt_cache_key,omitempty"`
	ToolChoice      json.RawMessage `json:"tool_choice,omitempty"`
	Text            struct {
		Format *namedSchema `json:"format"`
	} `json:"text,omitzero"`
}

type inputItem struct {
	Type      itemType   `json:"type"`
	ID        string     `json:"id,omitempty"`
	Role      string     `json:"role,omitempty"`
	Status    string     `json:"status,omitempty"`
	Phase     string     `json:"phase,omitempty"`
	Content   []itemPart `json:"content,omitempty"`
	Summary   []itemPart `json:"summary,omitzero"` // sent even when empty
	Encrypted string     `json:"encrypted_content,omitempty"`
	CallID    string     `json:"call_id,omitempty"`
	Name      string     `json:"name,omitempty"`
	Arguments string     `json:"arguments,omitempty"`
	Output    string     `json:"output,omitempty"`
}

type itemPart struct {
	Type        string     `json:"type"`
	Text        string     `json:"text,omitempty"`
	Refusal     string     `json:"refusal,omitempty"`
	ImageURL    string     `json:"image_url,omitempty"`
	Detail      string     `json:"detail,omitempty"`
	Annotations []struct{} `json:"annotations,omitzero"` // sent even when empty
}

func encodeResponses(req *Request) (*requestBody, error) {
	m := req.Model
	body := &responsesRequest{Model: m.RequestID(), Stream: true, Input: make([]inputItem, 0, len(req.Messages))}
	body.PromptCacheKey = req.CacheKey
	if req.MaxTokens > 0 {
		body.MaxOutputTokens = max(req.MaxTokens, minOutputTokens)
	}
	body.ToolChoice = req.enforced.demand.forOpenAI(m.API)
	if schema := req.enforced.schema; schema != nil {
		body.Text.Format = &namedSchema{Type: formatType, Name: formatName, Strict: true, Schema: schema}
	}
	if m.Reasoning {
		body.Include = []string{"reasoning.encrypted_content"}
		body.Reasoning.Effort = responsesEffort(m.ID, req.Thinking)
	}
	if !m.Reasoning || body.Reasoning.Effort == effortNone || vendorOf(m) != openAIProper {
		body.Temperature = m.Temperature
	}
	for _, t := range turns(req) {
		if t.assistant {
			body.Input = append(body.Input, replyItems(t.parts)...)
			continue
		}
		for _, result := range t.results {
			item := inputItem{Type: itemCallOutput, CallID: result.GetCallId(), Output: resultText(result)}
			body.Input = append(body.Input, item)
		}
		if len(t.parts) > 0 {
			body.Input = append(body.Input, userItem(t.parts))
		}
	}
	return encodeBody(req, describeForResponses, body)
}

func describeForResponses(p *Preamble, form preambleForm) any {
	preamble := responsesPreamble{Input: []inputItem{}}
	if !blank(p.system) {
		preamble.Instructions = p.wholeSystem()
	}
	for _, each := range p.functions(form) {
		preamble.Tools = append(preamble.Tools, responsesTool{Type: "function", function: each})
	}
	return preamble
}

func userItem(parts []*broodv1.Part) inputItem {
	item := inputItem{Type: itemMessage, Role: roleUser}
	for _, part := range parts {
		content := itemPart{Type: "input_text", Text: part.GetText()}
		if image := part.GetImage(); image != nil {
			content = itemPart{Type: "input_image", ImageURL: dataURL(image), Detail: "auto"}
		}
		item.Content = append(item.Content, content)
	}
	return item
}

// replyItems gives a reply back as the items that it came in. With nothing stored at the provider,
// an item's id is good only beside the encrypted reasoning that led to it, and is left out otherwise.
func replyItems(parts []*broodv1.Part) []inputItem {
	var items []inputItem
	var message itemNote // of the next text
	encrypted := false
	for _, part := range parts {
		call := part.GetToolCall()
		reasoning := part.GetReasoning()
		switch {
		case call != nil:
			items = append(items, inputItem{
				Type: itemCall, ID: as[itemNote]([]byte(call.GetOpaque())).ID,
				CallID: call.GetId(), Name: call.GetName(), Arguments: cmp.Or(call.GetArguments(), "{}"),
			})
		case reasoning.GetField() == fieldMessageItem:
			message = as[itemNote]([]byte(reasoning.GetOpaque()))
		case reasoning.GetField() == fieldReasoningItem:
			item, sendable := reasoningItem(reasoning)
			if sendable {
				items = append(items, item)
				encrypted = encrypted || item.Encrypted != ""
			}
		case reasoning == nil:
			items = appendText(items, part.GetText(), message)
			message = itemNote{}
		}
	}
	for len(items) > 0 && items[len(items)-1].Type == itemReasoning {
		items = items[:len(items)-1] // reasoning is refused without the item that follows it
	}
	for i := range items {
		if !encrypted && items[i].Type != itemReasoning {
			items[i].ID = ""
		}
	}
	return items
}

// reasoningItem returns reasoning as OpenAI sent it, encrypted, or as the servers of open models did, in plain.
func reasoningItem(reasoning *broodv1.Reasoning) (item inputItem, sendable bool) {
	note := as[itemNote]([]byte(reasoning.GetOpaque()))
	item = inputItem{Type: itemReasoning, ID: note.ID, Summary: []itemPart{}, Encrypted: note.Encrypted}
	if note.Encrypted == "" {
		item.Content = []itemPart{{Type: "reasoning_text", Text: reasoning.GetText()}}
	}
	return item, note.Encrypted != "" || reasoning.GetText() != ""
}

// appendText adds a text as a message. With no note of its own it joins a message that it follows.
func appendText(items []inputItem, text string, note itemNote) []inputItem {
	if n := len(items); n > 0 && items[n-1].Type == itemMessage && note == (itemNote{}) {
		items[n-1].Content[0].Text += "\n\n" + text
		return items
	}
	return append(items, inputItem{
		Type: itemMessage, ID: note.ID, Role: roleAssistant, Status: "completed", Phase: note.Phase,
		Content: []itemPart{{Type: "output_text", Text: text, Annotations: []struct{}{}}},
	})
}
