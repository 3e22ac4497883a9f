package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// A task tells the model what tree to make. The model reads the first task in a request.
type task struct{ width, depth, replyBytes, delayMillis int }

// usual is the tree that systems are compared on: seven model calls.
var usual = task{width: 5, depth: 1, replyBytes: 66}

const taskFormat = "TASK %d wide, %d deep, %d bytes, %d ms."

func (t task) String() string {
	return fmt.Sprintf(taskFormat, t.width, t.depth, t.replyBytes, t.delayMillis)
}

func (t task) reply() string { return strings.Repeat("x", t.replyBytes) }

// serveModel streams chat completions, as cheaply as it can.
func serveModel(address string) {
	check(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, max(r.ContentLength, 0))
		if _, err := io.ReadFull(r.Body, body); err != nil {
			return
		}
		var t task
		if at := bytes.Index(body, []byte("TASK ")); at >= 0 {
			_, _ = fmt.Sscanf(string(body[at:min(at+80, len(body))]), taskFormat, &t.width, &t.depth, &t.replyBytes, &t.delayMillis)
		}
		if t.delayMillis > 0 {
			select {
			case <-time.After(time.Duration(t.delayMillis) * time.Millisecond):
			case <-r.Context().Done():
			}
		}
		delta, finish := `{"content":"`+t.reply()+`"}`, "stop"
		if t.depth > 0 && !bytes.Contains(body, []byte("child_result id=")) {
			const call = `{"index":%d,"id":"c%[1]d","type":"function","function":{"name":%q,"arguments":%q}}`
			t.depth--
			calls := make([]string, t.width+1)
			for i := range t.width {
				calls[i] = fmt.Sprintf(call, i, "sessions_spawn", `{"task":"`+t.String()+`"}`)
			}
			calls[t.width] = fmt.Sprintf(call, t.width, "sessions_yield", "{}")
			delta, finish = `{"tool_calls":[`+strings.Join(calls, ",")+`]}`, "tool_calls"
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"choices":[{"index":0,"delta":`+delta+"}]}\n\n"+
			`data: {"choices":[{"index":0,"delta":{},"finish_reason":"`+finish+"\"}]}\n\n"+
			`data: {"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":20}}`+"\n\ndata: [DONE]\n\n")
	})))
}
