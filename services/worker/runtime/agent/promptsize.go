package agent

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/window"
)

// cacheLife is how long a provider keeps a prompt after its last use.
func cacheLife(m *config.Model) time.Duration {
	if m.Cache == config.CacheLong {
		return time.Hour
	}
	return 5 * time.Minute
}

func inputTokens(u *broodv1.Usage) int64 { return record.Tokens(u) - u.GetOutputTokens() }

// sentPrompt is the size of a request that has just been answered, with which the next one will begin.
func sentPrompt(view *window.View, m *config.Model, usage *broodv1.Usage) *storev1.PromptSize {
	tokens := int32(min(inputTokens(usage), int64(view.MostTokens())))
	return &storev1.PromptSize{
		Tokens:      tokens,
		Bound:       int32(view.MostTokens()),
		ImageBytes:  view.ImageBytes(),
		Cached:      tokens,
		CachedUntil: timestamppb.New(time.Now().Add(cacheLife(m))),
	}
}

// expectedPrompt is the size of a request that is about to be sent.
func (s *stepMaker) expectedPrompt(view *window.View, m *config.Model) *storev1.PromptSize {
	size := &storev1.PromptSize{Tokens: int32(view.Tokens()), Bound: int32(view.MostTokens())}
	size.ImageBytes = view.ImageBytes()
	for _, earlier := range slices.Backward(s.transcript) {
		usage := earlier.GetUsage()
		if usage == nil {
			continue
		}
		caches := modelroute.CachesPrompts(m) || usage.GetCacheReadTokens()+usage.GetCacheWriteTokens() > 0
		until := earlier.GetTime().AsTime().Add(cacheLife(m))
		if caches && earlier.GetRole() == record.Assistant && earlier.GetModel() == m.Ref() && until.After(time.Now()) {
			size.Cached = int32(min(inputTokens(usage), int64(size.GetTokens())))
			size.CachedUntil = timestamppb.New(until)
		}
		break
	}
	return size
}
