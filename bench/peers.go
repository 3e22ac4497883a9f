package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/brood-agents/brood/internal/local"
)

// An engine runs the usual tree, and returns once its last reply is stored.
type engine struct {
	tree  func()
	close func()
}

var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

// peers favours the others: they run inside this process, with no API hop, build no prompt and store no transcript.
func peers() {
	systems := []struct {
		name    string
		open    func(databaseURL string, inFlight int) engine
		results rounds
	}{{name: "brood", open: openBrood}, {name: "River", open: openRiver}, {name: "DBOS", open: openDBOS}}
	for range *roundCount {
		for i, system := range systems {
			alone := measure(system.open, 1, *length/4)
			systems[i].results.add(alone.p50, measure(system.open, 256, *length))
		}
	}
	header("System", "One tree alone, p50", "Trees a second, 256 in flight", "p99 then", "brood's lead, and its range")
	for _, system := range systems {
		results, leads := system.results, systems[0].results.over(system.results)
		lead := fmt.Sprintf("%.1f (%.1f to %.1f)", middle(leads), slices.Min(leads), slices.Max(leads))
		row(system.name, middle(results.alone), middle(results.perSecond), middle(results.p99), lead)
	}
}

func measure(open func(string, int) engine, inFlight int, length time.Duration) load {
	postgres := must(local.StartPostgres(ctx, must(os.MkdirTemp(scratch, ""))))
	defer postgres.Stop()
	e := open(postgres.URL, inFlight)
	defer e.close()
	drive(min(inFlight, 32), length/5, e.tree)
	db := must(pgx.Connect(ctx, postgres.URL))
	defer db.Close(ctx)
	must(db.Exec(ctx, "ANALYZE"))
	return drive(inFlight, length, e.tree)
}

func openBrood(databaseURL string, _ int) engine {
	b := install(allTools, []string{"BROOD_DATABASE_URL=" + databaseURL})
	return engine{tree: func() { b.tree(usual) }, close: b.stop}
}

var systemPrompt = strings.Repeat("You are a careful agent. Do the task, then report. ", 78)

// callModel posts a request of about 4 KB, and returns the reply's text.
// Every call is a leaf, as the other systems have their fan-out in their code.
func callModel(ctx context.Context, text string) (string, error) {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	body := must(json.Marshal(struct {
		Messages []message `json:"messages"`
	}{[]message{{"system", systemPrompt}, {"user", leaf.String() + text}}}))
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+modelAddress, bytes.NewReader(body)))
	resp, err := httpClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	stream, err := io.ReadAll(resp.Body)
	reply := ""
	for line := range bytes.Lines(stream) {
		var chunk struct{ Choices []struct{ Delta message } }
		err := json.Unmarshal(bytes.TrimPrefix(line, []byte("data: ")), &chunk)
		if err == nil && len(chunk.Choices) > 0 {
			reply += chunk.Choices[0].Delta.Content
		}
	}
	return reply, err
}

func childTask(outline string, i int) string { return fmt.Sprintf("part %d of: %s", i, outline) }
func finalTask(replies []string) string      { return "combine: " + strings.Join(replies, "; ") }
