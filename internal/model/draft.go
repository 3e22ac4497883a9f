package model

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	maxReply  = 16 << 20
	maxBlocks = 4096
)

func tooLong() *Error {
	message := fmt.Sprintf("the reply is over the limit of %d MiB or %d parts", maxReply>>20, maxBlocks)
	return &Error{Kind: Rejected, Message: message}
}

type blockKind int

const (
	textBlock blockKind = iota
	reasoningBlock
	callBlock
)

// A block is one part of a reply as it streams in.
type block struct {
	kind blockKind
	// text is the reasoning or the call's arguments. A text block's is in its splitter.
	text, signature []byte
	splitter        *splitter
	// name is the tool's name, or the field that carried the reasoning.
	name   string
	opaque string
	id     string // of a call: brood's own
	fault  string // of a call: why it must not run, if that is known before its arguments are read
}

// A draft gathers a streaming reply.
type draft struct {
	req        *Request
	show       func(string) // may be nil
	blocks     []*block
	lastText   *block
	calls      int
	size       int // bytes kept so far
	usage      tokens
	cost       *float64 // in dollars, if the provider has stated it
	limits     RateLimits
	server     string // the response's Server header
	answeredBy string // the model that the response names

	accepted  bool // the provider answered with status 200
	answering bool // it has read the prompt, and the reply has begun
	ended     bool // it said why the reply ended, so no more of it will come
	stop      Stop
	// stopDetail is why the reply was refused.
	stopDetail []byte
	// abandoned is set if the reply ended in a way that makes it worthless.
	abandoned *Error
	// seal, if set, completes the blocks once the reply is whole.
	seal func()
}

func newDraft(req *Request) *draft { return &draft{req: req, show: req.OnText} }

// readGathered is read, with fewer wake-ups for a long and fast stream.
// conn is the connection that the stream has to itself, or nil.
func (d *draft) readGathered(stream io.Reader, conn net.Conn, api *protocol) error {
	gathered := &gatherer{stream: stream, conn: conn, onText: d.show}
	defer gathered.stop()
	if d.show != nil {
		d.show = gathered.show
	}
	return d.read(gathered, api)
}

// read decodes a stream. It returns nil if the reply is whole.
func (d *draft) read(stream io.Reader, api *protocol) error {
	events := newEvents(stream, api.jsonLines)
	defer events.close()
	decode := api.decoder(d)
	for first := true; ; first = false {
		data, err := events.next()
		if first && errors.Is(err, io.EOF) && len(events.stray) > len("event") { // not a field cut short
			return strayError(events.stray)
		}
		if err != nil {
			return d.outcome(err)
		}
		wasAnswering := d.answering
		last, err := decode(data)
		if err == nil && d.answering && !wasAnswering && d.req.OnBegin != nil {
			d.req.OnBegin(d.limits, d.reported())
		}
		if d.req.Received != nil {
			d.req.Received.Store(int64(d.size))
		}
		if d.size > maxReply || len(d.blocks) > maxBlocks {
			return tooLong()
		}
		if last || err != nil {
			return d.outcome(err)
		}
	}
}

// outcome judges a stream that is over, for the reason err if that is not nil.
func (d *draft) outcome(err error) error {
	failure, stated := errors.AsType[*Error](err)
	switch {
	case stated:
		return failure
	case d.abandoned != nil:
		return d.abandoned
	case d.ended:
		return nil // only the usage can be missing, and that is estimated
	case err == nil || errors.Is(err, io.EOF):
		return errors.New("the stream ended before the reply did")
	}
	return fmt.Errorf("the stream broke: %w", err)
}

// finish takes the provider's word for why the reply ended. Proxies pass on the words of
// other protocols, so all four share one list. A word that is not on it is no success.
func (d *draft) finish(reason string) {
	if reason == "" {
		return
	}
	d.ended = true
	word, _, _ := strings.Cut(strings.ToLower(reason), ":")
	switch word {
	case "stop", "end_turn", "stop_sequence", "tool_calls", "tool_call", "tool_use", "function_call",
		"eos", "eos_token", "end", "complete", "completed", "finished", "normal":
	case "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded",
		"max_messages", "pause_turn":
		if d.stop != StopFiltered {
			d.stop = StopLength
		}
	case "content_filter", "content_filtered", "refusal", "safety", "sensitive", "recitation",
		"prohibited_content", "blocklist", "spii", "guardrail_intervened":
		if len(d.stopDetail) == 0 {
			d.refuse(reason)
		}
	default:
		d.abandoned = &Error{Kind: Transient, Message: "the provider gave up on the reply: " + reason}
	}
}

