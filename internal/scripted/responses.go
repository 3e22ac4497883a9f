package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// responses is OpenAI's Responses format, on a server that stores nothing.
type responses struct{ encrypts bool }

type responsesRequest struct {
	Model, Instructions string
	Stream              bool
	Store               *bool
	Include             []string
	MaxOutputTokens     int `json:"max_output_tokens"`
	Reasoning           struct{ Effort string }
	Tools               []struct {
		Type, Name string
		Parameters schema
	}
	Input []inputItem
}

type inputItem struct {
	Type, ID, Role, Name, Arguments string
	CallID                          string `json:"call_id"`
	Content, Output                 content
	Summary                         []struct{}
	Encrypted                       string `json:"encrypted_content"`
}

// errForeignReasoning has a code of its own, by which clients know to try again without the reasoning.
var errForeignReasoning = errors.New("the encrypted content could not be verified")

func (o *responses) parse(call *Call) error {
	var req responsesRequest
	err := json.Unmarshal(call.Body, &req)
	switch {
	case err != nil:
		return err
	case !req.Stream:
		return errors.New("this server only streams")
	case req.Store == nil || *req.Store:
		return errors.New("this server stores nothing: store must be false")
	case req.MaxOutputTokens != 0 && req.MaxOutputTokens < 16:
		return errors.New("max_output_tokens must be at least 16")
	case req.Reasoning.Effort == "none" && strings.HasPrefix(req.Model, "gpt-6"):
		return errors.New("reasoning.effort does not support 'none' with this model")
	}
	o.encrypts = slices.Contains(req.Include, "reasoning.encrypted_content")
	call.Model = req.Model
	call.MaxTokens = req.MaxOutputTokens
	call.System = req.Instructions
	for _, tool := range req.Tools {
		if tool.Type != "function" {
			return fmt.Errorf("tools: unknown type %q", tool.Type)
		}
		err = call.offer(tool.Name, tool.Parameters)
		if err != nil {
			return err
		}
	}
	for i := range req.Input {
		err = addItem(call, req.Input[i], req.Input[i+1:])
		if err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return nil
}

// addItem adds an item to the history. The assistant's items in a row make one message.
func addItem(call *Call, item inputItem, following []inputItem) error {
	switch {
	case item.Type == "function_call_output":
		call.Messages = append(call.Messages, Message{Role: RoleTool, CallID: item.CallID, Text: item.Output.text()})
	case item.Type == "function_call":
		reply := call.openReply()
		reply.Calls = append(reply.Calls, ToolCall{item.CallID, item.Name, item.Arguments})
	case item.Type == "reasoning":
		return checkReasoning(call, item, following)
	case item.Type != "message" && item.Type != "":
		return fmt.Errorf("unknown type %q", item.Type)
	case item.Role == RoleAssistant && item.Content.count("input_text") == 0:
		reply := call.openReply()
		reply.Text = strings.TrimPrefix(reply.Text+"\n\n"+item.Content.text(), "\n\n")
	case item.Role == RoleUser && item.Content.count("output_text") == 0:
		message := Message{Role: RoleUser, Text: item.Content.text(), Images: item.Content.count("input_image")}
		call.Messages = append(call.Messages, message)
	default:
		return fmt.Errorf("a message of the role %q cannot have this content", item.Role)
	}
	return nil
}

// openReply returns the last message if it is the assistant's, and otherwise adds one.
func (c *Call) openReply() *Message {
	if n := len(c.Messages); n == 0 || c.Messages[n-1].Role != RoleAssistant {
		c.Messages = append(c.Messages, Message{Role: RoleAssistant})
	}
	return &c.Messages[len(c.Messages)-1]
}

func checkReasoning(call *Call, item inputItem, following []inputItem) error {
	switch {
	case item.Summary == nil:
		return errors.New("summary is required")
	case item.Encrypted == "":
		return fmt.Errorf("item %q not found: items are not persisted when store is false", item.ID)
	case item.Encrypted != encrypt(call, item.ID):
		return errForeignReasoning
	case len(following) == 0 || following[0].ID == "":
		return fmt.Errorf("item %q was provided without its required following item", item.ID)
	}
	return nil
}

// encrypt ties reasoning to its item, its model and the key that paid for it.
func encrypt(call *Call, itemID string) string { return sign(call.Model, call.Key+" "+itemID) }

func (*responses) refusal(reason error) string {
	if errors.Is(reason, errForeignReasoning) {
		return openAIError(reason, quote("invalid_encrypted_content"))
	}
	return openAIError(reason, "null")
}

// responsesStream numbers the events and the items of a reply as they are added.
type responsesStream struct {
	events []event
	output []string // the items that are done
}

func (s *responsesStream) add(name, fields string) {
	numbered := fmt.Sprintf(`,"sequence_number":%d,%s`, len(s.events), fields)
	s.events = append(s.events, namedEvent("response."+name, numbered))
}

// about adds an event about the item in progress.
func (s *responsesStream) about(name, itemID, fields string) {
	s.add(name, fmt.Sprintf(`"item_id":%q,"output_index":%d,%s`, itemID, len(s.output), fields))
}

func (s *responsesStream) start(item string) {
	s.add("output_item.added", fmt.Sprintf(`"output_index":%d,"item":{%s}`, len(s.output), item))
}

func (s *responsesStream) done(item string) {
	s.add("output_item.done", fmt.Sprintf(`"output_index":%d,"item":{%s}`, len(s.output), item))
	s.output = append(s.output, "{"+item+"}")
}

func (s *responsesStream) message(id, text, phase string) {
	head := fmt.Sprintf(`"type":"message","id":%q,"role":"assistant","phase":%q`, id, phase)
	part := func(text string) string { return `{"type":"output_text","annotations":[],"text":` + quote(text) + `}` }
	s.start(head + `,"status":"in_progress","content":[]`)
	s.about("content_part.added", id, `"content_index":0,"part":`+part(""))
	for _, piece := range chunks(text) {
		s.about("output_text.delta", id, `"content_index":0,"delta":`+quote(piece))
		s.events[len(s.events)-1].paced = true
	}
	s.done(head + `,"status":"completed","content":[` + part(text) + `]`)
}

func (s *responsesStream) call(id, callID string, tool ToolCall) {
	head := fmt.Sprintf(`"type":"function_call","id":%q,"call_id":%s,"name":%s`, id, quote(callID), quote(tool.Name))
	s.start(head + `,"status":"in_progress","arguments":""`)
	for _, piece := range chunks(tool.Arguments) {
		s.about("function_call_arguments.delta", id, `"delta":`+quote(piece))
	}
	s.done(head + `,"status":"completed","arguments":` + quote(tool.Arguments))
}

func (o *responses) stream(call *Call, r Response, serial int) []event {
	var s responsesStream
	head := fmt.Sprintf(`"id":"resp_%d","object":"response","created_at":1,"model":%s`, serial, quote(call.Model))
	s.add("created", `"response":{`+head+`,"status":"in_progress","output":[]}`)
	if r.Thinking != "" {
		id := fmt.Sprint("rs_", serial)
		item := fmt.Sprintf(`"type":"reasoning","id":%q,"summary":[]`, id)
		s.start(item)
		if o.encrypts {
			item += `,"encrypted_content":` + quote(encrypt(call, id))
		}
		s.done(item)
	}
	phase := "final_answer"
	if len(r.Calls) > 0 {
		phase = "commentary"
	}
	if r.Text != "" {
		s.message(fmt.Sprint("msg_", serial), r.Text, phase)
	}
	for i, tool := range r.Calls {
		s.call(fmt.Sprintf("fc_%d_%d", serial, i), callID("call", tool, serial, i), tool)
	}
	status, details := "completed", "null"
	switch r.Finish {
	case "", FinishStop:
	case FinishLength:
		status = "incomplete"
		details = `{"reason":"max_output_tokens"}`
	default:
		status = "incomplete"
		details = `{"reason":` + quote(string(r.Finish)) + `}`
	}
	u := r.Usage
	usage := fmt.Sprintf(`{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,`+
		`"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}`,
		u.Total()-u.Output, u.Output, u.Total(), u.CacheRead, u.CacheWrite)
	s.add(status, fmt.Sprintf(`"response":{%s,"status":%q,"incomplete_details":%s,"output":[%s],"usage":%s}`,
		head, status, details, strings.Join(s.output, ","), usage))
	return s.events
}
