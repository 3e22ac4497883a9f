package demo

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/scripted"
)

// StandIn serves a scripted model for an installation that has no key yet. It
// answers any message with a small tree, so that there is something to look at.
func StandIn() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	// A server keeps its calls for tests to look at, so each request gets its own.
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) { scripted.New(standIn).ServeHTTP(w, r) })
	return mux
}

const (
	partTask     = "Pretend to work on part "
	standInReply = "I am a script that stands in for a model, and did not read your message. " +
		"Set ANTHROPIC_API_KEY or OPENAI_API_KEY for a real one."
)

func standIn(call *scripted.Call) scripted.Response {
	if strings.HasPrefix(call.Task(), partTask) {
		return say("This part is done, as far as a script can do anything.", 500*time.Millisecond+rand.N(time.Second))
	}
	last := call.Messages[len(call.Messages)-1]
	isNewMessage := last.Role == scripted.RoleUser && !strings.Contains(last.Text, "<child_result ")
	if !isNewMessage || !slices.Contains(call.Tools, "sessions_spawn") {
		return say(standInReply, 300*time.Millisecond)
	}
	var spawns []scripted.ToolCall
	for n := 1; n <= 3; n++ {
		spawns = append(spawns, spawn(fmt.Sprint("part ", n), fmt.Sprint(partTask, n)))
	}
	return scripted.Use(append(spawns, scripted.Yield())...)
}
