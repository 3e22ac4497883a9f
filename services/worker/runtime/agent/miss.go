package agent

import (
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/window"
)

// leastCachedTokens is a length of prompt that every provider caches.
const leastCachedTokens = 4096

// isMiss reports whether a call has read much less from the cache than the call before it left there.
func isMiss(usage *broodv1.Usage, left int64) bool {
	return left >= leastCachedTokens && usage.GetCacheReadTokens() < min(left, inputTokens(usage))*4/5
}

// changeSinceLastCall says what keeps a request from starting as the conversation's last did, if anything.
func (s *stepMaker) changeSinceLastCall(view *window.View, preamble *model.Preamble) broodv1.CacheMiss {
	last := view.LastReply()
	switch {
	case last.GetModel() != s.Model.Ref():
		return broodv1.CacheMiss_CACHE_MISS_OTHER_MODEL
	case last.GetPreambleDigest() == 0: // an earlier release stored it
	case !model.HaveSameTools(last.GetPreambleDigest(), preamble.Digest()):
		return broodv1.CacheMiss_CACHE_MISS_TOOLS_CHANGED
	case last.GetPreambleDigest() != preamble.Digest():
		return broodv1.CacheMiss_CACHE_MISS_PROMPT_CHANGED
	}
	if view.WasEdited() {
		return broodv1.CacheMiss_CACHE_MISS_HISTORY_CHANGED
	}
	return broodv1.CacheMiss_CACHE_MISS_UNSPECIFIED
}

// cachedUntil is when the provider drops the conversation's last request.
func (s *stepMaker) cachedUntil(view *window.View, m *config.Model) time.Time {
	if until := s.Record.GetPrompt().GetCachedUntil(); until != nil {
		return until.AsTime()
	}
	return view.LastReply().GetTime().AsTime().Add(model.CacheLife(m))
}

// explainMiss says why a call did not find its conversation in the cache, if it did not.
func (s *stepMaker) explainMiss(
	view *window.View, req *model.Request, usage *broodv1.Usage, startedAt time.Time,
) broodv1.CacheMiss {
	if !modelroute.CachesPrompts(req.Model) || !isMiss(usage, inputTokens(view.LastReply().GetUsage())) {
		return broodv1.CacheMiss_CACHE_MISS_UNSPECIFIED
	}
	if change := s.changeSinceLastCall(view, req.Preamble); change != 0 {
		return change
	}
	if startedAt.After(s.cachedUntil(view, req.Model)) {
		return broodv1.CacheMiss_CACHE_MISS_EXPIRED
	}
	return broodv1.CacheMiss_CACHE_MISS_DROPPED
}
