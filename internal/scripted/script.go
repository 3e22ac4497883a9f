package scripted

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Role says who a message is from.
type Role = string

// The roles. System text is in Call.System.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Call is one valid request, in the same form for every API.
type Call struct {
	// Context is done when the client leaves, or the call is over.
	Context            context.Context
	Model, Key, System string
	Tools              []string
	MaxTokens          int
	// Messages leaves out the filler that a client puts between tool results and a user's message.
	Messages []Message
	URL      *url.URL
	Header   http.Header
	Body     []byte
	// Headings are the times and limits that brood put above users' messages. They are not in Messages.
	Headings []string
}

// A Message is one entry of a call's history. Each tool result is a message of its own.
type Message struct {
	Role   Role
	Text   string
	Calls  []ToolCall
	Images int
	// CallID is the call that a tool's message answers.
	CallID string
}

// A ToolCall is a model's request to run a tool. In a Response, an empty ID is made up.
type ToolCall struct{ ID, Name, Arguments string }

// Task is the text of the first user message.
func (c *Call) Task() string {
	for _, m := range c.Messages {
		if m.Role == RoleUser {
			return m.Text
		}
	}
	return ""
}

// Last is the text of the last message.
func (c *Call) Last() string { return c.Messages[len(c.Messages)-1].Text }

// Text joins the text of all messages, a line apart.
func (c *Call) Text() string {
	texts := make([]string, len(c.Messages))
	for i, m := range c.Messages {
		texts[i] = m.Text
	}
	return strings.Join(texts, "\n")
}

// Replies counts the assistant's messages so far.
func (c *Call) Replies() int {
	n := 0
	for _, m := range c.Messages {
		if m.Role == RoleAssistant {
			n++
		}
	}
	return n
}

// Finish is why a reply ended, in the words of chat completions. The other formats' are derived from them.
type Finish string

// The reasons. Empty means that the model was done.
const (
	FinishStop     Finish = "stop"
	FinishLength   Finish = "length"
	FinishFiltered Finish = "content_filter"
)

// Usage counts tokens. Input leaves out those read from or written to a cache.
type Usage struct{ Input, Output, CacheRead, CacheWrite int64 }

// Total counts tokens of every kind.
func (u Usage) Total() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// A Response is a script's answer to a call.
type Response struct {
	Text, Thinking string
	Calls          []ToolCall
	Finish         Finish
	// Usage, if zero, is a token for every four bytes. Output is never above the call's MaxTokens.
	Usage Usage
	// Pace is the delay between chunks of text.
	Pace time.Duration

	// Status, if set, is sent with Body in place of a stream.
	Status int
	Body   string
	Header http.Header
	// Cut ends the stream half way, before its finish reason.
	Cut bool
	// Stall sends the headers and then nothing, until the client leaves.
	Stall bool
	// Raw, if set, is the exact stream.
	Raw string
}

// Say answers with text.
func Say(text string) Response { return Response{Text: text} }

// Use answers with tool calls.
func Use(calls ...ToolCall) Response { return Response{Calls: calls} }

// Fail answers with an HTTP error.
func Fail(status int, body string) Response { return Response{Status: status, Body: body} }

// Tool calls a tool. The arguments are sent as they are, valid or not.
func Tool(name, argsJSON string) ToolCall { return ToolCall{Name: name, Arguments: argsJSON} }

// Spawn calls sessions_spawn.
func Spawn(task string) ToolCall { return Tool("sessions_spawn", `{"task":`+quote(task)+`}`) }

// Yield calls sessions_yield.
func Yield() ToolCall { return Tool("sessions_yield", "{}") }

// quote writes text as a JSON string.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}
