package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	maxReply  = 16 << 20
	maxBlocks = 4096
	maxName   = 64
	// maxCount is above any real count of tokens, and keeps sums from overflowing.
	maxCount = 1 << 32
	// These estimate usage when a provider reports none.
	bytesPerToken  = 4
	tokensPerImage = 1600
)

func tooLong() *Error {
	return &Error{Kind: Rejected, Message: fmt.Sprintf("the reply is over the limit of %d MiB or %d parts", maxReply>>20, maxBlocks)}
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
	// text is the visible text, the reasoning or the call's arguments.
	text, signature []byte
	// name is the tool's name, or the field that carried the reasoning.
	name   string
	opaque string
	id     string // of a call: brood's own
}

// tokens is usage as a provider reports it. input leaves out what was cached.
type tokens struct{ input, output, cacheRead, cacheWrite int64 }

// A draft gathers a streaming reply.
type draft struct {
	req    *Request
	blocks []*block
	calls  int
	size   int // bytes kept so far
	usage  tokens
	limits RateLimits
	stop   Stop
	began  bool // the provider accepted the request
	ended  bool // the provider said why the reply ended, so it is whole
	// seal, if set, completes the blocks once the reply is whole.
	seal func()
}

// read decodes a stream. It returns nil if the reply is whole.
func (d *draft) read(stream io.Reader, decode decoder) error {
	events := newEvents(stream)
	defer events.close()
	for first := true; ; first = false {
		data, err := events.next()
		last := false
		if err == nil {
			last, err = decode(data)
		}
		if first && err == nil && d.req.OnBegin != nil {
			d.req.OnBegin(d.limits, d.reported())
		}
		if d.req.Received != nil {
			d.req.Received.Store(int64(d.size))
		}
		if d.size > maxReply || len(d.blocks) > maxBlocks {
			return tooLong()
		}
		if err == nil && !last {
			continue
		}
		var failure *Error
		switch {
		case errors.As(err, &failure):
			return failure
		case d.ended:
			return nil // only the usage can be missing, and that is estimated
		case first && errors.Is(err, io.EOF) && len(events.stray) > len("event"): // not a field cut short
			return strayError(events.stray)
		case err == nil || errors.Is(err, io.EOF):
			return errors.New("the stream ended before the reply did")
		}
		return fmt.Errorf("the stream broke: %w", err)
	}
}

func (d *draft) open(kind blockKind, name string) *block {
	b := &block{kind: kind, name: name}
	if kind == callBlock {
		b.id = callID(d.req.Seq, d.calls)
		d.calls++
	}
	d.size += len(name)
	d.blocks = append(d.blocks, b)
	return b
}

func (d *draft) write(b *block, text string) {
	b.text = append(b.text, text...)
	d.size += len(text)
	if b.kind == textBlock && text != "" && d.req.OnText != nil {
		d.req.OnText(text)
	}
}

func (d *draft) setOpaque(b *block, opaque string) {
	d.size += len(opaque) - len(b.opaque)
	b.opaque = record.Clean(opaque)
}

// callID is nine letters and digits, the one form that every provider takes:
// six for the message and three for the call's position in it.
func callID(seq int32, position int) string {
	const positions = 36 * 36 * 36
	digits := strconv.FormatInt(int64(max(seq, 0))*positions+int64(position), 36)
	return "000000000"[len(digits):] + digits
}

func (d *draft) reply() *Reply {
	if d.seal != nil {
		d.seal()
	}
	message := &broodv1.Message{Role: record.Assistant, Model: d.req.Model.Ref(), Seq: d.req.Seq}
	for i, b := range d.blocks {
		switch {
		case b.kind == callBlock:
			call := b.call(d.stop, i == len(d.blocks)-1)
			message.Parts = append(message.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
		case b.kind == reasoningBlock:
			reasoning := &broodv1.Reasoning{Text: string(b.text), Signature: string(b.signature), Opaque: b.opaque, Field: b.name}
			message.Parts = append(message.Parts, &broodv1.Part{Kind: &broodv1.Part_Reasoning{Reasoning: reasoning}})
		case len(b.text) > 0:
			message.Parts = append(message.Parts, record.TextPart(string(b.text)))
		}
	}
	if d.lacksInput() {
		d.usage.input = estimateInput(d.req)
	}
	if d.usage.output <= 0 {
		d.usage.output = d.estimateOutput()
	}
	message.Usage = d.priced(d.usage)
	message.Usage.ModelCalls = 1
	return &Reply{Message: message, Stop: d.stop}
}

// call makes a tool call that is valid in any later request, whatever the model wrote.
func (b *block) call(stop Stop, last bool) *broodv1.ToolCall {
	call := &broodv1.ToolCall{Id: b.id, Name: safeName(b.name), Arguments: "{}", Opaque: b.opaque}
	arguments := bytes.TrimSpace(b.text)
	none := len(arguments) == 0 || string(arguments) == "null"
	whole := isObject(arguments)
	switch {
	case stop == StopFiltered:
		call.Fault = "the provider filtered the reply that held this call"
	case stop == StopLength && (last || !whole):
		call.Fault = "the reply reached its length limit inside this call"
	case call.Name != b.name:
		call.Fault = fmt.Sprintf("%q is not a tool's name", record.Clip(b.name, maxName))
	case whole:
		call.Arguments = record.Clean(string(arguments))
	case !none:
		call.Fault = "the arguments are not a complete JSON object: " + record.Clip(record.Clean(string(arguments)), 200)
	}
	return call
}

func isObject(text []byte) bool { return len(text) > 0 && text[0] == '{' && json.Valid(text) }

// safeName fits a name to [a-zA-Z0-9_-]{1,64}.
func safeName(name string) string {
	if name == "" {
		return "unnamed"
	}
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, record.Clip(name, maxName))
}

// reported is the usage that the provider has stated so far, or nil.
func (d *draft) reported() *broodv1.Usage {
	if d.usage == (tokens{}) {
		return nil
	}
	return d.priced(d.usage)
}

// unreported estimates what a broken stream used beyond what was reported.
func (d *draft) unreported() *broodv1.Usage {
	rest := tokens{output: d.estimateOutput() - max(d.usage.output, 0)}
	if d.lacksInput() {
		rest.input = estimateInput(d.req)
	}
	return d.priced(rest)
}

func (d *draft) lacksInput() bool {
	return d.usage.input <= 0 && d.usage.cacheRead <= 0 && d.usage.cacheWrite <= 0
}

func (d *draft) estimateOutput() int64 {
	if d.req.MaxTokens > 0 {
		return min(estimate(d.size), int64(d.req.MaxTokens))
	}
	return estimate(d.size)
}

func (d *draft) priced(used tokens) *broodv1.Usage {
	sane := func(n int64) int64 { return min(max(n, 0), maxCount) }
	usage := &broodv1.Usage{
		InputTokens: sane(used.input), OutputTokens: sane(used.output),
		CacheReadTokens: sane(used.cacheRead), CacheWriteTokens: sane(used.cacheWrite),
	}
	d.req.Model.Charge(usage)
	return usage
}

func estimate(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

func estimateInput(req *Request) int64 {
	size := req.Preamble.Size()
	for _, message := range req.Messages {
		for _, part := range message.GetParts() {
			size += len(part.GetText()) + len(part.GetReasoning().GetText()) + len(part.GetToolResult().GetText()) +
				len(part.GetToolCall().GetName()) + len(part.GetToolCall().GetArguments())
			if part.GetImage() != nil {
				size += tokensPerImage * bytesPerToken
			}
		}
	}
	return estimate(size)
}
