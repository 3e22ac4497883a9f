package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/router/auth"
)

// ListSessions implements BroodService.
func (s *Server) ListSessions(
	ctx context.Context, req *broodv1.ListSessionsRequest,
) (*broodv1.ListSessionsResponse, error) {
	ctx, err := auth.Narrow(ctx, s.Trees.DB, req.GetProject(), req.GetUser())
	if err != nil {
		return nil, err
	}
	filter := store.SessionFilter{AgentID: req.GetAgentId(), Archived: req.GetArchived(), TopLevel: req.GetTopLevel()}
	records, next, err := s.Trees.DB.Sessions(ctx, filter, PageOf(req))
	if err != nil {
		return nil, err
	}
	var first map[string]*broodv1.Message
	if req.GetOpenings() {
		first, err = s.Trees.DB.FirstMessages(ctx, records)
	}
	resp := &broodv1.ListSessionsResponse{NextPageToken: next}
	for _, rec := range records {
		session := shownSession(rec)
		session.Opening = openingOf(first[rec.GetId()])
		resp.Sessions = append(resp.Sessions, session)
	}
	return resp, err
}

// openingOf takes only the first part, since a later one may be brood's own note on the attachments.
func openingOf(first *broodv1.Message) string {
	if len(first.GetParts()) == 0 {
		return ""
	}
	return submit.Preview(first.GetParts()[0].GetText())
}

// shownSession adds to a session what its record keeps beside it.
func shownSession(rec *storev1.SessionRecord) *broodv1.Session {
	session := proto.CloneOf(rec.GetSession())
	session.UserKind = column.UserKind(rec.GetRights().GetUserKind())
	session.ContextFrom = rec.GetStart()
	return session
}

// ResetSession implements BroodService.
func (s *Server) ResetSession(
	ctx context.Context, req *broodv1.ResetSessionRequest,
) (*broodv1.ResetSessionResponse, error) {
	session, err := s.patchSession(ctx, req, &busv1.Patch{Fresh: true}, broodv1.AuditAction_AUDIT_ACTION_SESSION_RESET)
	return &broodv1.ResetSessionResponse{Session: session}, err
}

// DeleteSession implements BroodService.
func (s *Server) DeleteSession(
	ctx context.Context, req *broodv1.DeleteSessionRequest,
) (*broodv1.DeleteSessionResponse, error) {
	patch := &busv1.Patch{Delete: true}
	session, err := s.patchSession(ctx, req, patch, broodv1.AuditAction_AUDIT_ACTION_SESSION_DELETED)
	return &broodv1.DeleteSessionResponse{Session: session}, err
}

type sessionName interface {
	GetAgentId() string
	GetSessionKey() string
	GetProject() string
	GetUser() string
}

func (s *Server) patchSession(
	ctx context.Context, name sessionName, patch *busv1.Patch, action broodv1.AuditAction,
) (*broodv1.Session, error) {
	if name.GetSessionKey() == "" {
		return nil, refusal.New(refusal.Invalid, "sessionKey is required")
	}
	stored, err := s.namedSession(ctx, name)
	if err != nil {
		return nil, err
	}
	patch.SessionKey = stored.GetSession().GetKey()
	patch.AgentId = stored.GetSession().GetAgentId()
	patch.Rights = stored.GetRights()
	patch.SessionId = uid.New()
	err = s.Trees.Patch(ctx, s.Config.Current(), uid.New(), patch)
	if err != nil {
		return nil, err
	}
	entry := &broodv1.AuditEntry{Action: action, Project: stored.GetRights().GetProject(), Subject: stored.GetId()}
	return stored.GetSession(), auth.Audit(ctx, s.Trees.DB, entry)
}

// namedSession finds the session that a request names. If the request names no user and the caller has no
// such session, the only one with that key will do. That is not so for an app, which may have left out
// the user by mistake, and would then show or delete someone else's.
func (s *Server) namedSession(ctx context.Context, name sessionName) (*storev1.SessionRecord, error) {
	caller := auth.From(ctx)
	_, key, err := DestinationFor(caller, s.Config.Current(), name.GetAgentId(), name.GetSessionKey(), nil)
	switch {
	case refusal.Reason(err) == refusal.NotFound && key != "": // an agent that has left the config keeps its sessions
	case refusal.Reason(err) == refusal.Forbidden:
		return nil, refusal.New(refusal.NotFound, "there is no such session: %v", err)
	case err != nil:
		return nil, err
	}
	project, err := caller.ProjectNamed(name.GetProject())
	if err != nil {
		return nil, err
	}
	userID, err := caller.FindUser(ctx, s.Trees.DB, project, name.GetUser())
	if err != nil {
		return nil, err
	}
	own := record.SessionName{UserID: userID, Key: key}
	switch {
	case name.GetUser() != "" || caller.UserID != "" || caller.Role == auth.App:
		return s.Trees.DB.Session(ctx, own)
	case caller.IsAdmin():
		return s.Trees.DB.SessionOfAnyUser(ctx, own, name.GetProject())
	default:
		return s.Trees.DB.SessionOfAnyUser(ctx, own, project)
	}
}
