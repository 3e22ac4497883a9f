package openai

import (
	"context"
	"net/http"

	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

// An owner is whom a new conversation or file belongs to.
type owner struct {
	userID string
	home   store.Home
	// isNamed is false where neither the request nor its key names a user.
	isNamed bool
}

func (s *Server) ownerOfNew(req *http.Request) (owner, error) {
	caller := auth.From(req.Context())
	held, err := caller.RightsFor(req.Context(), s.DB, namedUser(req))
	return owner{
		userID:  held.GetUserId(),
		home:    store.Home{Project: held.GetProject(), AgentID: caller.DefaultAgentID(s.Config.Current())},
		isNamed: namedUser(req) != "" || caller.UserID != "",
	}, err
}

// checkRoom refuses bytes that would take a user or their project beyond what they may store.
func (s *Server) checkRoom(ctx context.Context, userID string, bytes int) error {
	if userID == rights.OperatorID {
		return nil
	}
	ofUser, ofProject, err := s.DB.StoredBytes(ctx, userID, auth.From(ctx).Project)
	limits := s.Config.Current().Limits
	exceeds := func(stored, limitMiB int64) bool { return limitMiB > 0 && stored+int64(bytes) > limitMiB<<20 }
	const full = "this %s would store more than %d MiB (limits.%[1]s.storedMiB); delete some files or conversations"
	switch {
	case exceeds(ofUser, limits.User.StoredMiB):
		return refusal.New(refusal.TooLarge, full, "user", limits.User.StoredMiB)
	case exceeds(ofProject, limits.Project.StoredMiB):
		return refusal.New(refusal.TooLarge, full, "project", limits.Project.StoredMiB)
	default:
		return err
	}
}
