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

func standIn(call *scripted.Call) scripted.Response {
	const part = "Pretend to work on part "
	switch last := call.Messages[len(call.Messages)-1]; {
	case strings.HasPrefix(call.Task(), part):
		return say("This part is done, as far as a script can do anything.", 500*time.Millisecond+rand.N(time.Second))
	case last.Role == scripted.RoleUser && !strings.Contains(last.Text, "<child_result ") &&
		slices.Contains(call.Tools, "sessions_spawn"):
		var calls []scripted.ToolCall
		for n := 1; n <= 3; n++ {
			calls = append(calls, spawn(fmt.Sprint("part ", n), fmt.Sprint(part, n)))
		}
		return scripted.Use(append(calls, scripted.Yield())...)
	default:
		return say("I am a script that stands in for a model, and did not read your message. Set ANTHROPIC_API_KEY or OPENAI_API_KEY for a real one.", 300*time.Millisecond)
	}
}
