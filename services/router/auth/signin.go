package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

// A ticketKind says what a ticket is good for. It is signed, so one kind never serves as the other.
type ticketKind string

const (
	// A code is in a sign-in link. It buys one pass.
	codeTicket ticketKind = "code"
	// A pass stands in for the API token.
	passTicket ticketKind = "pass"

	codeLife = 5 * time.Minute
	passLife = 12 * time.Hour
)

var errWrongSignIn = refusal.New(refusal.Unauthenticated,
	"That link has been used or has expired, or the token is wrong.")

var errWrongKey = refusal.New(refusal.Unauthenticated, "That key is wrong, has expired or was revoked.")

// A ticket is written as KIND.ID.EXPIRY.SIGNATURE. The API token signs it, so a link can be made
// without a router, and a changed token ends all tickets.
type ticket struct {
	kind   ticketKind
	id     string
	expiry time.Time
}

func (t ticket) signedBy(token config.Secret) string {
	claim := fmt.Sprintf("%s.%s.%d", t.kind, t.id, t.expiry.Unix())
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("brood console sign-in " + claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// readTicket reports whether text is a ticket of this kind that the token has signed, and that has not expired.
func readTicket(token config.Secret, kind ticketKind, text string) (ticket, bool) {
	id, expiry, err := readClaim(text)
	read := ticket{kind: kind, id: id, expiry: expiry}
	return read, err == nil && token != "" && hmac.Equal([]byte(text), []byte(read.signedBy(token)))
}

// newID returns an id for a key or a ticket.
func newID() string { return strings.ToLower(rand.Text()[:12]) }

// SignInLink returns an address that signs one browser in to the router at baseURL.
// The code is in the fragment, which a browser sends to no server or proxy.
func SignInLink(baseURL string, token config.Secret) string {
	code := ticket{kind: codeTicket, id: newID(), expiry: time.Now().Add(codeLife)}
	return strings.TrimSuffix(baseURL, "/") + "/#/sign-in/" + code.signedBy(token)
}

// SignIn trades a link's code, the API token or a key for a pass. A pass buys no new one.
func (g *Gate) SignIn(req *http.Request, secret string) (string, error) {
	if IsKey(secret) {
		return g.signInWithKey(req, secret)
	}
	token := g.token()
	pass := ticket{kind: passTicket, id: newID(), expiry: time.Now().Add(passLife)}
	actor := tokenActor
	code, isCode := readTicket(token, codeTicket, secret)
	switch {
	case isCode:
		pass.id = code.id
		actor = linkActor
	case !isToken(secret, token):
		g.wrongTokens.Count(req, secret)
		return "", errWrongSignIn
	}
	added, err := g.db.AddPass(req.Context(), pass.id, pass.expiry, actor, rights.DefaultProject)
	if err != nil {
		return "", err
	}
	if !added {
		return "", errWrongSignIn
	}
	return pass.signedBy(token), nil
}

func (g *Gate) signInWithKey(req *http.Request, secret string) (string, error) {
	found, err := g.lookUp(req.Context(), secret, g.identifyKey)
	if refusal.Reason(err) == refusal.Unauthenticated {
		g.wrongTokens.Count(req, secret)
		return "", errWrongKey
	}
	if err != nil {
		return "", err
	}
	caller := found.caller
	expiry := time.Now().Add(passLife)
	pass := newKeyPass(caller.key().GetId(), expiry)
	_, err = g.db.AddPass(req.Context(), keyPassID(pass), expiry, caller.actor, caller.Project)
	if err != nil {
		return "", err
	}
	return pass, nil
}

// SignOut voids the pass of the context's caller.
func (g *Gate) SignOut(ctx context.Context) error {
	caller := From(ctx)
	if caller.passID == "" {
		return refusal.New(refusal.Invalid, "only a pass of the console can sign out")
	}
	defer g.admissions.doubt(caller.passID)
	return g.db.SignOutPass(ctx, caller.passID, caller.actor, caller.Project)
}
