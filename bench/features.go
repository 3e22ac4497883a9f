package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"
)

// A feature is set up at a size and at ten times that size, each in a new installation, and its uses are timed.
type feature struct {
	name string
	size int
	// agentKeys are added to agents.defaults.
	agentKeys string
	env       []string
	setUp     func(s *stage, size int) []use
}

// A use goes through one interface, and panics if the outcome is wrong.
type use struct {
	name string
	do   func()
}

var allFeatures = []feature{
	{name: "Forks, ten after messages of 1 KB", size: 100, setUp: forksOfLongConversation},
	{name: "Forks, of 100 KB each", size: 20, setUp: manyForks},
	{name: "Pruning, results one by one", size: 100, agentKeys: pruningOn, setUp: prunedInTurn},
	{name: "Pruning, results of one reply", size: 100, agentKeys: pruningOn, setUp: prunedTogether},
	{name: "Usage, calls that missed the cache", size: 4000, setUp: usageWithMisses},
	{name: "The caller's tools, offered", size: 10, setUp: manyCallerTools},
	{name: "The caller's tools, calls at once", size: 10, setUp: manyCallerCalls},
	{name: "Questions, children that ask", size: 50, setUp: manyQuestions},
	{name: "An output schema, properties", size: 100, setUp: wideSchema},
	{name: "An output schema, items in the reply", size: 1000, setUp: longTypedReply},
	{name: "Attachments of 100 KB", size: 5, setUp: attachments},
	{name: "Files in a plain folder", size: 200, setUp: folderOfFiles},
	{name: "Files in Postgres", size: 200, env: []string{"BROOD_WORKSPACE_STORE=postgres"}, setUp: folderOfFiles},
	{name: "OpenAI's API, earlier exchanges", size: 100, setUp: longExchanges},
	{name: "A2A, tasks", size: 1000, setUp: manyTasks},
	{name: "Keys", size: 1000, setUp: manyKeys},
}

func features() {
	header("Feature", "Use", "Size", "Time", "At 10 times the size", "Growth")
	for _, f := range allFeatures {
		if !strings.Contains(f.name, *only) {
			continue
		}
		names, small := f.measure(f.size)
		_, large := f.measure(10 * f.size)
		for i, name := range names {
			row(f.name, name, f.size, small[i], large[i], growth(small[i], large[i]))
		}
	}
}

// timings is how many each figure is the median of.
const timings = 3

const featureConfig = `tools: {allow: ["*"]},
  models: {providers: {staged: {baseUrl: "%s/v1", apiKey: "none",
    models: [{id: "m", contextWindow: 100000000, cost: {input: 1, output: 2, cacheRead: 0.1}}]}}},
  agents: {defaults: {model: "staged/m", workspace: "work", budget: {maxSteps: 0}, %s}}`

func (f feature) measure(size int) (names []string, times []time.Duration) {
	s := &stage{}
	s.play(says(fine))
	model := httptest.NewServer(s)
	defer model.Close()
	s.installation = install(fmt.Sprintf(featureConfig, model.URL, f.agentKeys), f.env)
	defer s.remove()
	for _, each := range f.setUp(s, size) {
		names = append(names, each.name)
		times = append(times, median(timings, each.do))
	}
	return names, times
}

// A stage is an installation with a model whose script can be changed.
type stage struct {
	*installation
	script atomic.Pointer[script]
}

// A script gives a chat completion's delta. It only searches the request, which is faster than to decode it.
type script func(request []byte) (delta string)

// fine is the reply where any will do.
const fine = "That is all fine."

func (s *stage) play(next script) { s.script.Store(&next) }

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, request); err != nil {
		return
	}
	delta := (*s.script.Load())(request)
	finishReason := "stop"
	if strings.HasPrefix(delta, `{"tool_calls"`) {
		finishReason = "tool_calls"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	writeStreamCounting(w, delta, finishReason, len(request)/4)
}

type toolCall struct{ name, arguments string }

func says(text string) script {
	delta := fmt.Sprintf(`{"content":%q}`, text)
	return func([]byte) string { return delta }
}

// calls makes the same calls in each reply until a conversation has this many replies with calls.
func calls(rounds int, list ...toolCall) script {
	encoded := make([]string, len(list))
	for i, call := range list {
		encoded[i] = fmt.Sprintf(callFormat, i, call.name, call.arguments)
	}
	delta := `{"tool_calls":[` + strings.Join(encoded, ",") + `]}`
	return func(request []byte) string {
		if bytes.Count(request, []byte(`"tool_calls":`)) < rounds {
			return delta
		}
		return says(fine)(request)
	}
}

func lastMessageOf(request []byte) []byte {
	return request[bytes.LastIndex(request, []byte(`"role":`)):]
}

// expectCount panics unless a text holds a part so many times.
func expectCount[T string | []byte](text T, part string, count int) {
	if found := strings.Count(string(text), part); found != count {
		log.Panicf("%q is there %d times, and not %d: %.500s", part, found, count, text)
	}
}
