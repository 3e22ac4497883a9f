package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func awaitWorkflow(c *rig.Cluster, req *broodv1.RunWorkflowRequest) *broodv1.Run {
	c.T.Helper()
	req.Wait = true
	resp, err := broodv1.NewWorkflowServiceClient(c.Conn).RunWorkflow(c.Ctx, req)
	require.NoError(c.T, err)
	return resp.GetRun()
}

func TestAWorkflowThatItsBudgetCannotHoldPaysForNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	const text = `
steps:
  - {id: list, run: 'echo "[$(seq -s, 300)]"'}
  - id: each
    for_each: $list.json
    concurrency: 5
    steps: [{id: ask, agent: main, prompt: $item.json, on_error: continue}]`

	refused := awaitWorkflow(c, &broodv1.RunWorkflowRequest{Text: text})
	assert.Equal(t, broodv1.EndReason_END_REASON_BUDGET, refused.GetEndReason())
	assert.Contains(t, refused.GetError(), "needs at least 300 more agent runs")
	assert.Contains(t, refused.GetError(), "Raise budget.maxRuns to 301")
	assert.Empty(t, c.Model.Calls())

	raised := awaitWorkflow(c, &broodv1.RunWorkflowRequest{Text: text, Budget: &broodv1.Budget{MaxRuns: 301}})
	var rows []struct{ Ask string }
	require.NoError(t, json.Unmarshal([]byte(c.Reply(raised)), &rows))
	require.Len(t, rows, 300)
	assert.Equal(t, "hello", rows[299].Ask)
	assert.Len(t, c.Model.Calls(), 300)
}

func TestAWorkflowFailsOnAnErrorOfTheStoreThatWillNotPass(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	_, err := c.DB.Exec(c.Ctx, "ALTER TABLE workflow_values ADD CONSTRAINT takes_nothing CHECK (false)")
	require.NoError(t, err)

	run := awaitWorkflow(c, &broodv1.RunWorkflowRequest{Text: `steps: [{id: a, stdin: [1], pipeline: state.set k}]`})
	assert.Equal(t, broodv1.EndReason_END_REASON_RUNTIME, run.GetEndReason())
	assert.Contains(t, run.GetError(), "the worker's log has the cause")
	assert.Contains(t, c.Log().String(), "takes_nothing")
}
