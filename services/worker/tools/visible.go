package tools

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/validate"
)

func (e *Env) visibility() config.Visibility {
	if e.Sandboxed && e.Config.Visibility != config.VisibleSelf {
		return config.VisibleTree
	}
	return e.Config.Visibility
}

// seesAgent says whether the run sees all of an agent's sessions.
func (e *Env) seesAgent(id string) bool {
	visibility := e.visibility()
	if id == e.Agent.ID {
		return visibility == config.VisibleAgent || visibility == config.VisibleAll
	}
	return visibility == config.VisibleAll && e.Config.AgentToAgent.Allows(e.Agent.ID, id)
}

const sessionKeyAbout = "A session's key, or a sub-agent's runId"

// session finds a session that the run may see: by key, by the id of a child's run, or by a
// name among an agent's. One that is hidden gets the same refusal as one that is not there.
func (e *Env) session(ctx context.Context, agentID, name string) (*storev1.SessionRecord, error) {
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, "current") {
		name = e.Session.GetKey()
	}
	child, err := e.childByID(ctx, name)
	if err != nil {
		return nil, err
	}
	if child != nil {
		name = child.GetSessionKey()
	}
	key, owner, err := route.SessionKey(agentID, name)
	if err != nil {
		return nil, err
	}
	if err := validate.Key("sessionKey", name); err != nil {
		return nil, err
	}
	rec, err := e.DB.Session(ctx, e.sessionNamed(key))
	if refusal.Reason(err) == refusal.NotFound && key == route.MainKey(owner) && e.Config.Agent(owner) != nil {
		// A main session is there before its first message.
		rec = &storev1.SessionRecord{Session: &broodv1.Session{Key: key, AgentId: owner}}
		err = nil
	}
	visible := false
	if err == nil {
		visible, err = e.seesSession(ctx, owner, rec.GetSession())
	}
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return nil, e.storeError(err)
	}
	if !visible {
		return nil, refusal.New(refusal.Forbidden, `no session %q is visible from here. The visibility is %q; `+
			`another agent's sessions need tools.sessions.visibility "all" and tools.agentToAgent`, key, e.visibility())
	}
	return rec, nil
}

// seesSession says whether a session is the run's own, one of an agent that it sees, or one spawned below it.
func (e *Env) seesSession(ctx context.Context, owner string, session *broodv1.Session) (bool, error) {
	if e.seesAgent(owner) {
		return true, nil
	}
	for session.GetKey() != e.Session.GetKey() {
		if e.visibility() == config.VisibleSelf || session.GetParentSessionKey() == "" {
			return false, nil
		}
		above, err := e.DB.Session(ctx, e.sessionNamed(session.GetParentSessionKey()))
		if err != nil {
			return false, err
		}
		session = above.GetSession()
	}
	return true, nil
}

// sessions returns the newest sessions that the run may see, newest first.
func (e *Env) sessions(ctx context.Context) ([]*broodv1.Session, error) {
	found := map[string]*broodv1.Session{e.Session.GetKey(): e.Session}
	add := func(records []*storev1.SessionRecord) (keys []string) {
		for _, rec := range records {
			session := rec.GetSession()
			keys = append(keys, session.GetKey())
			if !session.GetArchived() {
				found[session.GetKey()] = session
			}
		}
		return keys
	}
	for parents := []string{e.Session.GetKey()}; len(parents) > 0 && e.visibility() != config.VisibleSelf; {
		children, err := e.DB.SpawnedBy(ctx, e.Record.GetSpec().GetRights(), parents)
		if err != nil {
			return nil, e.storeError(err)
		}
		parents = add(children)
	}
	agents := slices.DeleteFunc(e.Config.AgentIDs(), func(id string) bool { return !e.seesAgent(id) })
	if len(agents) > 0 {
		others, err := e.DB.SessionsOf(ctx, e.Record.GetSpec().GetRights(), agents)
		if err != nil {
			return nil, e.storeError(err)
		}
		add(others)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *broodv1.Session) int {
		newerFirst := b.GetUpdatedAt().AsTime().Compare(a.GetUpdatedAt().AsTime())
		return cmp.Or(newerFirst, strings.Compare(a.GetKey(), b.GetKey()))
	}), nil
}
