package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

type responsesEvent struct {
	Type     string          `json:"type"`
	ItemID   string          `json:"item_id"`
	Delta    json.RawMessage `json:"delta"` // a string in the events that brood reads
	Item     outputItem      `json:"item"`
	Response responseResult  `json:"response"`
	Error    json.RawMessage `json:"error"`
}

type outputItem struct {
	Type      itemType   `json:"type"`
	ID        string     `json:"id"`
	CallID    string     `json:"call_id"`
	Name      string     `json:"name"`
	Arguments arguments  `json:"arguments"`
	Phase     string     `json:"phase"`
	Encrypted string     `json:"encrypted_content"`
	Content   []itemPart `json:"content"`
}

// key is what the item's deltas name it by. llama-server gives a call no id but its call_id.
func (item *outputItem) key() string { return cmp.Or(item.ID, item.CallID) }

type responseResult struct {
	Model      string          `json:"model"`
	Status     string          `json:"status"`
	Output     []outputItem    `json:"output"`
	Error      json.RawMessage `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage *struct {
		Input   int64        `json:"input_tokens"`
		Output  int64        `json:"output_tokens"`
		Details cachedTokens `json:"input_tokens_details"`
		statedCost
	} `json:"usage"`
}

// A responsesDecoder reads the events of the Responses API. An item's deltas are for
// streaming; the item as it is done has the last word. Unknown events and items are passed over.
type responsesDecoder struct {
	*draft
	byKey map[string]*streamedItem
	// latest holds the newest item of each type, for proxies that give an item a new id in every event.
	latest map[itemType]*streamedItem
}

type streamedItem struct {
	*block
	itemType itemType
	note     *block // holds the item's itemNote
	streamed bool   // a delta of it has come
	done     bool
}

func newResponsesDecoder(d *draft) decoder {
	r := &responsesDecoder{draft: d, byKey: map[string]*streamedItem{}, latest: map[itemType]*streamedItem{}}
	return r.decode
}

func (r *responsesDecoder) decode(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	var event responsesEvent
	err := decodeEvent(data, &event)
	if err != nil {
		return false, err
	}
	if present(event.Error) {
		return false, streamError(event.Error)
	}
	switch event.Type {
	case "error":
		return false, streamError(data)
	case "response.output_item.added":
		r.start(&event.Item)
	case "response.output_text.delta":
		r.extend(itemMessage, &event)
	case "response.reasoning_text.delta", "response.reasoning.delta":
		r.extend(itemReasoning, &event)
	case "response.function_call_arguments.delta":
		r.extend(itemCall, &event)
	case "response.output_item.done":
		r.complete(&event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		return true, r.end(strings.TrimPrefix(event.Type, "response."), &event.Response)
	}
	return false, nil
}

// start returns nil for a type of item that brood does not know.
func (r *responsesDecoder) start(item *outputItem) *streamedItem {
	r.answering = true
	started := &streamedItem{itemType: item.Type}
	switch item.Type {
	case itemMessage:
		started.note = r.open(reasoningBlock, fieldMessageItem)
		started.block = r.open(textBlock, "")
	case itemReasoning:
		started.block = r.open(reasoningBlock, fieldReasoningItem)
		started.note = started.block
	case itemCall:
		started.block = r.open(callBlock, item.Name)
		started.note = started.block
	default:
		return nil
	}
	r.latest[item.Type] = started
	if key := item.key(); key != "" {
		r.size += len(key)
		r.byKey[key] = started
	}
	return started
}

// find returns the item that an event is about, and starts it if the server did not.
func (r *responsesDecoder) find(item *outputItem) *streamedItem {
	if known := r.byKey[item.key()]; known != nil && known.itemType == item.Type {
		return known
	}
	if latest := r.latest[item.Type]; latest != nil && !latest.done {
		return latest
	}
	return r.start(item)
}

func (r *responsesDecoder) extend(kind itemType, event *responsesEvent) {
	item := r.find(&outputItem{Type: kind, ID: event.ItemID})
	item.streamed = true
	r.write(item.block, as[string](event.Delta))
}

func (r *responsesDecoder) complete(whole *outputItem) {
	item := r.find(whole)
	if item == nil || item.done {
		return
	}
	item.done = true
	for _, part := range whole.Content {
		if part.Type == "refusal" {
			r.refuse(part.Refusal)
		} else if !item.streamed {
			r.write(item.block, part.Text)
		}
	}
	if whole.Type == itemCall {
		item.name = cmp.Or(whole.Name, item.name)
		if whole.Arguments != "" {
			r.size -= len(item.text)
			item.text = nil
			r.write(item.block, string(whole.Arguments))
		}
	}
	note := itemNote{ID: whole.ID, Encrypted: whole.Encrypted, Phase: whole.Phase}
	if note != (itemNote{}) {
		r.setOpaque(item.note, string(mustMarshal(note)))
	}
}

func (r *responsesDecoder) end(status string, result *responseResult) error {
	r.answeredBy = result.Model
	if usage := result.Usage; usage != nil {
		r.usage = usage.Details.within(usage.Input, usage.Output)
		r.noteCost(&usage.statedCost)
	}
	if present(result.Error) {
		return streamError(result.Error)
	}
	r.answering = true
	onlyHere := len(r.blocks) == 0 // the server sent no event for any item
	for i := range min(len(result.Output), maxBlocks) {
		item := &result.Output[i]
		if onlyHere || r.byKey[item.key()] != nil {
			r.complete(item)
		}
	}
	reason := cmp.Or(result.Incomplete.Reason, result.Status, status)
	if reason == "completed" && r.cutByLlamaServer() {
		reason = "max_output_tokens"
	}
	r.finish(reason)
	return nil
}

// cutByLlamaServer reports whether the reply ended at its cap or at the end of the window, both of which
// llama-server calls complete. It does not state its window, but the usual sizes are multiples of 4,096.
func (r *responsesDecoder) cutByLlamaServer() bool {
	const windowUnit = 4096
	if r.usage.output <= 0 {
		return false
	}
	total := r.usage.input + r.usage.cacheRead + r.usage.output
	filledWindow := total == int64(r.req.Model.ContextWindow) || total%windowUnit == 0
	return r.usage.output == int64(r.req.MaxTokens) || r.server == "llama.cpp" && filledWindow
}
