package rig

import (
	"fmt"
	"regexp"
	"sync"

	"github.com/brood-agents/brood/internal/scripted"
)

// A Gate holds model calls until it is opened.
type Gate struct {
	opened chan struct{}
	Open   func()
}

// NewGate returns a shut gate.
func NewGate() *Gate {
	g := &Gate{opened: make(chan struct{})}
	g.Open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

// Then returns response once the gate is open, or the call's client has left.
func (g *Gate) Then(call *scripted.Call, response scripted.Response) scripted.Response {
	select {
	case <-g.opened:
	case <-call.Context.Done():
	}
	return response
}

// Hang holds a call until its client leaves.
func Hang(call *scripted.Call) scripted.Response {
	return NewGate().Then(call, scripted.Say("too late"))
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
