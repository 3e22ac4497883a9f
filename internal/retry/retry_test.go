package retry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

func endedRun(id, parent, agent string, state broodv1.RunState) *storev1.RunRecord {
	return &storev1.RunRecord{
		Run: &broodv1.Run{
			Id: id, ParentRunId: parent, AgentId: agent, SessionKey: "agent:" + agent + ":" + id, State: state,
		},
		Spec: &storev1.Spec{Rights: rights.Operator()},
	}
}

func TestWhatIsResumedBelowARunAndWithWhichRights(t *testing.T) {
	// Since the tree ran, the lead has been sandboxed and has lost the right to spawn the outsider.
	cfg := configtest.Parse(t, `{agents: {entries: {
		lead: {sandbox: {mode: "all"}, subagents: {allowAgents: ["helper"]}}, helper: {}, outsider: {}}}}`)
	root := endedRun("root", "", "lead", record.Error)
	stopped := endedRun("stopped", "root", "helper", record.Cancelled)
	stopped.Run.EndReason = broodv1.EndReason_END_REASON_STOPPED
	middle := endedRun("middle", "root", "helper", record.OK)
	middle.Descendants = 1
	leaf := endedRun("leaf", "middle", "helper", record.Timeout)
	leaf.Spec.Rights = rights.Narrow(rights.Operator(), rights.OnlyTools([]string{"read"}))
	tree := &oldTree{
		cfg:     cfg,
		retried: map[string]string{"retried": "its-retry"},
		children: map[string][]*storev1.RunRecord{
			"root": {
				endedRun("fine", "root", "helper", record.OK),
				endedRun("retried", "root", "helper", record.Error),
				endedRun("forbidden", "root", "outsider", record.Error),
				stopped,
				middle,
			},
			"middle": {leaf},
		},
	}

	top, err := tree.retryOf(root, "root")
	require.NoError(t, err)
	below := tree.resumeBelow(root, top)

	require.Len(t, below, 2)
	assert.Equal(t, "middle", below[0].GetRun().GetRetryOf())
	assert.Equal(t, "leaf", below[1].GetRun().GetRetryOf())
	assert.Equal(t, below[0].GetRun().GetId(), below[1].GetRun().GetParentRunId())
	assert.True(t, below[1].GetSpec().GetRights().GetSandboxed())
	assert.Len(t, below[1].GetSpec().GetRights().GetTools(), 1)
}

func TestOnlyACallersLimitStaysAboveTheDefault(t *testing.T) {
	cfg := configtest.Parse(t, `{}`)
	runsOfRetry := func(parent string, held *storev1.Rights) int32 {
		old := endedRun("old", parent, "main", record.Error)
		old.Run.Budget = &broodv1.Budget{MaxRuns: 400}
		old.Spec.Rights = held
		submission := &busv1.Submit{Run: &broodv1.Run{}, Spec: &storev1.Spec{}}
		StartTree(cfg, submission, old)
		return submission.GetRun().GetBudget().GetMaxRuns()
	}
	asked := rights.AskedBudget(&broodv1.Budget{MaxRuns: 400})
	assert.EqualValues(t, 400, runsOfRetry("", asked))
	assert.EqualValues(t, 200, runsOfRetry("", nil), "the config no longer raises it")
	assert.EqualValues(t, 200, runsOfRetry("parent", asked), "a model asked for it")
	assert.EqualValues(t, 3, runsOfRetry("parent", &storev1.Rights{Budget: &broodv1.Budget{MaxRuns: 3}}))
	cfg = configtest.Parse(t, `{agents: {defaults: {budget: {maxRuns: 10}}}}`)
	assert.EqualValues(t, 10, runsOfRetry("", asked), "the config has set a limit since")
}

func TestATotalCountsWhatEarlierTriesCost(t *testing.T) {
	cfg := configtest.Parse(t, `{}`)
	old := endedRun("old", "", "main", record.Error)
	submission := &busv1.Submit{Run: old.GetRun(), Spec: old.GetSpec(), EarlierCostUsd: 2}

	assert.Equal(t, refusal.Budget, refusal.Reason(SetTotal(cfg, submission, old, 2)))
	require.NoError(t, SetTotal(cfg, submission, old, 5))
	assert.Equal(t, 5.0, submission.GetRun().GetBudget().GetMaxCostUsd())
	assert.Equal(t, 2.0, submission.GetCarried().GetUsd())
	assert.True(t, submission.GetSpec().GetRights().GetCostLimited())
}
