package tools

import (
	"cmp"
	"context"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/memory"
)

func hasMemory(env *Env) bool { return env.Agent.Memory.Enabled }

func (e *Env) notes() memory.Notes {
	notes := memory.Notes{View: e.Workspace()}
	if !e.Sandboxed {
		notes.Extra = e.Agent.Memory.ExtraPaths
		notes.View.AllowRead(notes.Extra...)
	}
	return notes
}

var corpusParam = only("corpus", "memory", "all")

var memorySearch = &Tool{
	Name:        string(policy.MemorySearch),
	Description: "Search your notes (MEMORY.md, memory/) by keyword.",
	params: params{
		{name: "query", kind: aString, required: true, about: "Words that the note would hold; synonyms do not match"},
		{name: "maxResults", kind: anInteger, about: "6 by default", aliases: []string{"limit"}},
		corpusParam, ignored("minScore"), remark,
	},
	Available: hasMemory,
	Prepare:   typed(prepareMemorySearch),
}

type memoryArgs struct {
	Query, Path             string
	MaxResults, From, Lines int
}

func prepareMemorySearch(_ context.Context, env *Env, args memoryArgs) (*Call, error) {
	if err := checkQuery(args.Query); err != nil {
		return nil, err
	}
	type searcher struct {
		agent     *config.Agent // a new one with each load of the config
		dir       string
		sandboxed bool
	}
	return reading(func(ctx context.Context) (memory.Result, error) {
		notes, limit := env.notes(), min(cmp.Or(max(args.MaxResults, 0), 6), env.ResultLimit()/1200)
		return env.memory.Search(ctx, searcher{env.Agent, notes.View.Dir, env.Sandboxed}, notes, args.Query, limit)
	})
}

var memoryGet = &Tool{
	Name:        string(policy.MemoryGet),
	Description: "Read lines of a note.",
	params: params{
		{name: "path", kind: aString, required: true, about: "As memory_search gives it"},
		{name: "from", kind: anInteger, about: "First line, from 1", aliases: []string{"offset"}},
		{name: "lines", kind: anInteger, about: "Most lines to read", aliases: []string{"limit"}},
		corpusParam, remark,
	},
	Available: hasMemory,
	Prepare:   reader((*Env).readNote),
}

type noteLines struct {
	Text     string `json:"text"`
	LineCut  bool   `json:"lineCut,omitempty"`
	NextFrom int    `json:"nextFrom,omitempty"`
}

func (e *Env) readNote(_ context.Context, args memoryArgs) (page noteLines, err error) {
	whole, err := e.notes().Get(args.Path)
	var text strings.Builder
	number, from, room := 0, max(args.From, 1), e.ResultLimit()/2
	for line := range strings.Lines(whole) {
		if number++; number < from {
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
	return page, err
}
