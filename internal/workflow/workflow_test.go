package workflow

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func load(source string) (*Workflow, error) {
	return FromSource(&broodv1.WorkflowSource{Entry: "w.yaml", Files: map[string][]byte{"w.yaml": []byte(source)}})
}

func TestFaultsNameTheirLine(t *testing.T) {
	for _, c := range []struct{ step, want string }{
		{
			`{id: b, run: x, aproval: true}`,
			`w.yaml:3:19: the key "aproval" would hold nothing back; did you mean "approval"?`,
		},
		{
			`{id: b, run: cat, stdin: $frist.json}`,
			`w.yaml:3:28: $frist.json names no earlier step; did you mean "first"?`,
		},
		{`{id: b, run: echo $b.stdout}`, `$b.stdout names no earlier step`},
		{`{id: b, run: x, when: $first.passed}`, `a step has no "passed"`},
		{`{id: b, run: x, when: "${x} == 1"}`, `${arg} cannot stand in a condition`},
		{`{id: b, run: x, when: $first.json ==}`, `cannot have its end there`},
		{`{id: first, run: x}`, `the id "first" is used twice`},
		{`{id: b, pipeline: "head | diff.last --key k"}`, `does not have the stage "diff.last"`},
		{`{id: b, pipeline: "sort --by x"}`, `sort does not have the option --by`},
		{`{id: b, run: x, agent: a, prompt: p}`, `this has run and agent`},
		{`{id: b}`, `a step needs one of`},
		{`{id: b, agent: a}`, `needs a prompt`},
		{`{id: b, workflow: w.yaml}`, `w.yaml calls itself`},
		{`{id: b, workflow: gone.yaml}`, `w.yaml:3:21: the workflow file gone.yaml does not exist`},
		{`{id: b, repeat: 0, steps: [{id: c, run: x}]}`, `repeat must be a whole number from 1 to 1000`},
		{`{id: b, approval: {required_approver: root}}`, `cannot enforce`},
		{`{id: b, run: "cat <<'E'\n$first.stdout\nE"}`, `delimiter is quoted`},
		{`{id: b, run: x, run: y}`, `the key "run" is there twice`},
		{`{id: b, agent: a, prompt: p, output_schema: {$ref: "file:///x"}}`, `output_schema is not a JSON Schema`},
	} {
		_, err := load("steps:\n- {id: first, run: x}\n- " + c.step)
		assert.ErrorContains(t, err, c.want, c.step)
	}
}

func TestInputPastTheLimitsIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	_, err := load(bomb)
	assert.ErrorContains(t, err, "more than 200000 values")
	_, err = load("#" + strings.Repeat("x", MaxSourceBytes))
	assert.ErrorContains(t, err, "1 MiB")

	for want, source := range map[string]string{
		"more than 20000 steps": `steps: [{id: a, repeat: 999, on_error: continue,
			steps: [{id: b, repeat: 999, steps: [{id: c, pipeline: json}]}]}]`,
		"longer than 16 MiB": `steps: [{id: a, repeat: 99,
			steps: [{id: b, pipeline: json, stdin: "x$b.stdout$b.stdout"}]}]`,
	} {
		w, err := load(source)
		require.NoError(t, err)
		_, _, err = w.Play(nil).Advance(nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestConditions(t *testing.T) {
	output := ParseJSON(`{"n":3,"s":"10","list":[],"o":{"x":1,"y":2},"p":{"y":2,"x":1},"word":"go-on"}`)
	a := &scope{results: map[string]*result{"a": resultOf(output)}}
	for source, want := range map[string]bool{
		`$a.json.n == 3`:           true,
		`$a.json.n == "3"`:         false,
		`$a.json.s > 9`:            true,
		`$a.json.word > 1`:         false,
		`$a.json.list`:             true,
		`$a.json.o == $a.json.p`:   true,
		`$a.json.word == go-on`:    true,
		`$a.json.none == null`:     false,
		`!$a.json.none`:            true,
		`true || false && false`:   true,
		`(true || false) && false`: false,
		`$a.json.n <= -1.5`:        false,
		`'it\'s' != "it's"`:        false,
	} {
		c, err := parseCondition(source, func(string, string) {})
		require.NoError(t, err, source)
		assert.Equal(t, want, truthy(c(a.look)), source)
	}
}

// Whatever comes in after a race is decided, it stays decided.
func TestRacesGoByTheOrderOfOutcomes(t *testing.T) {
	w, err := load(`steps: [{id: r, timeout_ms: 5,
		parallel: {wait: any, branches: [{id: a, run: x}, {id: b, run: y}]}}]`)
	require.NoError(t, err)
	for order, want := range map[[3]int]string{
		{1, 2, 3}: `[{"a":1}]`,
		{2, 1, 3}: `[{"b":2}]`,
		{2, 3, 1}: "step r: timed out after 5ms",
	} {
		_, output, err := w.Play(nil).Advance(map[string]*Outcome{
			"r/a":       {Order: order[0], Text: "1"},
			"r/b":       {Order: order[1], Text: "2"},
			"r/timeout": {Order: order[2]},
		})
		if err != nil {
			assert.EqualError(t, err, want)
		} else {
			assert.Equal(t, want, EncodeList(output))
		}
	}
}

func FuzzLoadAndPlay(f *testing.F) {
	f.Add(`{args: {v: {default: 1}}, steps: [{id: a, run: "echo '${v}' $((${v}))", retry: {max: 2}},
		{id: b, pipeline: "where x>1 | template {{.|upper}}", stdin: $a.json}]}`)
	f.Add(`steps: [{id: a, for_each: [1], steps: [{id: b, approval: x, when: "!($item.json >= 2) && 'a' == a"}]},
		{id: c, repeat: 2, steps: [{id: d, input: {prompt: p, responseSchema: {}}}]}]`)
	f.Add(`steps: [{id: a, timeout_ms: 9, parallel: {wait: any, branches: [
		{id: b, agent: x, prompt: y, output_schema: {type: array}},
		{id: c, pipeline: "exec --json a | map k={{0}} | groupBy --key k"}]}}]`)
	f.Add(`steps: [{id: a, for_each: [1, 2, 3, 4, 5, 6], concurrency: 2, timeout_ms: 9, retry: {max: 3},
		steps: [{id: b, run: x, on_error: continue}]}, {id: c, run: y}]`)
	f.Add(`steps: [{}, {stdin: $0.0}]`)
	f.Fuzz(func(t *testing.T, source string) {
		w, err := load(source)
		if err != nil {
			assert.Contains(t, err.Error(), "w.yaml")
			return
		}
		player, outcomes := w.Play(nil), map[string]*Outcome{}
		for range 20 {
			pending, output, err := player.Advance(outcomes)
			freshPending, freshOutput, freshErr := w.Play(nil).Advance(outcomes)
			fresh := fmt.Sprint(len(freshPending), runsNeeded(freshPending), EncodeList(freshOutput), freshErr)
			require.Equal(t, fresh, fmt.Sprint(len(pending), runsNeeded(pending), EncodeList(output), err),
				"another worker would play it differently")
			assert.NotNil(t, ParseJSON(EncodeList(output)))
			for _, op := range pending {
				require.Nil(t, outcomes[op.Key], "two operations share the key %s", op.Key)
				outcomes[op.Key] = &Outcome{Order: len(outcomes) + 1, Text: `[{"x":2}]`, Failed: len(outcomes)%5 == 4}
			}
		}
	})
}

func FuzzValuesReachTheShellUnchanged(f *testing.F) {
	for _, value := range []string{"", `'"\`, "$(echo no) `echo no` ${v}", "a\n b*"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		resolve := func(reference) (string, bool, error) { return value, true, nil }
		script, variables, err := bindShell(`printf '%s|' ${v} "${v}" 'x${v}'`, resolve)
		if err != nil {
			assert.True(t, strings.ContainsRune(value, 0) || len(value) > maxWordBytes)
			return
		}
		cmd := exec.Command("sh", "-c", script)
		for name, value := range variables {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		out, err := cmd.Output()
		require.NoError(t, err)
		assert.Equal(t, value+"|"+value+"|x"+value+"|", string(out))
	})
}

func TestACostLimitStopsAndAMisspeltOneIsAFault(t *testing.T) {
	const steps = ": {max_usd: 0.5}\nsteps: [{id: a, run: x}]"
	flow, err := load("cost_limit" + steps)
	require.NoError(t, err)
	assert.InDelta(t, 0.5, flow.MaxCostUSD(), 0)
	for _, key := range []string{"cost_limt", "cost-limits"} {
		_, err := load(key + steps)
		assert.ErrorContains(t, err, `w.yaml:1:1: the key "`+key+`" would hold nothing back`)
	}
}

func TestAnotherSpellingIsTheKeyAndASpareKeyIsAWarning(t *testing.T) {
	flow, err := load(`costLimit: {maxUsd: 0.5}
Steps:
  - {ID: count, command: echo 3, output: json, timeoutMs: 5000, on-error: continue}
  - {id: loop, Repeat: 2, Steps: [{id: a, run: echo $b.stdout}, {Id: b, run: x}]}`)
	require.NoError(t, err)
	assert.InDelta(t, 0.5, flow.MaxCostUSD(), 0)
	assert.Equal(t, 5*time.Second, flow.entry.steps[0].timeout)
	assert.Equal(t, goOn, flow.entry.steps[0].onError)
	assert.Equal(t, []string{`w.yaml:3:34: the key "output" has no meaning here`}, flow.Warnings)

	for key, want := range map[string]string{
		"timeout_ms: 1, timeoutMs: 2": "timeout_ms and timeoutMs say the same",
		"requires_approval: true":     `would hold nothing back; did you mean "approval"?`,
		"if: false":                   `would hold nothing back; did you mean "when"?`,
	} {
		_, err = load("steps: [{id: a, run: x, " + key + "}]")
		assert.ErrorContains(t, err, want)
	}
}

func TestAConditionMayBeABooleanInCapitals(t *testing.T) {
	assert.Contains(t, playOut(t, `steps: [{id: a, run: x, when: TRUE}]`, "a"), "broken")
	assert.NotContains(t, playOut(t, `steps: [{id: a, run: x, when: False}]`, "a"), "broken")
}
