package auth

import (
	"context"

	"github.com/google/uuid"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
)

// userNamed says who a request's field user means. With none it is the operator in the
// default project, where only an admin can start work, and in any other the project itself.
func userNamed(project, name string) rights.User {
	switch {
	case name != "":
		return rights.User{Project: project, Kind: rights.KindNamed, Name: name}
	case project == rights.DefaultProject:
		return rights.OperatorUser
	default:
		return rights.User{Project: project, Kind: rights.KindProject}
	}
}

// RightsFor returns the rights of work that the caller starts for a user, or for none. A new user is made.
func (c *Caller) RightsFor(ctx context.Context, db *store.Store, user string) (*storev1.Rights, error) {
	if c.UserID != "" {
		own := c.key().GetUser()
		if user != "" && user != own {
			return nil, forbidden("this key is only the user %q", own)
		}
		return c.Limit(userNamed(c.Project, own).Rights(c.UserID)), nil
	}
	bare, err := db.RightsOf(ctx, userNamed(c.Project, user))
	if err != nil {
		return nil, err
	}
	return c.Limit(bare), nil
}

// Limit narrows rights by the caller's key and by each key that it comes from.
func (c *Caller) Limit(held *storev1.Rights) *storev1.Rights {
	if len(c.chain) == 0 {
		return held
	}
	limits := &storev1.Rights{KeyIds: c.keyIDs(), BelowAdmin: !c.IsAdmin()}
	addBudget := func(account, owner string, usd float64) {
		if usd > 0 {
			budget := &storev1.DailyBudget{Account: account, Owner: owner, Usd: usd}
			limits.DailyBudgets = append(limits.DailyBudgets, budget)
		}
	}
	for _, key := range c.chain {
		addBudget("key:"+key.GetId(), "the key "+key.GetName()+"'s", key.GetDailyCostUsd())
		addBudget(rights.UserAccount(key.GetId(), held), "this user's", key.GetUserDailyCostUsd())
	}
	return rights.Narrow(held, limits)
}

// CheckStart refuses a run that the caller may not start. Every run that a request starts passes it.
func (c *Caller) CheckStart(submission *busv1.Submit) error {
	if c.IsAdmin() {
		return nil
	}
	spec := submission.GetSpec()
	held := spec.GetRights()
	switch {
	case !held.GetBelowAdmin() || held.GetProject() != c.Project || c.UserID != "" && held.GetUserId() != c.UserID:
		return refusal.New(refusal.Internal, "the run does not have the rights of its caller's key")
	case spec.GetAcp() != nil:
		return c.RequireAdmin("an outside agent")
	default:
		return c.CheckAgent(submission.GetRun().GetAgentId())
	}
}

// RequireAdmin refuses a part of a request to a key below admin.
func (c *Caller) RequireAdmin(what string) error {
	if c.IsAdmin() {
		return nil
	}
	return forbidden("only an admin can use %s", what)
}

// FindUser returns the id of the user in a project whom a request to read or change something names. It is empty if
// there is none that the caller can see. With no name it is the key's own user, or the one whom no name means.
func (c *Caller) FindUser(ctx context.Context, db *store.Store, project, name string) (id string, _ error) {
	switch {
	case c.UserID != "" && (name == "" || name == c.key().GetUser()):
		return c.UserID, nil
	case c.UserID != "":
		return "", nil
	case name == "" || c.Role == App:
		// An app passes on names that its users may have chosen, so none may pass for another user's id.
		return db.UserID(ctx, userNamed(project, name))
	}
	found, err := db.FindUser(ctx, project, name)
	if refusal.Reason(err) == refusal.NotFound {
		return "", nil
	}
	return found.GetUserId(), err
}

// Owner returns the rights of the user in a project whom a request names, as FindUser finds them. It makes no
// user, unless create is set and the project is the caller's. It is nil if the caller can see no such user.
func (c *Caller) Owner(
	ctx context.Context, db *store.Store, project, name string, create bool,
) (*storev1.Rights, error) {
	project, err := c.ProjectNamed(project)
	if err != nil {
		return nil, err
	}
	id, err := c.FindUser(ctx, db, project, name)
	switch {
	case err != nil:
		return nil, err
	case id != "":
		return userNamed(project, name).Rights(id), nil
	case create && c.UserID == "" && project == c.Project:
		return db.RightsOf(ctx, userNamed(project, name))
	default:
		return nil, nil
	}
}

// Narrow returns a context whose scope is the caller's, less all but the project and the user that a request names.
// Either may be empty. A user lies in the caller's project, unless an admin names another.
func Narrow(ctx context.Context, db *store.Store, project, user string) (context.Context, error) {
	if project == "" && user == "" {
		return ctx, nil
	}
	caller := From(ctx)
	scope := caller.scope()
	var err error
	scope.Project, err = caller.ProjectNamed(project)
	if err != nil {
		return nil, err
	}
	if user != "" {
		scope.UserID, err = caller.FindUser(ctx, db, scope.Project, user)
		if scope.UserID == "" {
			scope.UserID = uuid.Nil.String() // nothing is theirs
		}
	}
	return store.WithScope(ctx, scope), err
}

// userForKey finds or makes the one user that a new key is to be. In the default project that may be someone in a chat.
func (g *Gate) userForKey(ctx context.Context, key *broodv1.Key) (id string, _ error) {
	if key.GetProject() == rights.DefaultProject {
		found, err := g.db.FindUser(ctx, key.GetProject(), key.GetUser())
		if refusal.Reason(err) != refusal.NotFound {
			return found.GetUserId(), err
		}
	}
	made, err := g.db.RightsOf(ctx, userNamed(key.GetProject(), key.GetUser()))
	return made.GetUserId(), err
}
