package chat

import (
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/route"
)

type typist struct{ stop context.CancelFunc }

// showTyping shows typing until a run ends. A conversation has one typist, for its latest run.
func (c *Chats) showTyping(account *config.Account, m *channel.Message, runID string) {
	ctx, cancel := context.WithCancel(c.life)
	mark, me := route.ThreadMark(m.ReplyTo), &typist{cancel}
	if earlier, ok := c.typists.Swap(mark, me); ok {
		earlier.(*typist).stop()
	}
	go func() {
		defer cancel()
		defer c.typists.CompareAndDelete(mark, me)
		platform := platforms.Open(account.Connection)
		for {
			run, err := c.trees.Get(ctx, runID)
			if err != nil || record.Ended(run) {
				return
			}
			again := lastRetry
			if !isHeldUp(run) {
				if again, err = platform.Typing(ctx, m); err != nil && !channel.AsError(err).Temporary {
					return
				} else if err != nil {
					again = max(again, channel.AsError(err).RetryAfter)
				}
			}
			if !channel.Sleep(ctx, again) {
				return
			}
		}
	}()
}

// isHeldUp reports whether a run waits for something that may take hours.
func isHeldUp(run *broodv1.Run) bool {
	reason := run.GetWaitReason()
	return reason == broodv1.WaitReason_WAIT_REASON_APPROVAL || reason == broodv1.WaitReason_WAIT_REASON_PROVIDER
}
