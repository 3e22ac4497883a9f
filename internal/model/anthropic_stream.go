package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

type messagesEvent struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Model string        `json:"model"`
		Usage messagesUsage `json:"usage"`
	} `json:"message"`
	Block messagesPiece   `json:"content_block"`
	Delta messagesPiece   `json:"delta"`
	Usage messagesUsage   `json:"usage"`
	Error json.RawMessage `json:"error"`
}

// A messagesPiece is the start of a block, or a delta of a block or of the message.
type messagesPiece struct {
	Type        blockType       `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	Data        string          `json:"data"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
	StopDetails struct {
		Category    string `json:"category"`
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

type messagesUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	statedCost
}

// A messagesDecoder reads Anthropic's events. It passes over types of event
// and block that it does not know, as the API's versioning rules ask.
type messagesDecoder struct {
	*draft
	byIndex map[int]*block
	// preset is the call whose arguments so far came with its start. Deltas replace them.
	preset *block
}

func newMessagesDecoder(d *draft) decoder {
	return (&messagesDecoder{draft: d, byIndex: map[int]*block{}}).decode
}

func (m *messagesDecoder) decode(data []byte) (bool, error) {
	var event messagesEvent
	err := decodeEvent(data, &event)
	if err != nil {
		return false, err
	}
	if present(event.Error) {
		return false, streamError(event.Error)
	}
	m.answering = m.answering || event.Type != "ping"
	switch event.Type {
	case "message_start":
		m.answeredBy = event.Message.Model
		m.count(event.Message.Usage)
	case "content_block_start":
		m.start(event.Index, &event.Block)
	case "content_block_delta":
		if b := m.byIndex[event.Index]; b != nil {
			m.extend(b, &event.Delta)
		}
	case "message_delta":
		m.count(event.Usage)
		m.end(&event.Delta)
	case "message_stop":
		return true, nil
	}
	return false, nil
}

// count takes running totals, of which an event may give only some.
func (m *messagesDecoder) count(u messagesUsage) {
	m.noteCost(&u.statedCost)
	m.usage = tokens{
		input: cmp.Or(u.Input, m.usage.input), output: cmp.Or(u.Output, m.usage.output),
		cacheRead: cmp.Or(u.CacheRead, m.usage.cacheRead), cacheWrite: cmp.Or(u.CacheWrite, m.usage.cacheWrite),
	}
}

func (m *messagesDecoder) start(index int, piece *messagesPiece) {
	var b *block
	switch piece.Type {
	case typeText:
		b = m.open(textBlock, "")
	case typeThinking, typeRedacted:
		b = m.open(reasoningBlock, string(piece.Type))
		m.setOpaque(b, piece.Data)
	case typeToolUse:
		b = m.open(callBlock, piece.Name)
		if string(piece.Input) != "{}" {
			m.write(b, string(piece.Input))
			m.preset = b
		}
	default:
		delete(m.byIndex, index)
		return
	}
	m.byIndex[index] = b
	m.extend(b, piece)
}

func (m *messagesDecoder) extend(b *block, piece *messagesPiece) {
	switch b.kind {
	case textBlock:
		m.write(b, piece.Text)
	case reasoningBlock:
		m.write(b, piece.Thinking)
		b.signature = append(b.signature, piece.Signature...)
		m.size += len(piece.Signature)
	case callBlock:
		if b == m.preset && piece.PartialJSON != "" {
			b.text, m.preset = nil, nil
		}
		m.write(b, piece.PartialJSON)
	}
}

func (m *messagesDecoder) end(piece *messagesPiece) {
	if details := piece.StopDetails; piece.StopReason == "refusal" {
		m.refuse(strings.Trim(details.Category+": "+details.Explanation, ": "))
	}
	m.finish(piece.StopReason)
}
