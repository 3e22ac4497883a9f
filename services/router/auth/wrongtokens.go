package auth

import (
	"crypto/sha256"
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
	byAddress   map[string]wrongTokensOf // in this minute
}

// wrongTokensOf is what one address has sent.
type wrongTokensOf struct {
	count      int
	lastDigest [sha256.Size]byte
}

// Count notes a request that had a wrong token. If its address has sent too many, Count waits before
// it returns. It does not wait for a client that only repeats a stale token, since that is no guess.
func (w *WrongTokens) Count(req *http.Request, token string) (tooMany bool) {
	address, _, _ := net.SplitHostPort(req.RemoteAddr)
	count, isRepeat := w.add(address, sha256.Sum256([]byte(token)))
	switch count {
	case 1:
		w.Log.Warn("a request had a wrong token", "for", w.Of, "from", address)
	case FreeWrongTokens + 1:
		w.Log.Warn("many requests had wrong tokens, and more are slowed", "for", w.Of, "from", address)
	}
	tooMany = count > FreeWrongTokens
	if tooMany && !isRepeat {
		select {
		case <-req.Context().Done():
		case <-time.After(wrongTokenDelay):
		}
	}
	return tooMany
}

func (w *WrongTokens) add(address string, digest [sha256.Size]byte) (count int, isRepeat bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.minuteBegan) > time.Minute {
		w.minuteBegan = time.Now()
		w.byAddress = map[string]wrongTokensOf{}
	}
	if w.byAddress[address].count == 0 && len(w.byAddress) >= maxCountedAddresses {
		address = ""
	}
	before := w.byAddress[address]
	w.byAddress[address] = wrongTokensOf{count: before.count + 1, lastDigest: digest}
	return before.count + 1, before.lastDigest == digest
}
