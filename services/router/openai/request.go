package openai

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	keyHeader     = "Idempotency-Key"
	agentHeader   = "X-Openclaw-Agent-Id"
	sessionHeader = "X-Openclaw-Session-Key"
	modelHeader   = "X-Openclaw-Model"
	channelHeader = "X-Openclaw-Message-Channel"

	maxTemperature = 2
	anyObject      = `{"type":"object"}`
)

// A request is what a call to create a response or a chat completion asks for. Its exported fields are what it
// means, and make its digest. Digests are stored, so a new field must be left out of the JSON while it is empty.
type request struct {
	Options    *storev1.ResponseOptions
	Items      []*storev1.Item
	Tools      []*storev1.CallerTool `json:",omitempty"`
	ToolChoice *storev1.ToolChoice   `json:",omitempty"`
	// Schema is what the reply must fit, and SchemaAbout what the model is told of it.
	Schema, SchemaAbout string `json:",omitempty"`
	Thinking            string `json:",omitempty"`
	// These come from headers.
	AgentID, Session, RealModel, Channel string `json:",omitempty"`

	stream bool
}

// sharedFields are the same in both kinds of request.
type sharedFields struct {
	Model             string            `json:"model"`
	User              string            `json:"user"`
	SafetyIdentifier  string            `json:"safety_identifier"` // the newer name of user
	Temperature       *float64          `json:"temperature"`
	Metadata          map[string]string `json:"metadata"`
	Tools             []json.RawMessage `json:"tools"`
	ToolChoice        json.RawMessage   `json:"tool_choice"`
	ParallelToolCalls *bool             `json:"parallel_tool_calls"`
	Stream            bool              `json:"stream"`
	StreamOptions     json.RawMessage   `json:"stream_options"`
	// PromptCacheKey asks that requests share a cache, which those of one agent do anyway.
	PromptCacheKey string `json:"prompt_cache_key"`
}

func header(req *http.Request, name string) string { return record.Clean(req.Header.Get(name)) }

func newRequest(req *http.Request, fields sharedFields) (*request, error) {
	names := []string{fields.User, fields.SafetyIdentifier, namedUser(req)}
	user := cmp.Or(names...)
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return name != "" && name != user }):
		return nil, invalid("user and safety_identifier name two users; give one of them")
	case fields.Temperature != nil && (*fields.Temperature < 0 || *fields.Temperature > maxTemperature):
		return nil, invalid("temperature must be from 0 to %d", maxTemperature)
	}
	in := &request{
		Options: &storev1.ResponseOptions{
			Model:          cmp.Or(fields.Model, defaultModel),
			User:           user,
			Temperature:    fields.Temperature,
			Metadata:       fields.Metadata,
			OneCallAtATime: fields.ParallelToolCalls != nil && !*fields.ParallelToolCalls,
			PromptCacheKey: fields.PromptCacheKey,
		},
		AgentID:   header(req, agentHeader),
		Session:   header(req, sessionHeader),
		RealModel: header(req, modelHeader),
		Channel:   header(req, channelHeader),
		stream:    fields.Stream,
	}
	if isPlain(fields.Model) {
		in.Session = "" // a front end sends its chat's headers with its requests for titles too
	}
	if err := validate.Metadata(fields.Metadata); err != nil {
		return nil, err
	}
	if err := in.setTools(fields.Tools); err != nil {
		return nil, err
	}
	return in, in.setToolChoice(fields.ToolChoice)
}

// A function is written into its tool in a response's request, and one level below in a completion's.
type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      bool            `json:"strict"` // arguments are always checked
}

func (in *request) setTools(tools []json.RawMessage) error {
	for i, data := range tools {
		path := fmt.Sprintf("tools[%d]", i)
		var tool struct {
			function
			Type     string          `json:"type"`
			Function json.RawMessage `json:"function"`
		}
		err := decodeObject(path, data, &tool)
		if tool.Type != "function" {
			return invalid(`%s.type must be "function": an agent has its own tools for the rest`, path)
		}
		if err != nil {
			return err
		}
		err = decodeObject(path+".function", tool.Function, &tool.function)
		if err != nil {
			return err
		}
		described := &storev1.CallerTool{Name: tool.Name, Description: tool.Description, Schema: given(tool.Parameters)}
		in.Tools = append(in.Tools, described)
	}
	if len(in.Tools) > 0 && isPlain(in.Options.GetModel()) {
		return invalid("tools cannot be honoured: the model %s has none", plainModel)
	}
	return validate.CallerTools(&storev1.CallerTools{Tools: in.Tools})
}

