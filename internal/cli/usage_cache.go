package cli

import (
	"fmt"
	"math"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/record"
)

var missCauses = map[broodv1.CacheMiss]string{
	broodv1.CacheMiss_CACHE_MISS_EXPIRED:         "the call before was too long ago",
	broodv1.CacheMiss_CACHE_MISS_OTHER_MODEL:     "the model had changed",
	broodv1.CacheMiss_CACHE_MISS_TOOLS_CHANGED:   "the tools had changed",
	broodv1.CacheMiss_CACHE_MISS_PROMPT_CHANGED:  "instructions or notes had changed",
	broodv1.CacheMiss_CACHE_MISS_HISTORY_CHANGED: "the history had been summarised or cleared",
	broodv1.CacheMiss_CACHE_MISS_DROPPED:         "the provider had dropped it",
}

// cachedShare is the part of the input that was read from a provider's cache.
func cachedShare(usage *broodv1.Usage) string {
	input := record.Tokens(usage) - usage.GetOutputTokens()
	return fmt.Sprintf("%d%%", 100*usage.GetCacheReadTokens()/max(input, 1))
}

// cacheLines say what providers' caches have saved, and why calls missed them. There are none if none was used.
func cacheLines(answer *broodv1.GetUsageResponse) []string {
	total := answer.GetTotal()
	if total.GetCacheReadTokens()+total.GetCacheWriteTokens() == 0 {
		return nil
	}
	saved, verb := total.GetCacheSavedUsd(), "saved"
	if saved < 0 {
		verb = "cost"
	}
	sum := record.FormatCost(&broodv1.Usage{CostUsd: math.Abs(saved)})
	summary := fmt.Sprintf("%s of the input came from the cache, which has %s %s.", cachedShare(total), verb, sum)
	lines := []string{"", summary}
	for _, misses := range answer.GetCacheMisses() {
		calls, tokens := humanize.Plural(int(misses.GetCalls()), "call"), humanize.Count(misses.GetTokens())
		cause := missCauses[misses.GetCause()]
		lines = append(lines, fmt.Sprintf("%s missed it, with %s tokens: %s.", calls, tokens, cause))
	}
	return lines
}
