package auth

import (
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// FreeWrongTokens is how many an address may send in a minute before its refusals are delayed.
	FreeWrongTokens = 20
	wrongTokenDelay = 100 * time.Millisecond
	// maxCountedAddresses bounds the memory and the log. Further addresses share one count.
	maxCountedAddresses = 1000
)

// WrongTokens logs and slows down those who send wrong tokens. A right token never comes here, so it works
// from any address at any time: behind a proxy, all callers have the same.
type WrongTokens struct {
	Log *slog.Logger
	Of  string // what the token is for

	mu          sync.Mutex
	minuteBegan time.Time
	byAddress   map[string]int // in this minute
}

// Count notes a request that had a wrong token. If its address has sent too many, Count waits before it returns.
func (w *WrongTokens) Count(req *http.Request) (tooMany bool) {
	address, _, _ := net.SplitHostPort(req.RemoteAddr)
	count := w.add(address)
	switch count {
	case 1:
		w.Log.Warn("a request had a wrong token", "for", w.Of, "from", address)
	case FreeWrongTokens + 1:
		w.Log.Warn("many requests had wrong tokens, and more are slowed", "for", w.Of, "from", address)
	}
	if count <= FreeWrongTokens {
		return false
	}
	select {
	case <-req.Context().Done():
	case <-time.After(wrongTokenDelay):
	}
	return true
}

func (w *WrongTokens) add(address string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.minuteBegan) > time.Minute {
		w.minuteBegan = time.Now()
		w.byAddress = map[string]int{}
	}
	if w.byAddress[address] == 0 && len(w.byAddress) >= maxCountedAddresses {
		address = ""
	}
	w.byAddress[address]++
	return w.byAddress[address]
}
