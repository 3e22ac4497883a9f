package workflow

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runsNeeded(pending []Operation) int {
	runs := 0
	for _, op := range pending {
		runs += op.RunsAfter
		if op.Agent != nil {
			runs++
		}
	}
	return runs
}

// playOut answers every operation, and fails those whose key has the given text. It returns the output or the error.
func playOut(t *testing.T, source, failing string) string {
	t.Helper()
	w, err := load(source)
	require.NoError(t, err)
	player, outcomes := w.Play(nil), map[string]*Outcome{}
	for {
		pending, output, err := player.Advance(outcomes)
		if err != nil {
			return err.Error()
		}
		if len(pending) == 0 {
			return EncodeList(output)
		}
		for _, op := range pending {
			outcome := &Outcome{Order: len(outcomes) + 1, Text: "fine"}
			if strings.Contains(op.Key, failing) {
				outcome.Text = "broken"
				outcome.Failed = true
			}
			outcomes[op.Key] = outcome
		}
	}
}

func TestTheRunsAheadAreTheLeastThatSuccessTakes(t *testing.T) {
	const agent = `agent: a, prompt: p`
	const loop = `for_each: [1, 2, 3, 4, 5], steps: [{id: x, ` + agent + `}]`
	for steps, want := range map[string]int{
		`{id: l, ` + loop + `}`:                                   5,
		`{id: l, concurrency: 2, ` + loop + `}`:                   5,
		`{id: r, run: c}, {id: l, ` + loop + `}`:                  5,
		`{id: l, ` + loop + `}, {id: sum, ` + agent + `}`:         6,
		`{id: o, repeat: 3, steps: [{id: l, ` + loop + `}]}`:      15,
		`{id: r, run: c}, {id: p, pipeline: "llm.invoke | json"}`: 1,

		`{id: r, run: c}, {id: l, when: $r.json, ` + loop + `}`:       0,
		`{id: r, run: c, on_error: skip_rest}, {id: l, ` + loop + `}`: 0,
		`{id: l, timeout_ms: 9, ` + loop + `}`:                        1,

		`{id: o, repeat: 3, until: $x.json, steps: [{id: x, ` + agent + `}]}`:          1,
		`{id: p, parallel: {branches: [{id: l, ` + loop + `}, {id: r, run: c}]}}`:      5,
		`{id: p, parallel: {wait: any, branches: [{id: l, ` + loop + `}]}}`:            1,
		`{id: r, run: c}, {id: l, for_each: $r.json, steps: [{id: x, ` + agent + `}]}`: 0,
	} {
		w, err := load("steps: [" + steps + "]")
		require.NoError(t, err, steps)
		pending, _, err := w.Play(nil).Advance(nil)
		require.NoError(t, err, steps)
		assert.Equal(t, want, runsNeeded(pending), steps)
	}
}

func TestAFailedItemIsNamed(t *testing.T) {
	source := `steps: [{id: each, for_each: [{f: a}, {f: b}], steps: [{id: check, run: x}]}]`
	assert.Equal(t, `step each: item 1 ({"f":"b"}): step check: broken`, playOut(t, source, "[1]"))
}

func TestAnItemThatIsPassedOverHasItsError(t *testing.T) {
	for _, onError := range []string{"continue", "skip_rest"} {
		source := `steps: [{id: each, for_each: [a, b], steps: [{id: check, run: x, on_error: ` + onError + `}]}]`
		assert.JSONEq(t,
			`[{"item":"a","index":0,"check":"fine"}, {"item":"b","index":1,"errors":{"check":"broken"}}]`,
			playOut(t, source, "[1]"))
	}
}

func TestStagesAndFilters(t *testing.T) {
	const rows = `[{n: 2, s: " b,c "}, {n: "10", s: a, ok: true}, {n: 2, s: ""}]`
	for pipeline, want := range map[string]string{
		`where n>2 | pick s`:                   `[{"s":"a"}]`,
		`where ok=1 | pick n`:                  `[{"n":"10"}]`,
		`where ok!=null | pick s`:              `[{"s":"a"}]`,
		`dedupe --key n | map --unwrap n`:      `[2,"10"]`,
		`groupBy --key n | map --unwrap count`: `[2,1]`,

		`sort --key s --desc | head --n 1 | map --unwrap s`:      `["a"]`,
		`template '{{s | trim | split | last | upper}}'`:         `["C","A",""]`,
		`template '{{s | default none | truncate 2}}!'`:          `[" b...!","a!","no...!"]`,
		`head --n 1 | template '{{s | split | join +}}'`:         `[" b+c "]`,
		`head --n 1 | template '{{n | date YYYY}} {{s|length}}'`: `["1970 5"]`,
		`head --n 1 | template '{{s | nope}}'`:                   `step p: there is no template filter "nope"`,
	} {
		assert.Equal(t, want, playOut(t, `steps: [{id: p, stdin: `+rows+`, pipeline: "`+pipeline+`"}]`, ""), pipeline)
	}
}
