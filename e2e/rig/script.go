package rig

import (
	"fmt"
	"regexp"
	"sync"

	"github.com/brood-agents/brood/internal/scripted"
)

// A Latch holds model calls until it is opened.
type Latch struct {
	opened chan struct{}
	Open   func()
}

// NewLatch returns a shut latch.
func NewLatch() *Latch {
	l := &Latch{opened: make(chan struct{})}
	l.Open = sync.OnceFunc(func() { close(l.opened) })
	return l
}

// Then returns response once the latch is open, or the call's client has left.
func (l *Latch) Then(call *scripted.Call, response scripted.Response) scripted.Response {
	select {
	case <-l.opened:
	case <-call.Context.Done():
	}
	return response
}

// Hang holds a call until its client leaves.
func Hang(call *scripted.Call) scripted.Response {
	return NewLatch().Then(call, scripted.Say("too late"))
}

// FanOut spawns children with the tasks "part 0", "part 1" and so on, and yields.
func FanOut(children int) scripted.Response {
	var calls []scripted.ToolCall
	for i := range children {
		calls = append(calls, scripted.Spawn(fmt.Sprint("part ", i)))
	}
	return scripted.Use(append(calls, scripted.Yield())...)
}

var fenced = regexp.MustCompile(`(?s)<child_result [^>]*>\n(.*?)\n</child_result>`)

// Results returns the children's results in a call's history.
func Results(call *scripted.Call) []string {
	var results []string
	for _, match := range fenced.FindAllStringSubmatch(call.Text(), -1) {
		results = append(results, match[1])
	}
	return results
}
