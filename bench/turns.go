package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const (
	contextBytes   = 1_000_000
	deltasInAReply = 1000
	// A request that ends with one of these is answered delta by delta, or held open after its first.
	pacedMark = "PACED %d."
	heldMark  = "HELD."
)

// turns measures a worker on calls of a real size, beside the earlier release's if there is one.
func turns() {
	const cpuRow = "A worker's CPU for a call with 1 MB of context, and 1,000 deltas %s apart"
	if *earlier == "" {
		header("Measure", "Result")
	} else {
		header("Measure", "This source", "The earlier release", "Ratio")
	}
	for _, pace := range []time.Duration{2 * time.Millisecond, 12 * time.Millisecond} {
		compareWorkers(fmt.Sprintf(cpuRow, pace), "%.1f ms", func() float64 { return workerCPU(pace).Seconds() * 1000 })
	}
	compareWorkers("A worker's memory for each MB of context in a call", "%.2f MiB", workerMemory)
}

// compareWorkers prints a row with a measure of each binary.
func compareWorkers(name, format string, measure func() float64) {
	if !strings.Contains(name, *only) {
		return
	}
	now := measure()
	if *earlier == "" {
		rowf(name, format, now)
		return
	}
	current := *binary
	*binary = *earlier
	before := measure()
	*binary = current
	row(name, fmt.Sprintf(format, now), fmt.Sprintf(format, before), fmt.Sprintf("%.2f", now/before))
}

// sourceText is like a file that an agent has read: lines with quotes, tabs and brackets.
func sourceText(size int) string {
	words := strings.Fields(`if err != nil { return fmt.Errorf("reading %s: %w", name, err) } the run's <tree> ünd 树`)
	var text strings.Builder
	for count := 1; text.Len() < size; count++ {
		text.WriteString(words[rand.IntN(len(words))] + " ")
		if count%12 == 0 {
			text.WriteString("\n\t")
		}
	}
	return text.String()
}

func (b *installation) say(session, text string) {
	must(b.Send(ctx, &broodv1.SendRequest{Text: text, SessionKey: session, Wait: true}))
}

// fillSessions returns sessions that each hold contextBytes, in ten messages.
func (b *installation) fillSessions(count int) chan string {
	sessions, text := make(chan string, count), sourceText(contextBytes/10)
	spread(count, 8, func() {
		session := newName()
		for range 10 {
			b.say(session, leaf.String()+text)
		}
		sessions <- session
	})
	return sessions
}

// workerCPU is the time for each call, in as many rounds of calls as fit in the usual length.
func workerCPU(pace time.Duration) time.Duration {
	const atOnce = 24
	calls := atOnce * max(int(*length/(pace*deltasInAReply)), 1)
	b := install("", nil, "worker")
	defer b.remove()
	sessions, worker := b.fillSessions(atOnce), b.processes[1]
	before := worker.cpu()
	spread(calls, atOnce, func() {
		session := <-sessions
		b.say(session, fmt.Sprintf(pacedMark, pace))
		sessions <- session
	})
	return (worker.cpu() - before) / time.Duration(calls)
}

// workerMemory is how many MiB a new worker grows by for each call that the model holds open.
func workerMemory() float64 {
	calls := *heldCount
	b := install("", nil, "worker")
	defer b.remove()
	sessions := b.fillSessions(calls)
	b.processes[1].stop()
	worker := b.serve("worker")
	defer worker.kill() // its calls would never end
	b.tree(leaf)
	before := worker.memory()
	for range calls {
		must(b.Send(ctx, &broodv1.SendRequest{Text: heldMark, SessionKey: <-sessions}))
	}
	for string(must(httpText("http://"+modelAddress+"/held"))) != fmt.Sprint(calls) {
		time.Sleep(100 * time.Millisecond)
	}
	time.Sleep(3 * time.Second)
	return (worker.memory() - before) / float64(calls)
}

func httpText(url string) ([]byte, error) {
	resp, err := httpClient.Get(url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var text bytes.Buffer
	_, err = text.ReadFrom(resp.Body)
	return text.Bytes(), err
}

var heldCalls atomic.Int64

// answerLargeTurn reports whether the request was one for this benchmark.
func answerLargeTurn(w http.ResponseWriter, r *http.Request, body []byte) bool {
	const chunk = `data: {"id":"chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG","object":"chat.completion.chunk",` +
		`"created":1741570283,"model":"m","service_tier":"default","system_fingerprint":"fp_fc9f1d7035",` +
		`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],` +
		`"usage":null}` + "\n\n"
	sendDelta := func() {
		fmt.Fprint(w, chunk)
		_ = http.NewResponseController(w).Flush() // the worker may be gone
	}
	end := body[max(len(body)-300, 0):]
	var pace time.Duration
	switch at := bytes.LastIndex(end, []byte("PACED ")); {
	case r.URL.Path == "/held":
		fmt.Fprint(w, heldCalls.Load())
	case bytes.Contains(end, []byte(heldMark)):
		sendDelta()
		heldCalls.Add(1)
		defer heldCalls.Add(-1)
		<-r.Context().Done()
	case at >= 0:
		must(fmt.Sscanf(string(end[at:]), pacedMark, &pace))
		ticks := time.Tick(pace)
		for range deltasInAReply {
			<-ticks
			sendDelta()
		}
		writeStream(w, `{"content":"."}`, "stop")
	default:
		return false
	}
	return true
}
