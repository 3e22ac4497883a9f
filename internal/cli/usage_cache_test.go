package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func TestCacheLines(t *testing.T) {
	dropped := []*broodv1.CacheMisses{{Cause: broodv1.CacheMiss_CACHE_MISS_DROPPED, Calls: 2, Tokens: 900}}
	for want, answer := range map[string]*broodv1.GetUsageResponse{
		"": {Total: &broodv1.Usage{InputTokens: 100}},
		"75% of the input came from the cache.": {
			Total: &broodv1.Usage{InputTokens: 25, CacheReadTokens: 75, UnpricedCalls: 1},
		},
		"0% of the input came from the cache, which has cost $2.00 more than it saved.": {
			Total: &broodv1.Usage{CacheWriteTokens: 100, CacheSavedUsd: -2},
		},
		"0% of the input came from the cache. 2 calls missed it, with 900 tokens: the provider had dropped it.": {
			Total: &broodv1.Usage{InputTokens: 1000}, CacheMisses: dropped,
		},
	} {
		assert.Equal(t, want, strings.TrimSpace(strings.Join(cacheLines(answer), " ")))
	}
}
