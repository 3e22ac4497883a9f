package cli

import (
	"fmt"
	"math"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/record"
)

// cachedShare is the part of the input that was read from a provider's cache.
func cachedShare(usage *broodv1.Usage) string {
	input := record.Tokens(usage) - usage.GetOutputTokens()
	return fmt.Sprintf("%d%%", 100*usage.GetCacheReadTokens()/max(input, 1))
}

// cacheLines say what providers' caches have saved, and why calls missed them. There are none if none was in use.
func cacheLines(answer *broodv1.GetUsageResponse) []string {
	total := answer.GetTotal()
	if total.GetCacheReadTokens()+total.GetCacheWriteTokens() == 0 && len(answer.GetCacheMisses()) == 0 {
		return nil
	}
	summary := fmt.Sprintf("%s of the input came from the cache%s.", cachedShare(total), savingClause(total))
	lines := []string{"", summary}
	for _, misses := range answer.GetCacheMisses() {
		calls, tokens := humanize.Plural(int(misses.GetCalls()), "call"), humanize.Count(misses.GetTokens())
		cause := runview.MissCause(misses.GetCause())
		lines = append(lines, fmt.Sprintf("%s missed it, with %s tokens: %s.", calls, tokens, cause))
	}
	return lines
}

// savingClause is empty where no saving is known, as for a model with no price.
func savingClause(usage *broodv1.Usage) string {
	saved := usage.GetCacheSavedUsd()
	sum := record.FormatCost(&broodv1.Usage{CostUsd: math.Abs(saved)})
	switch {
	case saved > 0:
		return ", which has saved " + sum
	case saved < 0:
		return ", which has cost " + sum + " more than it saved"
	default:
		return ""
	}
}