// refuse marks the reply as refused, and adds to the reason.
func (d *draft) refuse(reason string) {
	d.stop = StopFiltered
	d.stopDetail = append(d.stopDetail, reason...)
	d.size += len(reason)
}

func (d *draft) open(kind blockKind, name string) *block {
	b := &block{kind: kind, name: name}
	switch kind {
	case callBlock:
		b.id = CallID(d.req.Seq, d.calls)
		d.calls++
	case textBlock:
		if d.lastText != nil {
			d.lastText.splitter.flush(StopDone) // so that text is shown in order
		}
		b.splitter = &splitter{show: d.show, tools: d.req.Preamble}
		d.lastText = b
	}
	d.size += len(name)
	d.blocks = append(d.blocks, b)
	return b
}

func (d *draft) write(b *block, text string) {
	d.size += len(text)
	if b.kind == textBlock {
		b.splitter.write(text)
		return
	}
	b.text = append(b.text, text...)
}

// writeTo writes to b, which it opens first if it is nil, and returns it.
func (d *draft) writeTo(b *block, kind blockKind, name, text string) *block {
	if b == nil {
		b = d.open(kind, name)
	}
	d.write(b, text)
	return b
}

func (d *draft) setOpaque(b *block, opaque string) {
	d.size += len(opaque) - len(b.opaque)
	b.opaque = record.Clean(opaque)
}

func (d *draft) reply() *Reply {
	if d.seal != nil {
		d.seal()
	}
	message := &broodv1.Message{Role: record.Assistant, Model: d.req.Model.Ref(), Seq: d.req.Seq}
	blocks := d.splitBlocks()
	for i, b := range blocks {
		switch b.kind {
		case callBlock:
			call := b.call(d.req.Preamble, d.stop, i == len(blocks)-1)
			message.Parts = append(message.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
		case reasoningBlock:
			reasoning := &broodv1.Reasoning{
				Text: string(b.text), Signature: string(b.signature), Opaque: b.opaque, Field: b.name,
			}
			message.Parts = append(message.Parts, &broodv1.Part{Kind: &broodv1.Part_Reasoning{Reasoning: reasoning}})
		case textBlock:
			message.Parts = append(message.Parts, record.TextPart(string(b.text)))
		}
	}
	message.Usage = d.finalUsage()
	reply := &Reply{Message: message, Stop: d.stop, AnsweredBy: record.Clip(record.Clean(d.answeredBy), maxMessage)}
	if d.stop == StopFiltered {
		reply.StopDetail = presentable(string(d.stopDetail), d.req)
	}
	return reply
}

// splitBlocks returns the blocks, with each text block replaced by the reasoning, the text and the calls in it.
func (d *draft) splitBlocks() []*block {
	// A model that can make real calls is more likely to be quoting one, perhaps from a page that it read.
	makesRealCalls := d.calls > 0 || isClaudeOrOpenAI(d.req.Model.ID)
	blocks := make([]*block, 0, len(d.blocks))
	for _, b := range d.blocks {
		if b.kind != textBlock {
			blocks = append(blocks, b)
			continue
		}
		split := b.splitter
		split.flush(d.stop)
		if len(split.reasoning) > 0 {
			blocks = append(blocks, &block{kind: reasoningBlock, name: fieldThinkTag, text: split.reasoning})
		}
		if len(split.visible) > 0 {
			b.text = split.visible
			blocks = append(blocks, b)
		}
		for _, written := range split.calls[:min(len(split.calls), max(maxBlocks-d.calls, 0))] {
			call := &block{kind: callBlock, name: written.name, text: []byte(written.arguments)}
			call.id = CallID(d.req.Seq, d.calls)
			d.calls++
			if written.doubtful || makesRealCalls {
				call.fault = "this call was written as text, so it did not run; make it as a tool call"
			}
			blocks = append(blocks, call)
		}
	}
	return blocks
}
