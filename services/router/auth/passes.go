package auth

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/refusal"
)

// keyPassPrefix starts a pass that stands in for a key: keypass.KEY.EXPIRY.RANDOM.
//
// The API token does not sign such a pass, since the key's holder could then test guesses of the token
// at leisure. It is stored under its own digest instead, so a pass with any part changed is not found.
const keyPassPrefix = "keypass."

// The console shows these on its sign-in page.
var (
	errPassExpired   = passEnded("Your sign-in has expired: one lasts 12 hours.")
	errPassSignedOut = passEnded("You have signed out.")
	errTokenChanged  = passEnded("The API token has changed, which ends every sign-in that was made with the old one.")
	errKeyExpired    = passEnded("The key that you signed in with has expired.")
	errKeyRevoked    = passEnded("The key that you signed in with was revoked.")
)

func passEnded(why string) error { return refusal.New(refusal.Unauthenticated, "%s", why) }

func newKeyPass(keyID string, expiry time.Time) string {
	return fmt.Sprintf("%s%s.%d.%s", keyPassPrefix, keyID, expiry.Unix(), rand.Text())
}

func keyPassID(pass string) string { return hex.EncodeToString(digestOf(pass)[:16]) }

// readClaim returns the id and the expiry that a ticket or a key's pass claims. It refuses one that has expired.
func readClaim(text string) (id string, expiry time.Time, _ error) {
	parts := strings.SplitN(text, ".", 4)
	if len(parts) < 4 {
		return "", expiry, errWrongCredential
	}
	seconds, err := strconv.ParseInt(parts[2], 10, 64)
	if err != nil {
		return "", expiry, errWrongCredential
	}
	expiry = time.Unix(seconds, 0)
	if !time.Now().Before(expiry) {
		return "", expiry, errPassExpired
	}
	return parts[1], expiry, nil
}

// identifyPass is for a pass that stands in for the API token.
func (g *Gate) identifyPass(ctx context.Context, text string) (*admission, error) {
	id, expiry, err := readClaim(text)
	if err != nil {
		return nil, err
	}
	token := g.token()
	_, isSigned := readTicket(token, passTicket, text)
	if !isSigned {
		return nil, errTokenChanged
	}
	err = g.requireLivePass(ctx, id)
	if err != nil {
		return nil, err
	}
	return &admission{caller: callerWithPass(id), token: token, expiry: expiry}, nil
}

func (g *Gate) identifyKeyPass(ctx context.Context, text string) (*admission, error) {
	keyID, expiry, err := readClaim(text)
	if err != nil {
		return nil, err
	}
	passID := keyPassID(text)
	err = g.requireLivePass(ctx, passID)
	if err != nil {
		return nil, err
	}
	chain, err := g.db.KeyChainOf(ctx, keyID)
	if err != nil {
		return nil, err
	}
	if len(chain) == 0 { // erased with its user
		return nil, errKeyRevoked
	}
	caller := callerWithKeysPass(chain, passID)
	keyExpiry := expiryOf(caller.key())
	if !keyExpiry.IsZero() && keyExpiry.Before(expiry) {
		expiry = keyExpiry
	}
	isLive, err := g.db.KeysAreLive(ctx, caller.keyIDs())
	switch {
	case err != nil:
		return nil, err
	case !time.Now().Before(expiry):
		return nil, errKeyExpired
	case !isLive:
		return nil, errKeyRevoked
	default:
		return &admission{caller: caller, expiry: expiry}, nil
	}
}

func (g *Gate) requireLivePass(ctx context.Context, id string) error {
	live, err := g.db.LivePasses(ctx, []string{id})
	if err == nil && len(live) == 0 {
		return errPassSignedOut
	}
	return err
}
