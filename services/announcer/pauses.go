package announcer

import (
	"maps"
	"sync"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
)

// pauses knows until when a platform wants no messages from an account, or none to one of its chats.
type pauses struct {
	mu    sync.Mutex
	until map[limited]time.Time
}

// limited is what a rate limit holds: a chat with all its threads, or with no peer the whole account.
type limited struct{ platform, account, peer string }

func accountOf(to *storev1.ChatAddress) limited {
	return limited{platform: to.GetChannel(), account: to.GetAccountId()}
}

func chatOf(to *storev1.ChatAddress) limited {
	return limited{platform: to.GetChannel(), account: to.GetAccountId(), peer: to.GetPeerId()}
}

// begin heeds the wait that a failed call to an address asks for, if any.
func (p *pauses) begin(to *storev1.ChatAddress, fault *channel.Error) {
	if fault.RetryAfter <= 0 {
		return
	}
	held := accountOf(to)
	if fault.OneChat {
		held = chatOf(to)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until == nil {
		p.until = map[limited]time.Time{}
	}
	maps.DeleteFunc(p.until, func(_ limited, end time.Time) bool { return time.Until(end) <= 0 })
	p.until[held] = time.Now().Add(fault.RetryAfter)
}

// left is above zero while an address must not be written to.
func (p *pauses) left(to *storev1.ChatAddress) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(time.Until(p.until[accountOf(to)]), time.Until(p.until[chatOf(to)]))
}
