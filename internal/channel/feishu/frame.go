package feishu

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of a frame, which is a proto2 message. The first four are required.
const (
	fieldSequence protowire.Number = 1
	fieldLog      protowire.Number = 2
	fieldService  protowire.Number = 3
	fieldMethod   protowire.Number = 4
	fieldHeader   protowire.Number = 5
	fieldPayload  protowire.Number = 8
)

// The fields of a header.
const (
	fieldKey   protowire.Number = 1
	fieldValue protowire.Number = 2
)

// The values of a frame's header "type" that brood uses.
const (
	typeEvent = "event"
	typePing  = "ping"
	typePong  = "pong"
)

// A frame is one binary message on the long connection.
type frame struct {
	headers map[string]string
	payload []byte
	// envelope is all but the payload, still encoded. An answer must repeat it.
	envelope []byte
}

var errBadFrame = errors.New("the long connection sent a frame that cannot be read")

// eachField calls visit with each field of a message as it is encoded, and with its value if that is bytes.
func eachField(message []byte, visit func(number protowire.Number, encoded, value []byte) error) error {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return errBadFrame
		}
		var value []byte
		if wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		err := visit(number, message[:size], value)
		if err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

func decodeFrame(message []byte) (frame, error) {
	f := frame{headers: map[string]string{}}
	err := eachField(message, func(number protowire.Number, encoded, value []byte) error {
		if number == fieldPayload {
			f.payload = value
			return nil
		}
		f.envelope = append(f.envelope, encoded...)
		if number == fieldHeader {
			return f.decodeHeader(value)
		}
		return nil
	})
	return f, err
}

func (f frame) decodeHeader(header []byte) error {
	fields := map[protowire.Number]string{}
	err := eachField(header, func(number protowire.Number, _, value []byte) error {
		fields[number] = string(value)
		return nil
	})
	f.headers[fields[fieldKey]] = fields[fieldValue]
	return err
}

func appendBytes(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

func appendNumber(message []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, number, protowire.VarintType), value)
}

func appendHeader(message []byte, key, value string) []byte {
	header := appendBytes(nil, fieldKey, []byte(key))
	header = appendBytes(header, fieldValue, []byte(value))
	return appendBytes(message, fieldHeader, header)
}

func pingFrame(service uint64) []byte {
	const control = 0
	ping := appendNumber(nil, fieldSequence, 0)
	ping = appendNumber(ping, fieldLog, 0)
	ping = appendNumber(ping, fieldService, service)
	ping = appendNumber(ping, fieldMethod, control)
	return appendHeader(ping, "type", typePing)
}

// acknowledgement tells Feishu not to send the frame's event again, and how many milliseconds it took.
func (f frame) acknowledgement(millis int64) []byte {
	answer := appendHeader(slices.Clone(f.envelope), "biz_rt", strconv.FormatInt(millis, 10))
	return appendBytes(answer, fieldPayload, []byte(`{"code":200}`))
}

const (
	maxParts      = 1000
	maxUnfinished = 64
)

// A joiner puts together the events that come in several frames, in any order.
type joiner struct {
	unfinished *simplelru.LRU[string, [][]byte]
}

func newJoiner() joiner {
	unfinished, _ := simplelru.NewLRU[string, [][]byte](maxUnfinished, nil) // fails only for a size below 1
	return joiner{unfinished}
}

// add returns the whole payload if this frame was the last that it lacked.
func (j joiner) add(f frame) (payload []byte, isWhole bool) {
	count, _ := strconv.Atoi(f.headers["sum"])
	if count <= 1 {
		return f.payload, true
	}
	index, _ := strconv.Atoi(f.headers["seq"])
	if count > maxParts || index < 0 || index >= count {
		return nil, false
	}
	id := f.headers["message_id"]
	parts, _ := j.unfinished.Get(id)
	if len(parts) != count {
		parts = make([][]byte, count)
		j.unfinished.Add(id, parts)
	}
	parts[index] = f.payload
	if slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil, false
	}
	j.unfinished.Remove(id)
	return bytes.Join(parts, nil), true
}
