package openai

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/api"
	"github.com/brood-agents/brood/services/router/auth"
)

// maxOpenAttempts bounds how often a request may lose a race with another for the same key or place.
const maxOpenAttempts = 3

// An exchange is one request, and the response that answers it.
type exchange struct {
	*Server
	cfg            *config.Config
	in             *request
	held           *storev1.Rights
	digest         []byte
	idempotencyKey string
	retries        string // what retryHeader says
	callerSpan     trace.SpanContext
	agent          *config.Agent
	sessionKey     string // for a tree that takes over no other's session
	conversation   *storev1.Conversation

	// These are set by open.
	rec   *storev1.Response
	visit visit
	// submission is nil unless the response starts a tree, and has not settled.
	submission  *busv1.Submit
	attachments []*broodv1.Attachment
}

func (s *Server) newExchange(req *http.Request, in *request) (x *exchange, err error) {
	ctx := req.Context()
	traced := propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(req.Header))
	x = &exchange{
		Server:         s,
		cfg:            s.Config.Current(),
		in:             in,
		idempotencyKey: header(req, keyHeader),
		retries:        header(req, retryHeader),
		callerSpan:     trace.SpanContextFromContext(traced),
	}
	if err := validate.Key(keyHeader, x.idempotencyKey); err != nil {
		return nil, err
	}
	if err := x.findDestination(auth.From(ctx)); err != nil {
		return nil, err
	}
	x.held, err = auth.From(ctx).RightsFor(ctx, s.DB, in.Options.GetUser())
	if err != nil {
		return nil, err
	}
	x.digest, err = in.digest()
	if err != nil {
		return nil, err
	}
	in.Items, err = s.resolveReferences(ctx, x.held.GetUserId(), in.Items)
	if err != nil {
		return nil, err
	}
	return x, x.findConversation(ctx)
}

// findDestination finds the agent and the session, which is a new one unless the caller names it.
func (x *exchange) findDestination(caller *auth.Caller) error {
	if x.in.Channel != "" && !caller.IsAdmin() {
		return caller.RequireAdmin(strings.ToLower(channelHeader))
	}
	named, err := agentOf(caller, x.cfg, x.in.Options.GetModel())
	if err != nil {
		return err
	}
	agentID := x.in.AgentID
	if agentID == "" && named != nil {
		agentID = named.ID
	}
	session := cmp.Or(x.in.Session, "openai:"+uid.New())
	x.agent, x.sessionKey, err = api.DestinationFor(caller, x.cfg, agentID, session, nil)
	if err != nil {
		return err
	}
	kind, _, _ := strings.Cut(strings.TrimPrefix(x.sessionKey, "agent:"+x.agent.ID+":"), ":")
	if kind == "subagent" || kind == "cron" || kind == "acp" {
		return invalid("%s cannot name a %s session", strings.ToLower(sessionHeader), kind)
	}
	return nil
}

func (x *exchange) findConversation(ctx context.Context) (err error) {
	id := x.in.Options.GetConversationId()
	if id == "" {
		return nil
	}
	ctx, err = auth.Narrow(ctx, x.DB, x.held.GetProject(), "") // or an admin could claim another project's
	if err != nil {
		return err
	}
	x.conversation, err = x.DB.Conversation(ctx, id)
	if x.conversation.GetUnclaimed() {
		x.conversation, err = x.DB.ClaimConversation(ctx, id, x.held.GetUserId())
	}
	if err == nil && x.conversation.GetUserId() != x.held.GetUserId() {
		return notFound("conversation", conversationID.show(id))
	}
	return err
}

// open finds the response to a request that is a repeat, or else stores a new one. A response is stored before
// anything is done for it, and all that is then done is safe to repeat. So whoever repeats the request can finish
// what a killed router began.
func (x *exchange) open(ctx context.Context) error {
	for range maxOpenAttempts {
		repeated, err := x.findRepeated(ctx)
		if err != nil {
			return err
		}
		if repeated != nil {
			return x.adopt(ctx, repeated)
		}
		opened, err := x.openNew(ctx)
		if err != nil || opened {
			return err
		}
	}
	if x.idempotencyKey != "" { // by an API key that has other agents
		return errKeyReused
	}
	return refusal.New(refusal.Unavailable, "other requests keep continuing the same response; ask again")
}

