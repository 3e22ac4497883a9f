package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// startDearAndWordy has made one call for each of two agents, over Anthropic's protocol. The agent dear has cost more.
// The agent wordy has had more tokens, but only if those written to the cache are counted.
func startDearAndWordy(t *testing.T) *rig.Cluster {
	c := rig.Start(t, rig.Options{
		Config: `models: {providers: {p: {baseUrl: "{{model}}", apiKey: "none", api: "anthropic-messages", models: [
			{id: "dear", cost: {input: 100, output: 500, cacheRead: 10, cacheWrite: 125}},
			{id: "wordy", cost: {input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25}}]}}},
			agents: {list: [{id: "dear", model: "p/dear"}, {id: "wordy", model: "p/wordy"}]}`,
		Script: func(call *scripted.Call) scripted.Response {
			usage := scripted.Usage{Input: 9000, Output: 1000}
			if strings.Contains(call.Model, "wordy") {
				usage = scripted.Usage{Input: 1000, Output: 200, CacheRead: 4000, CacheWrite: 40_000}
			}
			return scripted.Response{Text: "done", Usage: usage}
		},
	})
	for _, agent := range []string{"dear", "wordy"} {
		c.Reply(c.Submit(&broodv1.SendRequest{AgentId: agent, User: agent + "-user", Text: "go"}))
	}
	return c
}

func usageKeys(c *rig.Cluster, flags ...string) (keys []string) {
	answer := printsJSON(c, &broodv1.GetUsageResponse{}, append([]string{"usage"}, flags...)...)
	for _, row := range answer.GetRows() {
		keys = append(keys, row.GetKey())
	}
	return keys
}

func TestUsageIsRankedByCostOrByTokens(t *testing.T) {
	t.Parallel()
	c := startDearAndWordy(t)
	assert.Equal(t, []string{"dear", "wordy"}, usageKeys(c))
	assert.Equal(t, []string{"wordy", "dear"}, usageKeys(c, "--rank-by-tokens"))
	assert.Equal(t, []string{"wordy-user", "dear-user"}, usageKeys(c, "--rank-by-tokens", "--by", "user"))
	status, answer := c.HTTP(http.MethodGet, "/v1/usage?by=USAGE_GROUP_DAY&rankByTokens=true", "")
	assert.Equal(t, http.StatusBadRequest, status, answer)
}

func TestJobsAndHeartbeatsHaveChannelsOfTheirOwnInUsage(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.HasSuffix(call.Last(), "delegate") {
			return rig.FanOut(1)
		}
		return obeyChecklist(call)
	}})
	addJob(c, hourlyJob("j", "delegate"))
	fire(c, "j")
	require.Len(t, c.Model.Calls(), 3)
	assert.Equal(t, []string{"cron"}, usageKeys(c, "--by", "channel"))
	beatWith(c, "say HEARTBEAT_OK")
	c.Ask("hello")
	assert.ElementsMatch(t, []string{"api", "cron", "heartbeat"}, usageKeys(c, "--by", "channel"))
}
