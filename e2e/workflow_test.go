package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func startWorkflow(c *rig.Cluster, text, args string) *broodv1.Run {
	c.T.Helper()
	resp, err := broodv1.NewWorkflowServiceClient(c.Conn).RunWorkflow(c.Ctx,
		&broodv1.RunWorkflowRequest{Text: text, Args: args})
	require.NoError(c.T, err)
	return resp.GetRun()
}

func decideOn(c *rig.Cluster, run *broodv1.Run, decision broodv1.Decision) error {
	_, err := c.Decide(c.Ctx, &broodv1.DecideRequest{Id: run.GetApproval().GetId(), Decision: decision})
	return err
}

func workspaceFile(c *rig.Cluster, name string) string {
	data, _ := os.ReadFile(filepath.Join(c.Dir, "workspace", name))
	return string(data)
}

// The .json files hold what Lobster 2026.9.16 printed for the same workflows, less its tokens.
func TestWorkflowsGiveLobstersEnvelopes(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	dir, err := filepath.Abs("testdata/lobster")
	require.NoError(t, err)
	tokens := regexp.MustCompile(`,\s*"resumeToken": "(\w+)",\s*"approvalId": "\w+"`)
	for name, later := range map[string][][]string{
		"triage": nil, "loops": nil, "gates": {nil, {"--response", `{"region":"eu"}`}},
	} {
		recorded, err := os.ReadFile(filepath.Join(dir, name+".json"))
		require.NoError(t, err)
		wanted := json.NewDecoder(bytes.NewReader(recorded))
		args := []string{"run", filepath.Join(dir, name+".lobster"), "--arg", "team=web"}
		for i := 0; wanted.More(); i++ {
			var want json.RawMessage
			require.NoError(t, wanted.Decode(&want))
			out, err := c.Command(slices.Concat([]string{"workflow"}, args, []string{"--json"})...).Output()
			require.NoError(t, err, "%s", out)
			assert.JSONEq(t, string(want), tokens.ReplaceAllString(string(out), ""), name)
			if i < len(later) {
				args = append([]string{"resume", tokens.FindStringSubmatch(string(out))[1]}, later[i]...)
			}
		}
	}
}

func TestExampleWorkflowSurvivesEveryCrash(t *testing.T) {
	t.Parallel()
	var hung sync.Map
	inCall := make(chan struct{})
	example, err := os.ReadFile("../examples/review/brood.json5")
	require.NoError(t, err)
	c := rig.Start(t, rig.Options{
		Config:    string(example[bytes.IndexByte(example, '{')+1 : bytes.LastIndexByte(example, '}')]),
		Processes: rig.OneOfEach(),
		Script: func(call *scripted.Call) scripted.Response {
			role := strings.Fields(call.Task())[0]
			if _, before := hung.LoadOrStore(role, true); !before {
				inCall <- struct{}{}
				return rig.Hang(call)
			}
			switch {
			case role == "Do" && strings.Contains(call.Task(), "add a test"):
				return scripted.Say("code with a test")
			case role == "Do":
				return scripted.Say("code")
			case role == "Review":
				return scripted.Say(fmt.Sprintf("```json\n{\"pass\": %t, \"notes\": \"add a test\"}\n```",
					strings.Contains(call.Task(), "with a test")))
			default:
				return scripted.Say("all pass")
			}
		},
	})
	source, err := os.ReadFile("../examples/review/review.lobster")
	require.NoError(t, err)
	run := startWorkflow(c, string(source), `{"task":"it's \"done\"; $(touch pwned)"}`)
	for range 3 {
		receive(c, inCall)
		c.Live(node.Worker)[0].Kill()
		c.Serve(node.Worker)
	}
	waiting := c.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_APPROVAL)
	assert.Equal(t, []string{"Accept this change?", "all pass"}, []string{
		waiting.GetApproval().GetPrompt(), waiting.GetApproval().GetDetail(),
	})
	for service := range rig.OneOfEach() {
		c.Live(service)[0].Kill()
	}
	c.NATS.Stop()
	c.StartNATS()
	for service := range rig.OneOfEach() {
		c.Serve(service)
	}
	c.AwaitWorkers(1)
	for range 2 {
		require.NoError(t, decideOn(c, waiting, broodv1.Decision_DECISION_ALLOW_ONCE))
	}
	assert.Equal(t, "WRONG_STATE", reasonOf(decideOn(c, waiting, broodv1.Decision_DECISION_DENY)))
	assert.JSONEq(t, `["Accepted after 2 rounds.\n"]`, c.Reply(run))
	assert.Equal(t, "it's \"done\"; $(touch pwned)\n", workspaceFile(c, "ACCEPTED.txt"))
	assert.Len(t, c.Model.Calls(), 5+3, "only the calls in flight are made again")
	var labels []string
	for _, child := range c.Tree(run)[1:] {
		labels = append(labels, child.GetLabel())
	}
	assert.Equal(t, []string{"build#1/code", "build#1/review", "build#2/code", "build#2/review", "test"}, labels)
}

