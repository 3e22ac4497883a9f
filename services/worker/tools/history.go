package tools

import (
	"cmp"
	"context"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
)

const (
	historyMessageBytes = 4000
	historyRowBytes     = 32 // besides its text
	historyBatch        = 20
	historyScan         = 1000 // messages that one call looks at
)

var _ = register(&Tool{
	Name:        string(policy.SessionsHistory),
	Description: "Read the latest messages of a session that you can see.",
	params: params{
		{name: "sessionKey", kind: aString, required: true, about: sessionKeyAbout, aliases: []string{"runId"}},
		{name: "limit", kind: anInteger, about: "Most messages; 20 by default"},
		{name: "includeTools", kind: aBoolean, about: "Show tool calls and their results too"},
		{name: "offset", kind: anInteger, about: "A result's nextOffset, for older ones"},
	},
	Prepare: readOnly((*Env).history),
})

type historyArgs struct {
	SessionKey    string
	Limit, Offset int
	IncludeTools  bool
}

type historyRow struct {
	Role string `json:"role"`
	Text string `json:"text"`
}

type historyPage struct {
	SessionKey string       `json:"sessionKey"`
	Messages   []historyRow `json:"untrustedMessages"`
	NextOffset int          `json:"nextOffset,omitempty"`
}

// history reads backwards. An offset is the seq to stop before, so that new messages do not shift a page.
func (e *Env) history(ctx context.Context, args historyArgs) (*historyPage, error) {
	rec, err := e.session(ctx, e.Agent.ID, cmp.Or(strings.TrimSpace(args.SessionKey), "current"))
	if err != nil {
		return nil, err
	}
	page := &historyPage{SessionKey: rec.GetSession().GetKey(), Messages: []historyRow{}}
	end := rec.GetLength()
	if args.Offset > 0 && args.Offset < int(end) {
		end = int32(args.Offset)
	}
	floor := max(rec.GetStart(), end-historyScan)
	limit := positiveOr(args.Limit, historyBatch)
	room := e.ResultLimit() * 2 / 3 // the rest is for JSON's escapes
	for full := false; end > floor && !full; {
		batch, err := e.DB.Messages(ctx, rec.GetId(), max(floor, end-historyBatch), end)
		if err != nil {
			return nil, e.storeError(err)
		}
		full = len(batch) == 0
		for _, m := range slices.Backward(batch) {
			text := shown(m, args.IncludeTools)
			if text != "" {
				room -= len(text) + historyRowBytes
				full = room < 0 || len(page.Messages) == limit
				if full {
					break
				}
				page.Messages = append(page.Messages, historyRow{record.Word(m.GetRole()), text})
			}
			end = m.GetSeq()
		}
	}
	slices.Reverse(page.Messages)
	if end > rec.GetStart() {
		page.NextOffset = int(end)
	}
	return page, nil
}

// shown names each kind of part that another session may read. Reasoning is not one.
func shown(m *broodv1.Message, includeTools bool) string {
	var texts []string
	for _, part := range m.GetParts() {
		switch call, result := part.GetToolCall(), part.GetToolResult(); {
		case part.GetText() != "":
			texts = append(texts, part.GetText())
		case part.GetImage() != nil:
			texts = append(texts, "[image]")
		case part.GetChildResult() != nil:
			run := part.GetChildResult().GetRun()
			texts = append(texts, "[result of "+run.GetSessionKey()+"] "+cmp.Or(run.GetReply(), run.GetError()))
		case includeTools && call != nil:
			texts = append(texts, "[call of "+call.GetName()+"] "+call.GetArguments())
		case includeTools && result != nil:
			texts = append(texts, result.GetText())
		}
	}
	return window.Shorten(strings.Join(texts, "\n"), historyMessageBytes)
}
