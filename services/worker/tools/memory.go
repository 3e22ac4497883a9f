package tools

import (
	"context"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/memory"
)

func hasMemory(env *Env) bool { return env.Agent.Memory.Enabled }

func (e *Env) notes() memory.Notes {
	notes := memory.Notes{View: workspace.For(e.workspaceRun())}
	if !e.Sandboxed {
		notes.Extra = e.Agent.AsSeenBy(e.Rights()).Memory.ExtraPaths
		notes.View.AllowRead(notes.Extra...)
	}
	return notes
}

var corpusParam = only("corpus", "memory", "all")

var _ = register(&Tool{
	Name:        string(policy.MemorySearch),
	Description: "Search your notes (MEMORY.md, memory/) by keyword.",
	params: params{
		{name: "query", kind: aString, required: true, about: "Words that the note would hold; synonyms do not match"},
		{name: "maxResults", kind: anInteger, about: "6 by default", aliases: []string{"limit"}},
		corpusParam, ignored("minScore"), remark,
	},
	Available: hasMemory,
	Prepare:   typed(prepareMemorySearch),
})

type memoryArgs struct {
	Query, Path             string
	MaxResults, From, Lines int
}

func prepareMemorySearch(_ context.Context, env *Env, args memoryArgs) (*Call, error) {
	if err := checkQuery(args.Query); err != nil {
		return nil, err
	}
	const passageBytes = 1200 // about the most that one result takes
	type indexKey struct {
		agent     *config.Agent // a new one with each load of the config
		dir       string
		sandboxed bool
	}
	return jsonCall(func(ctx context.Context) (memory.Result, error) {
		notes := env.notes()
		limit := min(positiveOr(args.MaxResults, 6), env.ResultLimit()/passageBytes)
		return env.memory.Search(ctx, indexKey{env.Agent, notes.View.Dir, env.Sandboxed}, notes, args.Query, limit)
	}), nil
}

var _ = register(&Tool{
	Name:        string(policy.MemoryGet),
	Description: "Read lines of a note.",
	params: params{
		{name: "path", kind: aString, required: true, about: "As memory_search gives it"},
		{name: "from", kind: anInteger, about: "First line, from 1", aliases: []string{"offset"}},
		{name: "lines", kind: anInteger, about: "Most lines to read", aliases: []string{"limit"}},
		corpusParam, remark,
	},
	Available: hasMemory,
	Prepare:   readOnly((*Env).readNote),
})

type noteLines struct {
	Text     string `json:"text"`
	LineCut  bool   `json:"lineCut,omitempty"`
	NextFrom int    `json:"nextFrom,omitempty"`
}

func (e *Env) readNote(_ context.Context, args memoryArgs) (noteLines, error) {
	note, err := e.notes().Get(args.Path)
	if err != nil {
		return noteLines{}, err
	}
	from := max(args.From, 1)
	room := e.ResultLimit() / 2 // the rest is for JSON's escapes
	var page noteLines
	var text strings.Builder
	number := 0
	for line := range strings.Lines(note) {
		number++
		if number < from {
			continue
		}
		if number > from && (number-from == args.Lines || text.Len()+len(line) > room) {
			page.NextFrom = number
			break
		}
		text.WriteString(record.Clip(line, room))
		page.LineCut = len(line) > room
	}
	page.Text = text.String()
	return page, nil
}
