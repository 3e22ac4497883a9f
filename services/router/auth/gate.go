package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

const (
	// checkLocallyEvery is how often the gate looks for a changed token and for expiry.
	checkLocallyEvery = 200 * time.Millisecond
	// confirmEvery is how often it asks the database whether the keys and passes in use are still live.
	confirmEvery = 500 * time.Millisecond
	// trustFor is how long such an answer admits new requests. After that each asks for itself.
	trustFor = 2 * time.Second
	// maxLookups keeps a flood of wrong keys from taking all connections to the database.
	maxLookups = 4
)

var (
	errNoCredential = refusal.New(refusal.Unauthenticated,
		"this call needs the API token or a key: send Authorization: Bearer TOKEN")
	errWrongCredential = refusal.New(refusal.Unauthenticated,
		"this call needs the API token or a key, and the one given is wrong, has expired or was revoked")
	errCredentialEnded = refusal.New(refusal.Unauthenticated,
		"the token or key of this call has expired or was revoked; runs go on")
)

// A Gate lets requests in by their bearer tokens. It remembers the credentials that are in use and checks
// them all together in the background, so a request with a known one reads nothing from the database.
type Gate struct {
	db          *store.Store
	token       func() config.Secret
	wrongTokens *WrongTokens
	lookups     *semaphore.Weighted
	admissions  admissions
}

// NewGate takes a function that gives the API token in force.
func NewGate(db *store.Store, token func() config.Secret, log *slog.Logger) *Gate {
	return &Gate{
		db:          db,
		token:       token,
		wrongTokens: &WrongTokens{Log: log, Of: "the API"},
		lookups:     semaphore.NewWeighted(maxLookups),
	}
}

// Bearer returns a request's bearer token, or "".
func Bearer(req *http.Request) string {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Enter returns the context in which to serve a request. It has the caller and the caller's scope, and it ends, with
// a refusal as its cause, when the credential does. Call leave once the request has been served.
func (g *Gate) Enter(req *http.Request) (_ context.Context, leave func(), _ error) {
	credential := Bearer(req)
	if credential == "" {
		return nil, nil, errNoCredential
	}
	digest := sha256.Sum256([]byte(credential))
	admitted := g.admissions.useKnown(digest, g.token())
	if admitted == nil {
		found, err := g.identify(req.Context(), credential)
		if refusal.Reason(err) == refusal.Unauthenticated {
			g.wrongTokens.Count(req, credential)
		}
		if err != nil {
			return nil, nil, err
		}
		admitted = g.admissions.useNew(digest, found)
	}
	ctx, cancel := context.WithCancelCause(withCaller(req.Context(), admitted.caller))
	stopFollowing := context.AfterFunc(admitted.life, func() { cancel(errCredentialEnded) })
	leave = func() {
		stopFollowing()
		cancel(nil)
		g.admissions.release(admitted)
	}
	return ctx, leave, nil
}

func isToken(text string, token config.Secret) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(text), []byte(token)) == 1
}

// identify refuses a credential that is wrong, or is no longer live, as unauthenticated.
func (g *Gate) identify(ctx context.Context, credential string) (*admission, error) {
	token := g.token()
	switch {
	case isToken(credential, token):
		return &admission{caller: callerWithToken(), token: token}, nil
	case IsKey(credential):
		return g.lookUp(ctx, credential, g.identifyKey)
	case strings.HasPrefix(credential, string(passTicket)+"."):
		return g.lookUp(ctx, credential, g.identifyPass)
	case strings.HasPrefix(credential, keyPassPrefix):
		return g.lookUp(ctx, credential, g.identifyKeyPass)
	default:
		return nil, errWrongCredential
	}
}

// lookUp identifies a credential in a way that reads the database.
func (g *Gate) lookUp(
	ctx context.Context, credential string, identify func(context.Context, string) (*admission, error),
) (*admission, error) {
	err := g.lookups.Acquire(ctx, 1)
	if err != nil {
		return nil, err
	}
	defer g.lookups.Release(1)
	askedAt := time.Now()
	found, err := identify(ctx, credential)
	if err != nil {
		return nil, err
	}
	found.confirmedAt = askedAt
	return found, nil
}

func (g *Gate) identifyKey(ctx context.Context, secret string) (*admission, error) {
	chain, err := g.db.KeyChain(ctx, digestOf(secret))
	if err != nil {
		return nil, err
	}
	if len(chain) == 0 {
		return nil, errWrongCredential
	}
	caller := callerWithKey(chain)
	found := &admission{caller: caller, expiry: expiryOf(caller.key())}
	isLive, err := g.db.KeysAreLive(ctx, caller.keyIDs())
	if err != nil {
		return nil, err
	}
	if !isLive || found.hasLapsed("") {
		return nil, errWrongCredential
	}
	return found, nil
}

// liveIDs returns those of the keys and passes that some admissions rest on that are live.
func (g *Gate) liveIDs(ctx context.Context, all []*admission) (map[string]bool, error) {
	var keyIDs, passIDs []string
	for _, admitted := range all {
		keyIDs = append(keyIDs, admitted.caller.keyIDs()...)
		if admitted.caller.passID != "" {
			passIDs = append(passIDs, admitted.caller.passID)
		}
	}
	slices.Sort(keyIDs)
	liveKeys, err := g.db.LiveKeys(ctx, slices.Compact(keyIDs))
	if err != nil {
		return nil, err
	}
	livePasses, err := g.db.LivePasses(ctx, passIDs)
	live := map[string]bool{}
	for _, id := range slices.Concat(liveKeys, livePasses) {
		live[id] = true
	}
	return live, err
}

// Run ends the requests whose credentials have ended, until ctx does.
func (g *Gate) Run(ctx context.Context) {
	// A slow database must not delay the checks that do not need it.
	go repeat(ctx, checkLocallyEvery, func() { g.admissions.endLapsed(g.token()) })
	repeat(ctx, confirmEvery, func() { g.confirm(ctx) })
}

// confirm ends nothing while the database is away. Requests that are under way then outlast the outage.
func (g *Gate) confirm(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, trustFor)
	defer cancel()
	askedAt := time.Now()
	asked := g.admissions.all()
	live, err := g.liveIDs(ctx, asked)
	if err == nil {
		g.admissions.confirm(asked, live, askedAt)
	}
}

func repeat(ctx context.Context, every time.Duration, do func()) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}