// adopt makes a response the one that answers the request.
func (x *exchange) adopt(ctx context.Context, rec *storev1.Response) error {
	x.rec = rec
	x.submission = nil
	if startsTree(rec) && rec.GetEnd() == nil {
		err := x.prepareTree(ctx)
		if err != nil {
			return err
		}
	}
	x.visit = x.visits.enter(ctx, rec.GetId())
	return nil
}

func startsTree(rec *storev1.Response) bool { return rec.GetId() == rec.GetRunId() }

// openNew reports false if another request has taken the new response's key or place first.
func (x *exchange) openNew(ctx context.Context) (opened bool, _ error) {
	earlier, err := x.findEarlier(ctx)
	if err != nil {
		return false, err
	}
	if isPlain(x.in.Options.GetModel()) {
		earlier = nil // a request for a title must not disturb the exchange that it is about
	}
	if earlier != nil {
		next, err := x.DB.ResponseAfter(ctx, earlier.GetId())
		if err != nil {
			return false, err
		}
		// The same results again get the same answer, since their tree has had them.
		if next != nil && !startsTree(next) && !next.GetDeleted() && bytes.Equal(next.GetDigest(), x.digest) {
			return true, x.adopt(ctx, next)
		}
		if next != nil {
			earlier = nil // this is a branch, which has only the items in common with the other
		}
	}
	rec, err := x.responseAfter(ctx, earlier)
	if err != nil {
		return false, err
	}
	err = x.adopt(ctx, rec)
	if err != nil {
		return false, err
	}
	added, err := x.DB.AddResponse(ctx, store.NewResponse{
		Record:         rec,
		Project:        x.held.GetProject(),
		Follows:        earlier.GetId(),
		Router:         x.visits.routerID,
		IdempotencyKey: x.idempotencyKey,
		Fingerprint:    x.fingerprint(),
	})
	if !added {
		x.visit.leave()
	}
	return added, err
}

// findEarlier returns the response that the request goes on from, or nil. Most clients name none, and send
// the whole history. If that speaks of a call, it is the response that showed the call.
func (x *exchange) findEarlier(ctx context.Context) (*storev1.Response, error) {
	userID := x.held.GetUserId()
	previousID := x.in.Options.GetPreviousResponseId()
	namesEarlier := previousID != "" || x.conversation != nil
	callID := x.in.lastCallID()
	if callID != "" && (!namesEarlier || len(x.in.results()) > 0) {
		earlier, err := x.DB.ResponseWithCall(ctx, userID, callID)
		if earlier != nil || err != nil {
			return earlier, err
		}
	}
	switch {
	case previousID != "":
		earlier, err := x.DB.Response(ctx, previousID)
		if err == nil && (earlier.GetUserId() != userID || !isRetrievable(earlier)) {
			return nil, notFound("previous response", responseID.show(previousID))
		}
		return earlier, err
	case x.conversation != nil:
		return x.DB.LastResponseOfConversation(ctx, x.conversation.GetId())
	default:
		return nil, nil
	}
}

// responseAfter makes the record of a new response. It goes on from an earlier one, unless that is nil.
func (x *exchange) responseAfter(ctx context.Context, earlier *storev1.Response) (*storev1.Response, error) {
	rec := x.newRecord(uid.After(earlier.GetId()))
	if earlier == nil {
		return rec, nil
	}
	earlier, err := x.refresh(ctx, earlier)
	if err != nil {
		return nil, err
	}
	waits := len(store.CallIDs(earlier.GetOutput())) > 0
	if waits && len(x.in.results()) > 0 && x.fitsTreeOf(earlier) {
		return rec, x.continueTree(rec, earlier)
	}
	if earlier.GetEnd() == nil && earlier.GetOptions().GetBackground() {
		const busy = "the response %s is still in progress; wait for it, or cancel it"
		return nil, refusal.New(refusal.WrongState, busy, responseID.show(earlier.GetId()))
	}
	// The caller has moved on, and will never give what the earlier tree waits for, or read what it writes.
	if waits || earlier.GetEnd() == nil {
		earlier, err = x.stop(ctx, earlier)
	}
	if x.canTakeOverSession(earlier) {
		rec.SessionKey = earlier.GetSessionKey()
	}
	return rec, err
}

