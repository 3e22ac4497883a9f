package core

import (
	"fmt"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

// A Tenant is a user or a project. Each has limits of its own, so that none can fill the queue or the
// database for the others. The operator belongs to no tenant.
type Tenant struct {
	IsProject bool
	ID        string // a user's id, or a project's name
}

// TenantLimits bound one tenant. Zero sets no limit.
type TenantLimits struct {
	Trees       int // that have not ended
	StoredBytes int64
}

// The unread messages of one tenant may take this much of maxInboxBytes.
const (
	maxUserInboxBytes    = 64 << 20
	maxProjectInboxBytes = 192 << 20
)

// A load is what one tenant has in the core.
type load struct{ trees, inboxBytes int }

func tenantsOf(held *storev1.Rights) []Tenant {
	if rights.IsOperator(held) {
		return nil
	}
	return []Tenant{{ID: held.GetUserId()}, {IsProject: true, ID: held.GetProject()}}
}

// addLoad changes the load of r's tenants.
func (c *Core) addLoad(r *run, change load) {
	for _, tenant := range tenantsOf(r.rec.GetSpec().GetRights()) {
		sum := c.loads[tenant]
		sum.trees += change.trees
		sum.inboxBytes += change.inboxBytes
		c.loads[tenant] = sum
		if sum == (load{}) {
			delete(c.loads, tenant)
		}
	}
}

// SetFull names the tenants that store more than they may. The core does not count that itself.
func (c *Core) SetFull(full map[Tenant]bool) { c.full = full }

// checkTenants refuses a message from outside if its user or project is at a limit. Work that has begun goes on.
func (c *Core) checkTenants(held *storev1.Rights, newTrees int) error {
	for _, tenant := range tenantsOf(held) {
		kind, limits, inboxLimit := "user", c.limits.User, maxUserInboxBytes
		if tenant.IsProject {
			kind = "project"
			limits = c.limits.Project
			inboxLimit = maxProjectInboxBytes
		}
		var problem string
		switch now := c.loads[tenant]; {
		case c.full[tenant]:
			return refusal.New(refusal.Budget, "this %s stores more than %d MiB (limits.%[1]s.storedMiB); "+
				"delete some of its sessions", kind, limits.StoredBytes>>20)
		case limits.Trees > 0 && now.trees+newTrees > limits.Trees:
			problem = fmt.Sprintf("%d trees queued or running (limits.%s.queuedTrees)", now.trees, kind)
		case now.inboxBytes >= inboxLimit:
			problem = fmt.Sprintf("%d MiB of messages queued", inboxLimit>>20)
		default:
			continue
		}
		return refusal.New(refusal.QueueFull, "this %s already has %s; try again later", kind, problem)
	}
	return nil
}
