package auth

import (
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func (g *Gate) userForKey(ctx context.Context, key *broodv1.Key) (string, error) {
	return "", invalid("user is not supported yet")
}