// newRecord makes a response that starts a tree.
func (x *exchange) newRecord(id string) *storev1.Response {
	rec := &storev1.Response{
		Id:                   id,
		RunId:                id,
		UserId:               x.held.GetUserId(),
		AgentId:              x.agent.ID,
		SessionKey:           x.sessionKey,
		InNamedSession:       x.in.Session != "",
		CreatedAt:            timestamppb.Now(),
		Digest:               x.digest,
		Options:              x.in.Options,
		ConversationRevision: x.conversation.GetRevision(),
		Terms: &storev1.TreeTerms{
			ToolNames: x.in.toolNames(), Capped: x.in.Options.GetMaxOutputTokens() > 0,
		},
	}
	if x.in.Schema != "" {
		rec.Terms.SchemaDigest = digestOf([]byte(x.in.Schema))
	}
	addGuidance(rec.GetTerms(), x.in.guidance())
	if x.in.Options.GetStored() || x.conversation != nil {
		rec.Input = nameItems(x.in.Items, id)
	}
	return rec
}

// addGuidance returns those of some texts that a tree has not been given before.
func addGuidance(terms *storev1.TreeTerms, texts []string) (added []string) {
	known := map[string]bool{}
	for _, digest := range terms.GetGuidanceDigests() {
		known[string(digest)] = true
	}
	for _, text := range texts {
		digest := digestOf([]byte(text))
		if !known[string(digest)] {
			known[string(digest)] = true
			terms.GuidanceDigests = append(terms.GuidanceDigests, digest)
			added = append(added, text)
		}
	}
	return added
}

// fitsTreeOf reports whether a waiting tree can give what the request asks for. After a handoff it cannot.
func (x *exchange) fitsTreeOf(earlier *storev1.Response) bool {
	terms := earlier.GetTerms()
	isNew := func(name string) bool { return !slices.Contains(terms.GetToolNames(), name) }
	fitsSchema := x.in.Schema == "" || bytes.Equal(digestOf([]byte(x.in.Schema)), terms.GetSchemaDigest())
	sameAgent := x.agent.ID == earlier.GetAgentId()
	return sameAgent && fitsSchema && !slices.ContainsFunc(x.in.toolNames(), isNew)
}

// continueTree makes rec the next stretch of the tree that waits for the calls of an earlier response.
func (x *exchange) continueTree(rec, earlier *storev1.Response) error {
	results := x.in.results()
	rec.AnsweredCallIds = store.CallIDs(earlier.GetOutput())
	for _, id := range rec.GetAnsweredCallIds() {
		if _, found := results[id]; !found {
			return invalid("there is no output for the function call %s; send one for each call of a response", id)
		}
	}
	rec.RunId = earlier.GetRunId()
	rec.SessionKey = earlier.GetSessionKey()
	rec.InNamedSession = earlier.GetInNamedSession()
	rec.ConversationRevision = earlier.GetConversationRevision()
	rec.EarlierUsage = earlier.GetEnd().GetTreeUsage()
	rec.ToldUntil = earlier.GetToldUntil()
	rec.Terms = proto.CloneOf(earlier.GetTerms())
	rec.NewGuidance = strings.Join(addGuidance(rec.GetTerms(), x.in.guidance()), "\n\n")
	return nil
}

// canTakeOverSession reports whether an earlier response's session holds just the history that the request means.
// Going on in it keeps what the agent's own tools found, its summaries and the provider's cache.
func (x *exchange) canTakeOverSession(earlier *storev1.Response) bool {
	before := earlier.GetOptions()
	isPrevious := x.in.Options.GetPreviousResponseId() == earlier.GetId()
	isLastInConversation := x.conversation != nil && before.GetConversationId() == x.conversation.GetId() &&
		earlier.GetConversationRevision() == x.conversation.GetRevision()
	sessionIsOurs := x.in.Session == "" && !earlier.GetInNamedSession() && !earlier.GetDeleted()
	sameSetting := earlier.GetAgentId() == x.agent.ID && before.GetInstructions() == x.in.Options.GetInstructions()
	return (isPrevious || isLastInConversation) && sessionIsOurs && sameSetting
}
