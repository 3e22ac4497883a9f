package openai

import (
	"encoding/json"
	"net/http"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/store"
)

type completionRequest struct {
	sharedFields
	Messages            []json.RawMessage `json:"messages"`
	ReasoningEffort     string            `json:"reasoning_effort"`
	ResponseFormat      json.RawMessage   `json:"response_format"`
	MaxTokens           *int32            `json:"max_tokens"`
	MaxCompletionTokens *int32            `json:"max_completion_tokens"` // the newer name
}

func (s *Server) createCompletion(w http.ResponseWriter, req *http.Request) error {
	var body completionRequest
	if err := readBody(req, &body); err != nil {
		return err
	}
	var streamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	}
	if err := decodeObject("stream_options", body.StreamOptions, &streamOptions); err != nil {
		return err
	}
	in, err := body.parse(req)
	if err != nil {
		return err
	}
	return s.answer(w, req, in, completionForm{streamsUsage: streamOptions.IncludeUsage})
}

func (body *completionRequest) parse(req *http.Request) (*request, error) {
	in, err := newRequest(req, body.sharedFields)
	if err != nil {
		return nil, err
	}
	in.Options.IsCompletion = true
	if err := in.setEffort("reasoning_effort", body.ReasoningEffort); err != nil {
		return nil, err
	}
	if err := in.setMaxOutput("max_tokens", body.MaxTokens); err != nil {
		return nil, err
	}
	if err := in.setMaxOutput("max_completion_tokens", body.MaxCompletionTokens); err != nil {
		return nil, err
	}
	if err := in.setFormat("response_format", body.ResponseFormat); err != nil {
		return nil, err
	}
	in.Items, err = parseList("messages", body.Messages, chatMessage.parse)
	return in, err
}

type chatMessage struct {
	Role       string
	Content    content
	ToolCalls  []toolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
}

type toolCall struct {
	Index    *int   `json:"index,omitempty"` // only in a stream
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func (m chatMessage) parse() ([]*storev1.Item, error) {
	written := inputItem{Type: "message", Role: m.Role, Content: m.Content}
	if m.Role == "tool" || m.Role == "function" {
		written = inputItem{Type: "function_call_output", CallID: m.ToolCallID, Output: m.Content}
	}
	item, err := written.parse()
	items := []*storev1.Item{item}
	for _, call := range m.ToolCalls {
		items = append(items, &storev1.Item{
			Type: callItem, CallId: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments,
		})
	}
	return items, err
}

func toolCallOf(item *storev1.Item) toolCall {
	call := toolCall{ID: item.GetCallId(), Type: "function"}
	call.Function.Name = item.GetName()
	call.Function.Arguments = item.GetArguments()
	return call
}

type completion struct {
	ID      string           `json:"id"`
	Object  string           `json:"object"`
	Created int64            `json:"created"`
	Model   string           `json:"model"`
	Choices []choice         `json:"choices"`
	Usage   *completionUsage `json:"usage,omitempty"`
}

type choice struct {
	Index        int         `json:"index"`
	Message      *reply      `json:"message,omitempty"`
	Delta        *replyDelta `json:"delta,omitempty"`
	FinishReason *string     `json:"finish_reason"`
}

type reply struct {
	Role      string     `json:"role"`
	Content   *string    `json:"content"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type replyDelta struct {
	Role    string  `json:"role,omitempty"`
	Content *string `json:"content,omitempty"`
	// Reasoning is not OpenAI's, but it is where chat front ends look for what to fold away.
	Reasoning string     `json:"reasoning_content,omitempty"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type completionUsage struct {
	Prompt     int64        `json:"prompt_tokens"`
	Completion int64        `json:"completion_tokens"`
	Total      int64        `json:"total_tokens"`
	Details    cachedTokens `json:"prompt_tokens_details"`
}

type cachedTokens struct {
	Cached int64 `json:"cached_tokens"`
}

func completionOf(rec *storev1.Response, object string) completion {
	return completion{
		ID:      "chatcmpl-" + rec.GetId(),
		Object:  object,
		Created: rec.GetCreatedAt().GetSeconds(),
		Model:   rec.GetOptions().GetModel(),
	}
}

func completionUsageOf(rec *storev1.Response) *completionUsage {
	used := tokensOf(rec)
	return &completionUsage{used.input, used.output, used.input + used.output, cachedTokens{used.cached}}
}

func finishReasonOf(rec *storev1.Response) *string {
	switch {
	case len(store.CallIDs(rec.GetOutput())) > 0:
		return new("tool_calls")
	case rec.GetEnd().GetStatus() == incomplete:
		return new("length")
	default:
		return new("stop")
	}
}

type completionForm struct{ streamsUsage bool }

func (completionForm) whole(rec *storev1.Response) any {
	if hasFailed(rec) {
		return runFailure(rec.GetEnd())
	}
	message := &reply{Role: "assistant"}
	for _, item := range rec.GetOutput() {
		switch item.GetType() {
		case messageItem:
			message.Content = new(textOfItem(item))
		case callItem:
			message.ToolCalls = append(message.ToolCalls, toolCallOf(item))
		default:
		}
	}
	whole := completionOf(rec, "chat.completion")
	whole.Choices = []choice{{Message: message, FinishReason: finishReasonOf(rec)}}
	whole.Usage = completionUsageOf(rec)
	return whole
}

func (f completionForm) stream(out *wire) streamForm {
	return &chunkStream{completionForm: f, out: out}
}

// A chunkStream writes a completion's chunks. A completion has one text, so messages become its paragraphs.
type chunkStream struct {
	completionForm
	out       *wire
	chunk     completion
	separator string // comes before the next text
	calls     int
}

func (c *chunkStream) send(delta replyDelta, finishReason *string) {
	c.chunk.Choices = []choice{{Delta: &delta, FinishReason: finishReason}}
	c.out.writeEvent("", c.chunk)
}

func (c *chunkStream) begin(rec *storev1.Response) {
	c.chunk = completionOf(rec, "chat.completion.chunk")
	c.send(replyDelta{Role: "assistant", Content: new("")}, nil)
}

func (c *chunkStream) openText(string) {}

func (c *chunkStream) addText(text string) {
	c.send(replyDelta{Content: new(c.separator + text)}, nil)
	c.separator = ""
}

func (c *chunkStream) closeText(*storev1.Item, bool) { c.separator = "\n\n" }

func (c *chunkStream) addProgress(item *storev1.Item) {
	c.send(replyDelta{Reasoning: textOfItem(item) + "\n\n"}, nil)
}

func (c *chunkStream) addCall(item *storev1.Item) {
	call := toolCallOf(item)
	call.Index = new(c.calls)
	c.calls++
	c.send(replyDelta{ToolCalls: []toolCall{call}}, nil)
}

func (c *chunkStream) end(rec *storev1.Response) {
	if hasFailed(rec) {
		c.fail(runFailure(rec.GetEnd()))
		return
	}
	c.send(replyDelta{}, finishReasonOf(rec))
	if c.streamsUsage {
		c.chunk.Choices = []choice{}
		c.chunk.Usage = completionUsageOf(rec)
		c.out.writeEvent("", c.chunk)
	}
	c.out.write("data: [DONE]\n\n")
}

func (c *chunkStream) fail(body failure) { c.out.writeEvent("", body) }
