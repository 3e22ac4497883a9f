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
type task struct {
	width, depth, replyBytes int
	delay                    time.Duration // of each call
}

var (
	// usual is the tree that systems are compared on: seven model calls.
	usual = task{width: 5, depth: 1, replyBytes: 66}
	// leaf is one call that spawns nothing.
	leaf = task{replyBytes: usual.replyBytes}
)

const taskFormat = "TASK %d wide, %d deep, %d bytes, %d ms."

func (t task) String() string {
	return fmt.Sprintf(taskFormat, t.width, t.depth, t.replyBytes, t.delay.Milliseconds())
}

func (t task) reply() string { return strings.Repeat("x", t.replyBytes) }

func (t task) taking(delay time.Duration) task {
	t.delay = delay
	return t
}

func firstTaskIn(body []byte) (t task) {
	at := bytes.Index(body, []byte("TASK "))
	if at < 0 {
		return t
	}
	text := string(body[at:min(at+80, len(body))])
	var delayMillis int
	_, _ = fmt.Sscanf(text, taskFormat, &t.width, &t.depth, &t.replyBytes, &delayMillis)
	return t.taking(time.Duration(delayMillis) * time.Millisecond)
}

// serveModel streams chat completions, as cheaply as it can.
func serveModel(address string) { check(http.ListenAndServe(address, http.HandlerFunc(answerCall))) }

func answerCall(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, max(r.ContentLength, 0))
	_, err := io.ReadFull(r.Body, body)
	if err != nil {
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if answerLargeTurn(w, r, body) {
		return
	}
	t := firstTaskIn(body)
	if t.delay > 0 {
		select {
		case <-time.After(t.delay):
		case <-r.Context().Done():
		}
	}
	if t == (task{}) && orderPattern.Match(body) {
		obeyOrder(w, body)
		return
	}
	if t == (task{}) && streamPattern.Match(body) {
		writeTokens(w, body)
		return
	}
	// A parent yields as it spawns, so its next call has the results, however a release words them.
	hasResults := bytes.Contains(body, []byte(`"tool_call_id"`))
	if t.depth > 0 && !hasResults {
		writeStream(w, `{"tool_calls":[`+spawnsAndYield(t, topicIn(body))+`]}`, "tool_calls")
	} else {
		writeStream(w, `{"content":"`+t.reply()+`"}`, "stop")
	}
}

const callFormat = `{"index":%d,"id":"c%[1]d","type":"function","function":{"name":%q,"arguments":%q}}`

func topicIn(body []byte) string {
	_, rest, _ := bytes.Cut(body, []byte(topicStart))
	topic, _, _ := bytes.Cut(rest, []byte(topicEnd))
	return string(topic)
}

func spawnsAndYield(parent task, topic string) string {
	child := parent
	child.depth--
	var calls []string
	for i := range parent.width {
		calls = append(calls, fmt.Sprintf(callFormat, i, "sessions_spawn", `{"task":"`+child.String()+topic+`"}`))
	}
	calls = append(calls, fmt.Sprintf(callFormat, parent.width, "sessions_yield", "{}"))
	return strings.Join(calls, ",")
}

func writeStream(w io.Writer, delta, finishReason string) {
	writeStreamCounting(w, delta, finishReason, 1000)
}

func writeStreamCounting(w io.Writer, delta, finishReason string, inputTokens int) {
	const stream = `data: {"choices":[{"index":0,"delta":%s}]}

data: {"choices":[{"index":0,"delta":{},"finish_reason":%q}]}

data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":20}}

data: [DONE]

`
	fmt.Fprintf(w, stream, delta, finishReason, inputTokens)
}