func TestWorkflowValuesStayData(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	const flow = `
args: {v: {}}
steps:
  - id: first
    run: printf %s ${v}
  - id: places
    run: |
      printf '[%s]' ${v} "${v}" '${v}' "a $first.stdout b" "$(printf %s '${v}.')" ` + "\"`printf %s ${v}.`\"" +
		` "$LOBSTER_ARG_V" # ${v}
      cat <<END
      ${v}
      END
`
	for _, v := range []string{
		"", "a  b", `it's "x" \`, "$x `touch pwned` $(touch pwned) ${v} $first.stdout *", "one\nEND\ntouch pwned",
		"-n", "汉",
	} {
		args, err := json.Marshal(map[string]string{"v": v})
		require.NoError(t, err)
		var output []string
		require.NoError(t, json.Unmarshal([]byte(c.Reply(startWorkflow(c, flow, string(args)))), &output))
		assert.Equal(t, []string{strings.ReplaceAll("[V][V][V][a V b][V.][V.][V]V\n", "V", v)}, output)
	}
	assert.NoFileExists(t, filepath.Join(c.Dir, "workspace", "pwned"))
	assert.Contains(t, c.Wait(startWorkflow(c, flow, "")).GetError(), "step first: the argument v has no value")

	out, err := c.Command("workflow", "run", "nowhere.lobster").CombinedOutput()
	assert.ErrorContains(t, err, "exit status 2")
	assert.Contains(t, string(out), "the workflow file nowhere.lobster does not exist")
}

func TestWorkflowCommandsAreConfinedAndVetted(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main", workspace: "workspace"}, {id: "careful",
			tools: {exec: {ask: "always"}}}]}`,
	})
	outside := c.Wait(startWorkflow(c, `steps: [{id: a, run: "cat `+filepath.Join(c.Dir, "base.json5")+`"}]`, ""))
	assert.Equal(t, broodv1.EndReason_END_REASON_RUNTIME, outside.GetEndReason())
	assert.NotContains(t, outside.String(), "baseUrl")

	resp, err := broodv1.NewWorkflowServiceClient(c.Conn).RunWorkflow(c.Ctx, &broodv1.RunWorkflowRequest{
		AgentId: "careful", Text: `steps: [{id: a, run: echo hi}]`,
	})
	require.NoError(t, err)
	waiting := c.AwaitReason(resp.GetRun(), broodv1.WaitReason_WAIT_REASON_APPROVAL)
	assert.Equal(t, "echo hi", waiting.GetApproval().GetPrompt())
	require.NoError(t, decideOn(c, waiting, broodv1.Decision_DECISION_ALLOW_ONCE))
	assert.Equal(t, `["hi\n"]`, c.Reply(waiting))
}

