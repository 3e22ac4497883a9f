package cli

import (
	"math"

	units "github.com/dustin/go-humanize"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
)

// leastWorkerMemory catches a size whose unit was left out, with which a worker would run one turn at a time.
const leastWorkerMemory = 1_000_000

// parseWorkerMemory returns 0, which stands for the default, for an empty text.
func parseWorkerMemory(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	size, err := units.ParseBytes(text)
	if err != nil || size < leastWorkerMemory || size > math.MaxInt64 {
		return 0, clierr.Usagef("--memory or BROOD_WORKER_MEMORY is %q, not a size of 1MB or more, such as 2GiB", text)
	}
	return int64(size), nil
}

// memoryUse is empty for a holder that states no limit.
func memoryUse(holder *broodv1.WorkerLoad) string {
	if holder.GetMemoryBytes() == 0 {
		return ""
	}
	return units.IBytes(uint64(holder.GetUsedMemoryBytes())) + " of " + units.IBytes(uint64(holder.GetMemoryBytes()))
}
