package trees

import (
	"context"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/chatuser"
	"github.com/brood-agents/brood/internal/config"
)

// RightsOfChat returns the bare rights of the user whose work a message from this origin is.
func (t *Trees) RightsOfChat(ctx context.Context, cfg *config.Config, origin *broodv1.Origin) (*storev1.Rights, error) {
	return chatuser.Rights(ctx, cfg, t.DB, origin)
}
