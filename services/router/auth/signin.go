package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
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
	parts := strings.SplitN(text, ".", 4)
	if len(parts) < 4 || token == "" {
		return ticket{}, false
	}
	seconds, err := strconv.ParseInt(parts[2], 10, 64)
	read := ticket{kind: kind, id: parts[1], expiry: time.Unix(seconds, 0)}
	return read, err == nil && time.Now().Before(read.expiry) && hmac.Equal([]byte(text), []byte(read.signedBy(token)))
}

// newID returns an id for a key or a ticket.
func newID() string { return strings.ToLower(rand.Text()[:12]) }

// SignInLink returns an address that signs one browser in to the router at baseURL.
// The code is in the fragment, which a browser sends to no server or proxy.
func SignInLink(baseURL string, token config.Secret) string {
	code := ticket{kind: codeTicket, id: newID(), expiry: time.Now().Add(codeLife)}
	return strings.TrimSuffix(baseURL, "/") + "/#/sign-in/" + code.signedBy(token)
}

// SignIn trades a link's code, or the API token, for a pass. A pass buys no new one.
func (g *Gate) SignIn(req *http.Request, secret string) (string, error) {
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
	added, err := g.db.AddPass(req.Context(), pass.id, pass.expiry, actor)
	if err != nil {
		return "", err
	}
	if !added {
		return "", errWrongSignIn
	}
	return pass.signedBy(token), nil
}

// SignOut voids the pass of the context's caller.
func (g *Gate) SignOut(ctx context.Context) error {
	caller := From(ctx)
	if caller.passID == "" {
		return refusal.New(refusal.Invalid, "only a pass of the console can sign out")
	}
	defer g.admissions.doubt(caller.passID)
	return g.db.SignOutPass(ctx, caller.passID, caller.actor)
}
