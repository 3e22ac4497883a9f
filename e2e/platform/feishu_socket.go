package platform

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	feishuService = 33554678
	// feishuPartBytes is small, so that most events come in several frames.
	feishuPartBytes = 300

	methodControl = 0
	methodData    = 1
)

// A feishuFrame is Feishu's proto2 message Frame.
type feishuFrame struct {
	numbers []uint64 // the required fields 1 to 4: SeqID, LogID, service and method
	headers map[string]string
	payload []byte
}

func (f feishuFrame) encode() (out []byte) {
	add := func(to []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), value)
	}
	for i, value := range f.numbers {
		out = protowire.AppendVarint(protowire.AppendTag(out, protowire.Number(i+1), protowire.VarintType), value)
	}
	for key, value := range f.headers {
		out = add(out, 5, add(add(nil, 1, []byte(key)), 2, []byte(value)))
	}
	return add(out, 8, f.payload)
}

// fieldsOf returns a message's numbers in the order in which they come, and its bytes by field.
func fieldsOf(message []byte) (numbers []uint64, values map[protowire.Number][][]byte) {
	values = map[protowire.Number][][]byte{}
	for len(message) > 0 {
		field, wireType, size := protowire.ConsumeTag(message)
		message = message[size:]
		if wireType == protowire.VarintType {
			number, size := protowire.ConsumeVarint(message)
			numbers = append(numbers, number)
			message = message[size:]
			continue
		}
		value, size := protowire.ConsumeBytes(message)
		values[field] = append(values[field], value)
		message = message[size:]
	}
	return numbers, values
}

func decodeFeishuFrame(message []byte) feishuFrame {
	numbers, values := fieldsOf(message)
	f := feishuFrame{numbers, map[string]string{}, slices.Concat(values[8]...)}
	for _, header := range values[5] {
		_, pair := fieldsOf(header)
		f.headers[string(pair[1][0])] = string(pair[2][0])
	}
	return f
}

func eventNumbers(at int) []uint64 { return []uint64{uint64(at), 77, feishuService, methodData} }

// sendFeishuEvent sends an event's parts with the last one first.
func (s *Server) sendFeishuEvent(ctx context.Context, conn *websocket.Conn, at int, m Message) error {
	event, _ := json.Marshal(s.feishuEvent(at, m))
	parts := slices.Collect(slices.Chunk(event, feishuPartBytes))
	for i, part := range slices.Backward(parts) {
		headers := map[string]string{
			"type": "event", "message_id": fmt.Sprint(at), "sum": fmt.Sprint(len(parts)), "seq": fmt.Sprint(i),
		}
		err := conn.Write(ctx, websocket.MessageBinary, feishuFrame{eventNumbers(at), headers, part}.encode())
		if err != nil {
			return err
		}
	}
	return nil
}

// feishuSocket sends each new connection what has not been acknowledged.
func (s *Server) feishuSocket(w http.ResponseWriter, req *http.Request) {
	conn, err := websocket.Accept(w, req, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx := req.Context()
	go s.stream(ctx, 0, func(at int, m Message) error { return s.sendFeishuEvent(ctx, conn, at, m) })
	for {
		messageType, message, err := conn.Read(ctx)
		if err != nil {
			return
		}
		assert.Equal(s.t, websocket.MessageBinary, messageType)
		f := decodeFeishuFrame(message)
		if f.headers["type"] == "ping" {
			assert.Equal(s.t, []uint64{0, 0, feishuService, methodControl}, f.numbers)
			pong := feishuFrame{f.numbers, map[string]string{"type": "pong"}, []byte(`{"PingInterval":5}`)}
			_ = conn.Write(ctx, websocket.MessageBinary, pong.encode())
			continue
		}
		at, err := strconv.Atoi(f.headers["message_id"])
		assert.NoError(s.t, err)
		assert.Equal(s.t, eventNumbers(at), f.numbers)
		assert.JSONEq(s.t, `{"code": 200}`, string(f.payload))
		s.change(func() { s.acked[at] = true })
	}
}
