package agent

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
)

func inputTokens(u *broodv1.Usage) int64 { return record.Tokens(u) - u.GetOutputTokens() }

// sentPrompt is the size of a request that has just been answered, with which the next one will begin.
func sentPrompt(view *window.View, m *config.Model, usage *broodv1.Usage, startedAt time.Time) *storev1.PromptSize {
	tokens := int32(min(inputTokens(usage), int64(view.MostTokens())))
	return &storev1.PromptSize{
		Tokens:      tokens,
		Bound:       int32(view.MostTokens()),
		ImageBytes:  view.ImageBytes(),
		Cached:      tokens,
		CachedUntil: timestamppb.New(startedAt.Add(model.CacheLife(m))),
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
		until := s.cachedUntil(view, m)
		if caches && earlier.GetRole() == record.Assistant && earlier.GetModel() == m.Ref() && until.After(time.Now()) {
			size.Cached = int32(min(inputTokens(usage), int64(size.GetTokens())))
			size.CachedUntil = timestamppb.New(until)
		}
		break
	}
	return size
}
