package model

import (
	"cmp"
	"encoding/json"
	"net/http"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

var messagesProtocol = protocol{
	encode: encodeMessages,
	authorize: func(req *Request, header http.Header) {
		header.Set("Anthropic-Version", "2023-06-01")
		if claudeVersion(req.Model.ID) >= claudeBound {
			header.Add("Anthropic-Beta", bindingBeta)
		}
		if req.Key != "" && req.Model.BearerAuth {
			header.Set("Authorization", "Bearer "+string(req.Key))
		} else if req.Key != "" {
			header.Set("X-Api-Key", string(req.Key))
		}
	},
	decoder: newMessagesDecoder,
}

// defaultMaxTokens is sent when nothing sets a cap, since this API demands one.
const defaultMaxTokens = 8192

type blockType string

const (
	typeText       blockType = "text"
	typeImage      blockType = "image"
	typeThinking   blockType = "thinking"
	typeRedacted   blockType = "redacted_thinking"
	typeToolUse    blockType = "tool_use"
	typeToolResult blockType = "tool_result"
)

type messagesPreamble struct {
	Tools    []messagesTool `json:"tools,omitempty"`
	System   []contentBlock `json:"system,omitempty"`
	Messages []messagesTurn `json:"messages"`
}

type messagesTool struct {
	Name         string       `json:"name"`
	Description  string       `json:"description,omitempty"`
	InputSchema  *schema      `json:"input_schema"`
	CacheControl cacheControl `json:"cache_control,omitzero"`
}

type messagesRequest struct {
	Messages     []messagesTurn `json:"messages"`
	Model        string         `json:"model"`
	Stream       bool           `json:"stream"`
	MaxTokens    int            `json:"max_tokens"`
	Temperature  *float64       `json:"temperature,omitempty"`
	Thinking     thinking       `json:"thinking,omitzero"`
	ToolChoice   *namedTool     `json:"tool_choice,omitempty"`
	OutputConfig struct {
		Effort effort       `json:"effort,omitempty"`
		Format *namedSchema `json:"format,omitempty"`
	} `json:"output_config,omitzero"`
}

type messagesTurn struct {
	Role    string         `json:"role"`
	Content []contentBlock `json:"content"`
}

type contentBlock struct {
	Type         blockType       `json:"type"`
	Text         string          `json:"text,omitempty"`
	Source       *imageSource    `json:"source,omitempty"`
	Thinking     *string         `json:"thinking,omitempty"` // sent even when empty
	Signature    string          `json:"signature,omitempty"`
	Data         string          `json:"data,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	Content      string          `json:"content,omitempty"`
	IsError      bool            `json:"is_error,omitempty"`
	CacheControl cacheControl    `json:"cache_control,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type cacheControl struct {
	Type string `json:"type"`
	TTL  string `json:"ttl,omitempty"`
}

func cacheFor(retention config.CacheRetention) cacheControl {
	switch retention {
	case config.CacheNone:
		return cacheControl{}
	case config.CacheLong:
		return cacheControl{Type: "ephemeral", TTL: "1h"}
	}
	return cacheControl{Type: "ephemeral"}
}

// encodeMessages sets the four cache breakpoints that a request may have: after
// the tools, which agents share; after the system prompt, less a user's notes; where the last request
// ended, as a provider looks back only 20 blocks for it; and at the end.
func encodeMessages(req *Request) (*requestBody, error) {
	cache := cacheFor(req.Model.Cache)
	history := turns(req)
	body := &messagesRequest{
		Model: req.Model.ID, Stream: true, MaxTokens: cmp.Or(req.MaxTokens, defaultMaxTokens),
		Messages: make([]messagesTurn, len(history)),
	}
	for i, t := range history {
		sent := messagesTurn{Role: t.role(), Content: contentBlocks(t)}
		if !t.assistant && i >= len(history)-3 {
			sent.Content[len(sent.Content)-1].CacheControl = cache
		}
		body.Messages[i] = sent
	}
	if last := len(history) - 1; len(history[last].results) > 0 && len(history[last].parts) > 0 {
		// Forks differ only in what follows these results, and from here the last request's end is in reach.
		before := body.Messages[last-2].Content
		before[len(before)-1].CacheControl = cacheControl{}
		body.Messages[last].Content[len(history[last].results)-1].CacheControl = cache
	}
	body.think(req)
	body.ToolChoice = req.enforced.demand.forMessages()
	if schema := req.enforced.schema; schema != nil {
		body.OutputConfig.Format = &namedSchema{Type: formatType, Schema: schema}
	}
	return encodeBody(req, describeForMessages, body)
}

func describeForMessages(p *Preamble, form preambleForm) any {
	cache := cacheFor(form.cache)
	preamble := messagesPreamble{Messages: []messagesTurn{}}
	for _, each := range p.functions(form) {
		tool := messagesTool{Name: each.Name, Description: each.Description, InputSchema: each.Parameters}
		preamble.Tools = append(preamble.Tools, tool)
	}
	if n := len(preamble.Tools); n > 0 {
		preamble.Tools[n-1].CacheControl = cache
	}
	if !blank(p.system) {
		preamble.System = []contentBlock{{Type: typeText, Text: p.system, CacheControl: cache}}
	}
	if !blank(p.notes) {
		preamble.System = append(preamble.System, contentBlock{Type: typeText, Text: p.notes})
	}
	return preamble
}

func contentBlocks(t turn) []contentBlock {
	blocks := make([]contentBlock, 0, len(t.results)+len(t.parts))
	for _, result := range t.results {
		blocks = append(blocks, contentBlock{
			Type: typeToolResult, ToolUseID: result.GetCallId(),
			Content: resultText(result), IsError: result.GetIsError(),
		})
	}
	for _, part := range t.parts {
		switch kind := part.GetKind().(type) {
		case *broodv1.Part_Text:
			blocks = append(blocks, contentBlock{Type: typeText, Text: kind.Text})
		case *broodv1.Part_Image:
			source := &imageSource{Type: "base64", MediaType: kind.Image.GetMediaType(), Data: kind.Image.GetData()}
			blocks = append(blocks, contentBlock{Type: typeImage, Source: source})
		case *broodv1.Part_ToolCall:
			input := json.RawMessage(cmp.Or(kind.ToolCall.GetArguments(), "{}"))
			blocks = append(blocks, contentBlock{
				Type: typeToolUse, ID: kind.ToolCall.GetId(), Name: kind.ToolCall.GetName(), Input: input,
			})
		case *broodv1.Part_Reasoning:
			// Thinking that was cut off before its signature would be refused.
			if r := kind.Reasoning; blockType(r.GetField()) == typeRedacted {
				blocks = append(blocks, contentBlock{Type: typeRedacted, Data: r.GetOpaque()})
			} else if r.GetSignature() != "" {
				signed := contentBlock{Type: typeThinking, Thinking: &r.Text, Signature: r.GetSignature()}
				blocks = append(blocks, signed)
			}
		}
	}
	return blocks
}
