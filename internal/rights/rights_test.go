package rights_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/rights"
)

func TestNarrowKeepsEveryLimitOnce(t *testing.T) {
	slack, discord := &broodv1.Origin{Channel: "slack"}, &broodv1.Origin{Channel: "discord"}
	maker := &storev1.Rights{
		Project: "p", UserId: "u", Origin: slack, Sandboxed: true,
		Tools:  []*storev1.ToolList{{Allow: []string{"read"}}},
		Makers: []*storev1.Maker{{AgentId: "a"}},
		Budget: &broodv1.Budget{MaxRuns: 5, MaxTokens: 100},
	}
	before := proto.CloneOf(maker)
	asked := &storev1.Rights{UserId: "other", Origin: discord, Budget: &broodv1.Budget{MaxRuns: 9, MaxCostUsd: 1}}

	got := rights.Narrow(maker, asked, rights.OnlyTools([]string{"read"}), rights.OnlyTools(nil),
		rights.AskedBudget(&broodv1.Budget{MaxCostUsd: 2}))

	want := proto.CloneOf(maker)
	want.Origin = discord
	want.OtherOrigins = []*broodv1.Origin{slack}
	want.Budget.MaxCostUsd = 1
	want.AskedBudget = &broodv1.Budget{MaxCostUsd: 2}
	want.CostLimited = true
	assert.True(t, proto.Equal(want, got), "%v", got)
	assert.True(t, proto.Equal(got, rights.Narrow(maker, got)), "the scheduler narrows a run more than once")
	assert.True(t, proto.Equal(before, maker))
}

func TestAnEmptyBudgetAsksForNothing(t *testing.T) {
	got := rights.Narrow(rights.Operator(), rights.AskedBudget(&broodv1.Budget{NarrowOnly: true}))
	assert.True(t, proto.Equal(rights.Operator(), got), "%v", got)
}
