package provider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/scripted"
)

const breakpoint = `,"cache_control":{"type":"ephemeral"}`

var (
	start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	ample = Limits{Requests: 1000, InputTokens: 1e6, OutputTokens: 1e6}
)

func text(tokens int, mark string) string {
	return fmt.Sprintf(`{"type":"text","text":%q%s}`, strings.Repeat("word", tokens), mark)
}

func call(t *testing.T, p *Provider, after time.Duration, blocks ...string) scripted.Response {
	t.Helper()
	body := `{"model":"m","messages":[{"role":"user","content":[` + strings.Join(blocks, ",") + `]}]}`
	prompt, err := prefixesOf([]byte(body))
	require.NoError(t, err)
	response, _ := p.admit(prompt, scripted.Say("Yes."), start.Add(after))
	return response
}

func TestAnEntryIsReadableFromItsReplyUntilFiveMinutesAfterItsLastUse(t *testing.T) {
	p := New(ample, nil)
	written := scripted.Usage{CacheWrite: 2000, Input: 10, Output: 1}
	read := scripted.Usage{CacheRead: 2000, Input: 10, Output: 1}
	for _, step := range []struct {
		after time.Duration
		want  scripted.Usage
	}{
		{0, written},
		{time.Second, written},
		{2 * time.Second, read},
		{5 * time.Minute, read},
		{10 * time.Minute, written},
	} {
		assert.Equal(t, step.want, call(t, p, step.after, text(2000, breakpoint), text(10, "")).Usage, step.after)
	}
	assert.InDelta(t, (6000*3.75+4000*0.3+50*3+5*15)/1e6, p.Bill().Dollars(), 1e-9)
}

func TestAShortPromptIsNotCached(t *testing.T) {
	usage := call(t, New(ample, nil), 0, text(1023, breakpoint)).Usage
	assert.Equal(t, scripted.Usage{Input: 1023, Output: 1}, usage)
}

func TestABreakpointLooksBackTwentyPositions(t *testing.T) {
	const result = `{"type":"tool_result","content":"done"}`
	for name, c := range map[string]struct {
		between []string
		read    int64
	}{
		"in reach":         {slices.Repeat([]string{text(1, "")}, 18), 2000},
		"out of reach":     {slices.Repeat([]string{text(1, "")}, 19), 0},
		"a run of results": {slices.Repeat([]string{result}, 50), 2000},
	} {
		p := New(ample, nil)
		call(t, p, 0, text(2000, breakpoint))
		blocks := slices.Concat([]string{text(2000, "")}, c.between, []string{text(1, breakpoint)})
		assert.Equal(t, c.read, call(t, p, time.Minute, blocks...).Usage.CacheRead, name)
	}
}

func TestOnlyUncachedInputCountsAgainstTheLimit(t *testing.T) {
	p := New(Limits{Requests: 1000, InputTokens: 6000, OutputTokens: 1000}, nil)
	first := call(t, p, 0, text(5000, breakpoint))
	assert.Equal(t, "1000", first.Header.Get("anthropic-ratelimit-input-tokens-remaining"))
	assert.Zero(t, call(t, p, 10*time.Second, text(5000, breakpoint)).Status)

	refused := call(t, p, 10*time.Second, text(4000, breakpoint))
	assert.Equal(t, http.StatusTooManyRequests, refused.Status)
	assert.Equal(t, "20", refused.Header.Get("Retry-After"))
	assert.Zero(t, call(t, p, 30*time.Second, text(4000, breakpoint)).Status)
	assert.Equal(t, 1, p.Bill().Refusals)
}