func TestInterruptedCommandRunsAgainOnlyOnARetry(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach()})
	run := startWorkflow(c, `
steps:
  - id: both
    parallel:
      branches:
        - {id: quick, run: "echo quick >> log"}
        - {id: slow, run: "echo slow >> slow; test -e go || sleep 100"}
  - {id: after, run: "cat log slow"}`, "")
	c.Eventually("one is done and one runs", func() bool {
		_, history := c.HTTP("GET", "/v1/history?runId="+run.GetId(), "")
		return strings.Contains(history, "WORKFLOW_PHASE_DONE") && workspaceFile(c, "slow") != ""
	})
	c.Live(node.Worker)[0].Kill()
	c.Serve(node.Worker)
	assert.Contains(t, c.Wait(run).GetError(), "step both: step slow: interrupted")
	assert.Equal(t, "slow\n", workspaceFile(c, "slow"))

	c.Write("workspace/go", "")
	retry, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: run.GetId()})
	require.NoError(t, err)
	assert.Equal(t, `["quick\nslow\nslow\n"]`, c.Reply(retry.GetRun()))
}

func TestAgentsInForEachKeepToTheirConcurrency(t *testing.T) {
	t.Parallel()
	full := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		n := strings.Fields(call.Task())[1]
		if n == "7" && call.Replies() == 0 {
			return scripted.Say(`"seven"`)
		}
		return full.Then(call, scripted.Say(n+"0"))
	}})
	run := startWorkflow(c, `
steps:
  - id: each
    for_each: [1, 2, 3, 4, 5, 6, 7, 8]
    concurrency: 3
    steps: [{id: big, agent: main, prompt: "times $item.json", output_schema: {type: integer}}]
  - {id: all, pipeline: map --unwrap big, stdin: $each.json}`, "")
	c.AwaitOpen(3)
	full.Open()
	assert.Equal(t, "[10,20,30,40,50,60,70,80]", c.Reply(run))
	assert.Equal(t, []int{3, 9}, []int{c.Model.Peak(), len(c.Model.Calls())})
}

func TestLosersOfARaceAreStopped(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Task() == "slow" {
			return rig.Hang(call)
		}
		return scripted.Say(fmt.Sprint("tools: ", len(call.Tools)))
	}})
	run := startWorkflow(c, `
steps:
  - {id: late, agent: main, prompt: slow, timeout_ms: 300, on_error: continue}
  - id: race
    parallel:
      wait: any
      branches:
        - {id: agent, agent: main, prompt: slow}
        - {id: shell, run: sleep 100}
        - {id: model, pipeline: llm.invoke --prompt quick}
  - {id: say, run: "echo $late.errorMessage, $model.json.output.text"}`, "")
	assert.Equal(t, `["timed out after 300ms, tools: 0\n"]`, c.Reply(run))
	var states []string
	for _, child := range c.Tree(run)[1:] {
		states = append(states, record.Word(child.GetState()))
	}
	assert.Equal(t, []string{"cancelled", "cancelled", "ok"}, states)
}

func TestGatesWorkAtAnyDepth(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	resp, err := broodv1.NewWorkflowServiceClient(c.Conn).RunWorkflow(c.Ctx,
		&broodv1.RunWorkflowRequest{Source: &broodv1.WorkflowSource{Entry: "a.yaml", Files: map[string][]byte{
			"a.yaml": []byte(`steps: [{id: each, for_each: [x, y], on_error: continue, steps: [{id: sub, ` +
				`workflow: b.yaml, workflow_args: {v: $item.json}}]}]`),
			"b.yaml": []byte(`{args: {v: {}}, steps: [{id: ask, input: {prompt: "How many ${v}?", ` +
				`responseSchema: {type: integer}}}, {id: do, run: "echo ${v} $ask.response >> log"}]}`),
		}}})
	require.NoError(t, err)
	asks := func(prompt string) *broodv1.Run {
		return c.AwaitTree(resp.GetRun(), func(runs []*broodv1.Run) bool {
			return runs[0].GetApproval().GetPrompt() == prompt
		})[0]
	}
	answer := &broodv1.DecideRequest{
		Id:       asks("How many x?").GetApproval().GetId(),
		Decision: broodv1.Decision_DECISION_ALLOW_ONCE,
		Response: `"many"`,
	}
	_, err = c.Decide(c.Ctx, answer)
	assert.ErrorContains(t, err, `needs a response that fits {"type":"integer"}`)
	answer.Response = "3"
	_, err = c.Decide(c.Ctx, answer)
	require.NoError(t, err)
	require.NoError(t, decideOn(c, asks("How many y?"), broodv1.Decision_DECISION_DENY))
	assert.Equal(t, record.Cancelled, c.Wait(resp.GetRun()).GetState())
	assert.Equal(t, "x 3\n", workspaceFile(c, "log"))
}

