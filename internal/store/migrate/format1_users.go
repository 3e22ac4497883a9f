package migrate

import (
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	format1v1 "github.com/brood-agents/brood/gen/brood/format1/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/store/column"
)

var usersTable = table{"users", "id project kind name"}

// Format 1 had no users, but it kept the chat that each run came from. So a session or a job goes to the
// user whom today's config finds for its chat. What several people shared, and all else, is the operator's.
type userFinder struct {
	cfg     *config.Config
	known   map[rights.User]*storev1.Rights
	senders map[string]*sendersOfSession // by key, for top-level sessions
	owners  map[string]*storev1.Rights   // by key, for the sessions that are not the operator's
}

// sendersOfSession sums up who started the trees of one session.
type sendersOfSession struct {
	fromChat    rights.User // zero if none came from a chat
	several     bool
	fromAPI     bool
	isChatsName bool // the chat's messages lead to this very session
}

func newUserFinder(cfg *config.Config) *userFinder {
	return &userFinder{
		cfg:     cfg,
		known:   map[rights.User]*storev1.Rights{rights.OperatorUser: rights.Operator()},
		senders: map[string]*sendersOfSession{},
		owners:  map[string]*storev1.Rights{},
	}
}

// rightsOf returns a user's bare rights, and adds the row of one who is new.
func (f *userFinder) rightsOf(user rights.User, out *output) *storev1.Rights {
	if f.known[user] == nil {
		id := uuid.NewString()
		f.known[user] = user.Rights(id)
		out.add(usersTable, column.UUID(id), user.Project, column.UserKind(user.Kind), user.Name)
	}
	return f.known[user]
}

func (f *userFinder) userOfChat(origin *broodv1.Origin) rights.User {
	user, err := route.UserOf(f.cfg, origin)
	if err != nil {
		return rights.OperatorUser // format 1 took no message from such a chat
	}
	return user
}

// noteRoot reads one root run. All are read before any session.
func (f *userFinder) noteRoot(row pgx.Rows, _ *output) error {
	var key string
	var body []byte
	if err := row.Scan(&key, &body); err != nil {
		return err
	}
	old := &format1v1.RunRecord{}
	if err := decode(body, old); err != nil {
		return damaged(key, err)
	}
	if f.senders[key] == nil {
		f.senders[key] = &sendersOfSession{}
	}
	senders, origin := f.senders[key], old.GetSpec().GetOrigin()
	if origin.GetPeer() == nil {
		senders.fromAPI = true
		return nil
	}
	user := f.userOfChat(origin)
	senders.several = senders.several || senders.fromChat != rights.User{} && senders.fromChat != user
	senders.fromChat = user
	senders.isChatsName = senders.isChatsName || f.leadsTo(origin, key)
	return nil
}

// leadsTo reports whether a chat's messages go to a session of this name, with whichever agent.
func (f *userFinder) leadsTo(origin *broodv1.Origin, key string) bool {
	to, err := route.Resolve(f.cfg, origin)
	return err == nil && nameIn(to.SessionKey) == nameIn(key)
}

// nameIn returns the last part of a key, agent:AGENT:NAME.
func nameIn(key string) string {
	parts := strings.SplitN(key, ":", 3)
	return parts[len(parts)-1]
}

func (f *userFinder) userOfTopSession(key string) rights.User {
	s := f.senders[key]
	isShared := s == nil || s.fromChat == rights.User{} || s.several || s.fromAPI && !s.isChatsName
	if isShared || nameIn(key) == "main" {
		return rights.OperatorUser
	}
	return s.fromChat
}

// assignSession decides whose a session is. A child's, or a workflow's, has the origin of the run that made it.
func (f *userFinder) assignSession(rec *storev1.SessionRecord, out *output) *storev1.Rights {
	key := rec.GetSession().GetKey()
	user := f.userOfTopSession(key)
	if origin := rec.GetRights().GetOrigin(); origin != nil {
		user = f.userOfChat(origin)
	}
	owner := f.rightsOf(user, out)
	if !rights.IsOperator(owner) {
		f.owners[key] = owner
	}
	return owner
}

// ownerOfRun is the owner of the run's session, which may have been removed.
func (f *userFinder) ownerOfRun(run *broodv1.Run, spec *storev1.Spec, out *output) *storev1.Rights {
	key := run.GetSessionKey()
	switch {
	case f.owners[key] != nil:
		return f.owners[key]
	case spec.GetDeleteSession() && record.Ended(run):
		return f.rightsOf(f.userOfChat(spec.GetRights().GetOrigin()), out)
	case run.GetDepth() == 0:
		return f.rightsOf(f.userOfTopSession(key), out)
	default:
		return rights.Operator()
	}
}
