package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/submit"
)

// threadForSpawn has a child that is bound to a conversation get a thread of its own there, if the platform can open
// one. Where it cannot, or refuses to, the child stays bound to the conversation itself.
func (e *Env) threadForSpawn(call *Call, spawn *busv1.Submit) {
	chat := spawn.GetSpec().GetChat()
	account := e.Config.Account(chat.GetChannel(), chat.GetAccountId())
	if account == nil {
		return
	}
	opener, canOpen := platforms.Open(account.Connection).(channel.ThreadOpener)
	if !canOpen {
		return
	}
	child := spawn.GetRun()
	name := strings.Join(strings.Fields(e.Mask(cmp.Or(child.GetLabel(), child.GetTask()))), " ")
	// The child's id is new each time that the call is prepared, so the key cannot be made of that.
	subject := sha256.Sum256([]byte(child.GetLabel() + "\n" + child.GetTask()))
	key := fmt.Sprintf("thread:%s:%d:%x", e.Record.GetRun().GetId(), e.Record.GetStep(), subject[:8])
	earlier := call.BeforeAction
	call.BeforeAction = func(ctx context.Context) error {
		thread, err := opener.OpenThread(ctx, chat, record.Clip(name, channel.MaxTitleBytes), key)
		switch {
		case err != nil && channel.AsError(err).Temporary:
			return fmt.Errorf("nothing was started, since no thread could be opened just now: %w", err)
		case err != nil:
			e.Log.Info("a platform refused to open a thread", "account", account.Name(), "error", err)
		case thread != nil:
			submit.MoveToThread(spawn, thread)
		}
		if earlier == nil {
			return nil
		}
		return earlier(ctx)
	}
}