func TestLobsterToolKeepsToItsCallersRights(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main", workspace: "workspace"}, {id: "meek", workspace: "workspace",
			tools: {deny: ["exec"]}}]}`,
		Files: map[string]string{
			"workspace/hello.lobster": `{args: {who: {}}, steps: [{id: a, agent: main, prompt: "greet ${who}"}, ` +
				`{id: b, run: "echo $a.stdout!"}]}`,
			"workspace/other.lobster": `steps: [{id: a, agent: meek, prompt: hi}]`,
		},
		Script: func(call *scripted.Call) scripted.Response {
			if strings.HasPrefix(call.Last(), `{"pipeline"`) {
				return scripted.Use(scripted.Tool("lobster", call.Last()))
			}
			return echo(call)
		},
	})
	for _, tc := range [][3]string{
		{"main", `{"pipeline":"hello.lobster","argsJson":"{\"who\":\"you\"}"}`, `"reply":"[\"greet you!\\n\"]"`},
		{"main", `{"pipeline":"exec --json echo [2,1] | sort"}`, `"reply":"[1,2]"`},
		{"main", `{"pipeline":"other.lobster"}`, "not in allowAgents"},
		{"main", `{"pipeline":"../base.yaml"}`, "out of reach"},
		{"meek", `{"pipeline":"exec echo hi"}`, "needs exec"},
	} {
		assert.Contains(t, c.Reply(c.Submit(&broodv1.SendRequest{AgentId: tc[0], Text: tc[1]})), tc[2])
	}
}

func TestAWorkflowTakesNoMessagesAndItsRetryRedoesAStoppedAgent(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Script: func(call *scripted.Call) scripted.Response { return latch.Then(call, scripted.Say("written")) },
	})
	run := startWorkflow(c, `steps: [{id: draft, agent: main, prompt: write, on_error: continue}]`, "")
	c.AwaitOpen(1)
	_, err := c.Send(c.Ctx, &broodv1.SendRequest{SessionKey: run.GetSessionKey(), Text: "hello"})
	assert.ErrorContains(t, err, "a workflow takes no messages")
	_, err = c.Steer(c.Ctx, &broodv1.SteerRequest{Id: run.GetId(), Text: "hello"})
	assert.ErrorContains(t, err, "a workflow takes no messages")

	c.Stop(run)
	retry, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: run.GetId()})
	require.NoError(t, err)
	stored, err := c.DB.Run(c.Ctx, retry.GetRun().GetId())
	require.NoError(t, err)
	assert.Nil(t, stored.GetNeeded(), "a workflow calls no model, so it reserves nothing")
	latch.Open()
	assert.Equal(t, `["written"]`, c.Reply(retry.GetRun()))
}

func TestAnApprovalKeepsItsIDThroughATimerInAnotherBranch(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `tools: {exec: {ask: "always"}}`, Script: rig.Hang})
	run := startWorkflow(c, `
steps:
  - id: both
    parallel:
      branches:
        - {id: asks, run: "echo hi > said"}
        - {id: late, agent: main, prompt: slow, timeout_ms: 1500, on_error: continue}`, "")
	shown := c.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_APPROVAL)
	c.AwaitTree(run, func(runs []*broodv1.Run) bool { return len(runs) == 2 && record.Ended(runs[1]) })
	c.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_APPROVAL)
	require.NoError(t, decideOn(c, shown, broodv1.Decision_DECISION_ALLOW_ONCE))
	c.Reply(run)
	assert.Equal(t, "hi\n", workspaceFile(c, "said"))
}
