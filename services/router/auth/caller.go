// Package auth says who is calling the router, and what that caller may do and see.
//
// Every request passes three checks, whichever way it comes in:
//
//  1. [Gate.Enter] finds its [Caller] by the bearer token, and ends the request if that token stops being valid.
//  2. [Authorize] looks its route up in one table, and refuses a role that the table does not name.
//     A route that is not in the table is refused to everyone.
//  3. The request's context carries the caller's [store.Scope], so the store hides what lies outside it.
//
// So a new call needs only a line in routes.go. Its handler can ask [From] for the caller, and [Audit] records
// what it did.
package auth

import (
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
)

// The roles, by shorter names.
const (
	Viewer   = broodv1.KeyRole_KEY_ROLE_VIEWER
	App      = broodv1.KeyRole_KEY_ROLE_APP
	Approver = broodv1.KeyRole_KEY_ROLE_APPROVER
	Admin    = broodv1.KeyRole_KEY_ROLE_ADMIN
)

// A Caller is the bearer of the API token, of a key, or of a pass of the console that stands in for either.
// It never changes.
type Caller struct {
	Role    broodv1.KeyRole
	Project string
	// UserID is set if the caller's key is only that user.
	UserID string

	actor  string      // as the audit log names it
	chain  []store.Key // the caller's key, after those that it comes from; empty without a key
	passID string
}

func callerWithToken() *Caller {
	return &Caller{Role: Admin, Project: rights.DefaultProject, actor: tokenActor}
}

func callerWithPass(id string) *Caller {
	return &Caller{Role: Admin, Project: rights.DefaultProject, actor: "console:" + id, passID: id}
}

func callerWithKey(chain []store.Key) *Caller {
	key := chain[len(chain)-1]
	return &Caller{
		Role:    key.GetRole(),
		Project: key.GetProject(),
		UserID:  key.UserID,
		actor:   "key:" + key.GetId(),
		chain:   chain,
	}
}

func callerWithKeysPass(chain []store.Key, passID string) *Caller {
	caller := callerWithKey(chain)
	caller.passID = passID
	return caller
}

// IsAdmin reports whether the caller can do and see everything.
func (c *Caller) IsAdmin() bool { return c.Role == Admin }

// Describe tells the caller who it is and what it may do.
func (c *Caller) Describe() *broodv1.GetCallerResponse {
	return &broodv1.GetCallerResponse{Role: c.Role, Project: c.Project, Key: c.key(), Methods: c.methods()}
}

// key returns nil for a caller that has no key.
func (c *Caller) key() *broodv1.Key {
	if len(c.chain) == 0 {
		return nil
	}
	return c.chain[len(c.chain)-1].Key
}

// keyIDs lists the caller's key, after those that it comes from.
func (c *Caller) keyIDs() []string {
	var ids []string
	for _, key := range c.chain {
		ids = append(ids, key.GetId())
	}
	return ids
}

func (c *Caller) scope() store.Scope {
	if c.IsAdmin() {
		return store.Scope{}
	}
	return store.Scope{Project: c.Project, UserID: c.UserID, Agents: c.key().GetAgents(), KeyID: c.key().GetId()}
}

type callerKey struct{}

func withCaller(ctx context.Context, caller *Caller) context.Context {
	return store.WithScope(context.WithValue(ctx, callerKey{}, caller), caller.scope())
}

// From returns a request's caller. It is nil for a route that needs no API token, and for a message from a chat.
func From(ctx context.Context) *Caller {
	caller, _ := ctx.Value(callerKey{}).(*Caller)
	return caller
}
