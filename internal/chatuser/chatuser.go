// Package chatuser finds the user that a chat stands for, from the config and the pairings together.
package chatuser

import (
	"cmp"
	"context"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/store"
)

// Of says whose work a message from an origin is.
func Of(ctx context.Context, cfg *config.Config, db *store.Store, origin *broodv1.Origin) (rights.User, error) {
	user, err := route.UserOf(cfg, origin)
	if err != nil || user.Kind != rights.KindSender && user.Kind != rights.KindLinked {
		return user, err
	}
	account := cfg.Account(strings.ToLower(origin.GetChannel()), config.NormalizeAccount(origin.GetAccountId()))
	if account == nil {
		return user, nil
	}
	person := cmp.Or(origin.GetParentPeer(), origin.GetPeer())
	isOwner, err := db.PairedAsOwner(ctx, account.Name(), route.SenderOf(person.GetId()))
	if isOwner {
		return rights.OperatorUser, nil
	}
	return user, err
}

// Rights returns the bare rights of that user, whom it makes if they are new.
func Rights(ctx context.Context, cfg *config.Config, db *store.Store, origin *broodv1.Origin) (*storev1.Rights, error) {
	user, err := Of(ctx, cfg, db, origin)
	if err != nil {
		return nil, err
	}
	return db.RightsOf(ctx, user)
}
