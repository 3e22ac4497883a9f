package chat

import (
	"context"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/route"
)

// heldUpPollEvery is how often a run that waits for long is looked at, to show typing again when it goes on.
const heldUpPollEvery = 15 * time.Second

type typist struct{ stop context.CancelFunc }

// showTyping shows typing until a run ends. A conversation has one typist, for its latest run.
func (c *Chats) showTyping(account *config.Account, m *channel.Message, runID string) {
	ctx, cancel := context.WithCancel(c.routerCtx)
	conversation := route.ThreadMark(m.ReplyTo)
	latest := &typist{cancel}
	earlier, replaced := c.typists.Swap(conversation, latest)
	if replaced {
		earlier.(*typist).stop()
	}
	go func() {
		defer cancel()
		defer c.typists.CompareAndDelete(conversation, latest)
		c.keepTyping(ctx, platforms.Open(account.Connection), m, runID)
	}()
}

func (c *Chats) keepTyping(ctx context.Context, platform channel.Channel, m *channel.Message, runID string) {
	for ctx.Err() == nil {
		run, err := c.trees.Get(ctx, runID)
		if err != nil || record.Ended(run) {
			return
		}
		if isHeldUp(run) {
			channel.Sleep(ctx, heldUpPollEvery)
			continue
		}
		pause, err := platform.Typing(ctx, m)
		if err != nil {
			fault := channel.AsError(err)
			if !fault.Temporary {
				return
			}
			pause = max(pause, fault.RetryAfter)
		}
		channel.Sleep(ctx, pause)
	}
}

// isHeldUp reports whether a run waits for something that may take hours.
func isHeldUp(run *broodv1.Run) bool {
	reason := run.GetWaitReason()
	return reason == broodv1.WaitReason_WAIT_REASON_APPROVAL || reason == broodv1.WaitReason_WAIT_REASON_PROVIDER ||
		len(run.GetPendingCalls()) > 0
}
