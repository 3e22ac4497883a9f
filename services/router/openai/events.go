package openai

import (
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/record"
)

type responseForm struct{}

func (responseForm) whole(rec *storev1.Response) any { return showResponse(rec) }
func (responseForm) stream(out *wire) streamForm     { return &eventStream{out: out, after: -1} }

// An event has the fields of all types of event. Some clients throw at a type that OpenAI does not have.
type event struct {
	Type           string         `json:"type"`
	SequenceNumber int            `json:"sequence_number"`
	Response       *shownResponse `json:"response,omitempty"`
	ItemID         string         `json:"item_id,omitempty"`
	OutputIndex    *int           `json:"output_index,omitempty"`
	ContentIndex   *int           `json:"content_index,omitempty"`
	SummaryIndex   *int           `json:"summary_index,omitempty"`
	Item           *shownItem     `json:"item,omitempty"`
	Part           *shownPart     `json:"part,omitempty"`
	Delta          *string        `json:"delta,omitempty"`
	Text           *string        `json:"text,omitempty"`
	Logprobs       []struct{}     `json:"logprobs,omitzero"`
	Name           string         `json:"name,omitempty"`
	Arguments      *string        `json:"arguments,omitempty"`
	// Clients differ in where they look for an error.
	Error   *errorDetail `json:"error,omitempty"`
	Code    string       `json:"code,omitempty"`
	Message string       `json:"message,omitempty"`
}

// An eventStream writes a response's events. Streams are resumed by their
// numbers, so the events that an item gives must stay as they are.
type eventStream struct {
	out    *wire
	after  int // events up to this number are left out
	events int // how many there have been
	index  int // of the open item
	itemID string
}

func (s *eventStream) send(kind string, e event) {
	e.Type = kind
	e.SequenceNumber = s.events
	s.events++
	if e.SequenceNumber > s.after {
		s.out.writeEvent(kind, e)
	}
}

// sendOfItem sends an event about the open item.
func (s *eventStream) sendOfItem(kind string, e event) {
	e.ItemID = s.itemID
	e.OutputIndex = &s.index
	s.send(kind, e)
}

func (s *eventStream) openItem(item shownItem) {
	item.Status = inProgress
	s.itemID = item.ID
	s.send("response.output_item.added", event{OutputIndex: &s.index, Item: &item})
}

func (s *eventStream) closeItem(item shownItem) {
	s.send("response.output_item.done", event{OutputIndex: &s.index, Item: &item})
	s.index++
}

func (s *eventStream) begin(rec *storev1.Response) {
	s.send("response.created", event{Response: showBeginning(rec)})
	s.send("response.in_progress", event{Response: showBeginning(rec)})
}

func (s *eventStream) openText(itemID string) {
	s.openItem(showItem(&storev1.Item{Id: itemID, Type: messageItem, Role: assistantRole}))
	s.sendOfItem("response.content_part.added", event{ContentIndex: new(0), Part: new(outputText(""))})
}

func (s *eventStream) addText(text string) {
	s.sendOfItem("response.output_text.delta", event{ContentIndex: new(0), Delta: &text, Logprobs: []struct{}{}})
}

func (s *eventStream) closeText(item *storev1.Item, whole bool) {
	text := textOfItem(item)
	s.sendOfItem("response.output_text.done", event{ContentIndex: new(0), Text: &text, Logprobs: []struct{}{}})
	s.sendOfItem("response.content_part.done", event{ContentIndex: new(0), Part: new(outputText(text))})
	shown := showItem(item)
	if !whole {
		shown.Status = record.Word(incomplete)
	}
	s.closeItem(shown)
}

func (s *eventStream) addProgress(item *storev1.Item) {
	s.openItem(showItem(&storev1.Item{Id: item.GetId(), Type: reasoningItem}))
	for i, part := range item.GetParts() {
		text := part.GetText()
		s.sendOfItem("response.reasoning_summary_part.added", event{SummaryIndex: &i, Part: new(summaryText(""))})
		s.sendOfItem("response.reasoning_summary_text.delta", event{SummaryIndex: &i, Delta: &text})
		s.sendOfItem("response.reasoning_summary_text.done", event{SummaryIndex: &i, Text: &text})
		s.sendOfItem("response.reasoning_summary_part.done", event{SummaryIndex: &i, Part: new(summaryText(text))})
	}
	s.closeItem(showItem(item))
}

func (s *eventStream) addCall(item *storev1.Item) {
	shown := showItem(item)
	opened := shown
	opened.Arguments = new("")
	s.openItem(opened)
	s.sendOfItem("response.function_call_arguments.delta", event{Delta: shown.Arguments})
	s.sendOfItem("response.function_call_arguments.done", event{Name: shown.Name, Arguments: shown.Arguments})
	s.closeItem(shown)
}

func (s *eventStream) end(rec *storev1.Response) {
	last := event{Response: showResponse(rec)}
	switch status := rec.GetEnd().GetStatus(); {
	case status == completed:
		s.send("response.completed", last)
	case status == incomplete, status == cancelled && rec.GetOptions().GetBackground():
		s.send("response.incomplete", last)
	default:
		s.send("error", errorEvent(runFailure(rec.GetEnd())))
		s.send("response.failed", last)
	}
}

func errorEvent(body failure) event {
	return event{Type: "error", Error: &body.Error, Code: body.Error.Code, Message: body.Error.Message}
}

// fail repeats the last number, since the error is no event of the response, and a client resumes after that number.
func (s *eventStream) fail(body failure) {
	e := errorEvent(body)
	e.SequenceNumber = max(s.events-1, s.after)
	s.out.writeEvent(e.Type, e)
}
