package model

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

var chatProtocol = protocol{encode: encodeChat, authorize: authorizeBearer, decoder: newChatDecoder}

// The fields in which servers carry reasoning.
const (
	fieldReasoningContent = "reasoning_content"
	fieldReasoning        = "reasoning"
	fieldReasoningDetails = "reasoning_details"
)

// unsignedCall is Google's stand-in for the signature of a call that Gemini did not write.
const unsignedCall = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

type chatPreamble struct {
	Tools    []chatTool    `json:"tools,omitempty"`
	Messages []chatMessage `json:"messages"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type chatRequest struct {
	Messages      []chatMessage `json:"messages"`
	Model         string        `json:"model"`
	Stream        bool          `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
	MaxTokens           int             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int             `json:"max_completion_tokens,omitempty"`
	Temperature         *float64        `json:"temperature,omitempty"`
	ReasoningEffort     effort          `json:"reasoning_effort,omitempty"`
	Reasoning           reasoningEffort `json:"reasoning,omitzero"`
	Thinking            thinking        `json:"thinking,omitzero"`
	CacheControl        cacheControl    `json:"cache_control,omitzero"`
	PromptCacheKey      string          `json:"prompt_cache_key,omitempty"`
	ToolChoice          json.RawMessage `json:"tool_choice,omitempty"`
	ResponseFormat      *chatFormat     `json:"response_format,omitempty"`
}

type chatFormat struct {
	Type   string      `json:"type"`
	Schema namedSchema `json:"json_schema"`
}

type chatMessage struct {
	Role string `json:"role"`
	// Content is a string or paragraphs, a []chatPart if there are images, or nil beside tool calls.
	Content          any             `json:"content"`
	ToolCalls        []chatCall      `json:"tool_calls,omitempty"`
	ToolCallID       string          `json:"tool_call_id,omitempty"`
	ReasoningContent string          `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
}

type chatPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

func encodeChat(req *Request) (*requestBody, error) {
	server := vendorOf(req.Model)
	body := &chatRequest{Model: req.Model.RequestID(), Stream: true, PromptCacheKey: req.CacheKey}
	body.Messages = make([]chatMessage, 0, len(req.Messages))
	server.tune(body, req)
	body.ToolChoice = req.enforced.demand.forOpenAI(req.Model.API)
	if schema := req.enforced.schema; schema != nil {
		body.ResponseFormat = &chatFormat{formatType, namedSchema{Name: formatName, Strict: true, Schema: schema}}
	}
	for _, t := range turns(req) {
		if t.assistant {
			body.Messages = append(body.Messages, chatReply(t.parts, server, req.Model.Reasoning))
			continue
		}
		for _, result := range t.results {
			message := chatMessage{Role: roleTool, ToolCallID: result.GetCallId(), Content: resultText(result)}
			body.Messages = append(body.Messages, message)
		}
		if len(t.parts) > 0 {
			body.Messages = append(body.Messages, chatMessage{Role: roleUser, Content: chatContent(t.parts)})
		}
	}
	return encodeBody(req, describeForChat, body)
}

// describeForChat also serves Ollama, whose tools and system message have the same form.
func describeForChat(p *Preamble, form preambleForm) any {
	preamble := chatPreamble{Messages: []chatMessage{}}
	if !blank(p.system) {
		preamble.Messages = append(preamble.Messages, chatMessage{Role: roleSystem, Content: p.wholeSystem()})
	}
	for _, each := range p.functions(form) {
		preamble.Tools = append(preamble.Tools, chatTool{Type: "function", Function: each})
	}
	return preamble
}

func dataURL(image *broodv1.Image) string {
	return "data:" + image.GetMediaType() + ";base64," + base64.StdEncoding.EncodeToString(image.GetData())
}

func textOf(parts []*broodv1.Part) string { return record.Text(&broodv1.Message{Parts: parts}) }

// chatContent is a plain string where it can be, as some servers take nothing else.
func chatContent(parts []*broodv1.Part) any {
	if !slices.ContainsFunc(parts, func(part *broodv1.Part) bool { return part.GetImage() != nil }) {
		texts := make(paragraphs, len(parts))
		for i, part := range parts {
			texts[i] = part.GetText()
		}
		return texts
	}
	content := make([]chatPart, len(parts))
	for i, part := range parts {
		content[i] = chatPart{Type: "text", Text: part.GetText()}
		if image := part.GetImage(); image != nil {
			content[i].Type = "image_url"
			content[i].ImageURL.URL = dataURL(image)
		}
	}
	return content
}

func chatReply(parts []*broodv1.Part, server vendor, reasons bool) chatMessage {
	message := chatMessage{Role: roleAssistant}
	wantsReasoning := (server == deepSeek || server == moonshot) && reasons
	tagged := ""
	for _, part := range parts {
		if call := part.GetToolCall(); call != nil {
			sent := chatCall{ID: call.GetId(), Type: "function"}
			sent.Function.Name = call.GetName()
			sent.Function.Arguments = cmp.Or(call.GetArguments(), "{}")
			if !strings.HasPrefix(call.GetOpaque(), itemNotePrefix) {
				sent.ExtraContent = json.RawMessage(call.GetOpaque())
			}
			if server == gemini && len(message.ToolCalls) == 0 && len(sent.ExtraContent) == 0 {
				sent.ExtraContent = json.RawMessage(unsignedCall)
			}
			message.ToolCalls = append(message.ToolCalls, sent)
		}
		switch reasoning := part.GetReasoning(); reasoning.GetField() {
		case fieldReasoningContent:
			message.ReasoningContent += reasoning.GetText()
			wantsReasoning = true
		case fieldReasoning:
			message.Reasoning += reasoning.GetText()
		case fieldReasoningDetails:
			message.ReasoningDetails = json.RawMessage(reasoning.GetOpaque())
		case fieldThinkTag:
			tagged += reasoning.GetText()
		}
	}
	text := textOf(parts)
	if tagged != "" && len(message.ToolCalls) > 0 {
		// A model that reasons between calls needs its train of thought.
		text = "<think>" + tagged + "</think>\n\n" + text
	}
	if text != "" {
		message.Content = text
	}
	if wantsReasoning && message.ReasoningContent == "" {
		message.ReasoningContent = " " // the field must be there, and some servers refuse it empty
	}
	return message
}
