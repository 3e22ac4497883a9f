package hooks

import (
	"crypto/subtle"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
)

// maxWrongTokens is how many one address may send in a minute.
const maxWrongTokens = 20

// A tokenGuard checks the hooks' token, and slows down those who guess at it.
type tokenGuard struct {
	mu          sync.Mutex
	minuteBegan time.Time
	wrongTokens map[string]int // by address, in this minute
}

func (g *tokenGuard) admit(req *http.Request, hooks config.Hooks) error {
	if !hooks.Enabled {
		return refusal.New(refusal.NotFound, "hooks are off; set hooks.enabled and hooks.token")
	}
	if req.URL.Query().Has("token") {
		return refusal.New(refusal.Invalid, "send the token in a header, since URLs get logged")
	}
	address, _, _ := net.SplitHostPort(req.RemoteAddr)
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.minuteBegan) > time.Minute {
		g.minuteBegan = time.Now()
		g.wrongTokens = map[string]int{}
	}
	if g.wrongTokens[address] >= maxWrongTokens {
		return refusal.New(refusal.QueueFull, "too many wrong tokens; wait a minute")
	}
	if subtle.ConstantTimeCompare([]byte(tokenOf(req)), []byte(hooks.Token)) != 1 {
		g.wrongTokens[address]++
		return refusal.New(refusal.Unauthenticated, "this call needs hooks.token: send Authorization: Bearer TOKEN")
	}
	return nil
}

func tokenOf(req *http.Request) string {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = req.Header.Get("X-Openclaw-Token")
	}
	return strings.TrimSpace(token)
}
