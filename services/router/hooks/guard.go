package hooks

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/auth"
)

// admit checks the hooks' token.
func (s *Server) admit(req *http.Request, hooks config.Hooks) error {
	if !hooks.Enabled {
		return refusal.New(refusal.NotFound, "hooks are off; set hooks.enabled and hooks.token")
	}
	if req.URL.Query().Has("token") {
		return refusal.New(refusal.Invalid, "send the token in a header, since URLs get logged")
	}
	token := cmp.Or(auth.Bearer(req), strings.TrimSpace(req.Header.Get("X-Openclaw-Token")))
	if subtle.ConstantTimeCompare([]byte(token), []byte(hooks.Token)) == 1 {
		return nil
	}
	tooMany := s.WrongTokens.Count(req, token)
	if tooMany {
		return refusal.New(refusal.QueueFull, "too many wrong tokens; this call needs hooks.token")
	}
	return refusal.New(refusal.Unauthenticated, "this call needs hooks.token: send Authorization: Bearer TOKEN")
}