func (in *request) toolNames() (names []string) {
	for _, tool := range in.Tools {
		names = append(names, tool.GetName())
	}
	return names
}

var noTools = &storev1.ToolChoice{Mode: storev1.ToolMode_TOOL_MODE_NONE}

func (in *request) setToolChoice(data json.RawMessage) error {
	switch given(data) {
	case "", `"auto"`:
	case `"none"`:
		in.ToolChoice = noTools
	case `"required"`:
		in.ToolChoice = &storev1.ToolChoice{Mode: storev1.ToolMode_TOOL_MODE_REQUIRED}
		if len(in.Tools) == 0 {
			return invalid(`tool_choice "required" needs tools`)
		}
	default:
		var named struct {
			Type, Name string
			Function   struct{ Name string }
		}
		err := json.Unmarshal(data, &named)
		name := cmp.Or(named.Name, named.Function.Name)
		in.ToolChoice = &storev1.ToolChoice{Mode: storev1.ToolMode_TOOL_MODE_REQUIRED, Name: name}
		if err != nil || named.Type != "function" || !slices.Contains(in.toolNames(), name) {
			return invalid(`tool_choice must be "auto", "none" or "required", or name one of the functions in tools`)
		}
	}
	return nil
}

// A namedSchema is written into its format in a response's request, and one level below in a completion's.
type namedSchema struct {
	Name        string          `json:"name"` // only a label
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	Strict      bool            `json:"strict"` // the reply is always checked
}

func (in *request) setFormat(path string, data json.RawMessage) error {
	if given(data) == "" {
		return nil
	}
	var format struct {
		namedSchema
		Type       string          `json:"type"`
		JSONSchema json.RawMessage `json:"json_schema"`
	}
	if err := decodeObject(path, data, &format); err != nil {
		return err
	}
	if err := decodeObject(path+".json_schema", format.JSONSchema, &format.namedSchema); err != nil {
		return err
	}
	in.Schema = given(format.Schema)
	in.SchemaAbout = format.Description
	switch {
	case format.Type == "text" && in.Schema == "":
		return nil
	case format.Type == "json_object" && in.Schema == "":
		in.Schema = anyObject
		return nil
	case format.Type == "json_schema" && in.Schema != "":
		return validate.Schema(path+".schema", in.Schema)
	default:
		return invalid("%s must have the type text or json_object, or the type json_schema and a schema", path)
	}
}

func (in *request) setEffort(field, effort string) error {
	in.Thinking = effort
	if effort == "none" {
		in.Thinking = "off"
	}
	if _, err := config.ParseThinking(in.Thinking); err != nil {
		return invalid("%s cannot be honoured as the level of %v", field, err)
	}
	return nil
}

func (in *request) setMaxOutput(field string, tokens *int32) error {
	if tokens == nil {
		return nil
	}
	if *tokens < 1 {
		return invalid("%s must be at least 1", field)
	}
	in.Options.MaxOutputTokens = *tokens
	return nil
}

func digestOf(data []byte) []byte {
	digest := sha256.Sum256(data)
	return digest[:]
}

func (in *request) digest() ([]byte, error) {
	meaning, err := json.Marshal(in)
	return digestOf(meaning), err
}

// guidance lists the request's instructions and system messages.
func (in *request) guidance() []string {
	texts := []string{in.Options.GetInstructions()}
	for _, item := range in.Items {
		if isGuidance(item) {
			texts = append(texts, textOfItem(item))
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" })
}

// results returns the functions' results that the request ends with, by their calls' ids. It has none
// if the user has said anything since.
func (in *request) results() map[string]string {
	results := map[string]string{}
	for _, item := range slices.Backward(in.Items) {
		if item.GetRole() == userRole {
			break
		}
		if item.GetType() == resultItem {
			results[item.GetCallId()] = textOfItem(item)
		}
	}
	return results
}

// lastCallID names the last function call that the request's items speak of, if any.
func (in *request) lastCallID() string {
	for _, item := range slices.Backward(in.Items) {
		if item.GetCallId() != "" {
			return item.GetCallId()
		}
	}
	return ""
}
