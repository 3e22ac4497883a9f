package runview

import broodv1 "github.com/brood-agents/brood/gen/brood/v1"

var missCauses = map[broodv1.CacheMiss]string{
	broodv1.CacheMiss_CACHE_MISS_EXPIRED:         "the call before was too long ago",
	broodv1.CacheMiss_CACHE_MISS_OTHER_MODEL:     "the model had changed",
	broodv1.CacheMiss_CACHE_MISS_TOOLS_CHANGED:   "the tools had changed",
	broodv1.CacheMiss_CACHE_MISS_PROMPT_CHANGED:  "instructions or notes had changed",
	broodv1.CacheMiss_CACHE_MISS_HISTORY_CHANGED: "the history had been summarised or cleared",
	broodv1.CacheMiss_CACHE_MISS_DROPPED:         "the provider had dropped it",
}

// MissCause says why a call did not find its conversation in the provider's cache.
func MissCause(miss broodv1.CacheMiss) string { return missCauses[miss] }
