package auth

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/config"
)

// forgetAfter is how long a credential is remembered while no request uses it.
const forgetAfter = time.Minute

// An admission is what a router remembers of a credential that it has let in.
type admission struct {
	caller *Caller
	token  config.Secret // if set, it holds only while this is the API token
	expiry time.Time     // zero is never

	// life ends when the credential does.
	life context.Context
	end  context.CancelFunc

	// The mutex of admissions guards these.
	confirmedAt time.Time // when the database last showed its key or pass to be live
	requests    int       // those that are under way
	usedAt      time.Time
}

// storedIDs lists the keys and the pass that must be live. The API token has none.
func (a *admission) storedIDs() []string {
	if a.caller.passID != "" {
		return append(a.caller.keyIDs(), a.caller.passID)
	}
	return a.caller.keyIDs()
}

func (a *admission) isAmong(live map[string]bool) bool {
	return !slices.ContainsFunc(a.storedIDs(), func(id string) bool { return !live[id] })
}

// hasLapsed reports whether the credential has ended in a way that shows without the database.
func (a *admission) hasLapsed(token config.Secret) bool {
	tokenChanged := a.token != "" && a.token != token
	expired := !a.expiry.IsZero() && !time.Now().Before(a.expiry)
	return tokenChanged || expired
}

func (a *admission) isConfirmed() bool {
	return a.caller.actor == tokenActor || time.Since(a.confirmedAt) < trustFor
}

// admissions are those of one router, by the digests of their credentials.
type admissions struct {
	mu       sync.Mutex
	byDigest map[[sha256.Size]byte]*admission
}

// useKnown counts a request under a credential that is known to hold. For any other it returns nil.
func (s *admissions) useKnown(digest [sha256.Size]byte, token config.Secret) *admission {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byDigest[digest]
	if known == nil || known.hasLapsed(token) || !known.isConfirmed() {
		return nil
	}
	known.requests++
	return known
}

// useNew counts a request under a credential that has just been checked.
func (s *admissions) useNew(digest [sha256.Size]byte, checked *admission) *admission {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byDigest == nil {
		s.byDigest = map[[sha256.Size]byte]*admission{}
	}
	if s.byDigest[digest] == nil {
		checked.life, checked.end = context.WithCancel(context.Background())
		s.byDigest[digest] = checked
	}
	known := s.byDigest[digest]
	known.confirmedAt = checked.confirmedAt
	known.requests++
	return known
}

func (s *admissions) release(used *admission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	used.requests--
	used.usedAt = time.Now()
}

func (s *admissions) all() []*admission {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.byDigest))
}

// endLapsed also forgets those that are idle.
func (s *admissions) endLapsed(token config.Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range s.byDigest {
		idle := known.requests == 0 && time.Since(known.usedAt) > forgetAfter
		if idle || known.hasLapsed(token) {
			known.end()
		}
	}
	s.removeEnded()
}

// confirm takes the database's answer to a question about some admissions.
func (s *admissions) confirm(asked []*admission, live map[string]bool, askedAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range asked {
		if known.isAmong(live) {
			known.confirmedAt = askedAt
		} else {
			known.end()
		}
	}
	s.removeEnded()
}

func (s *admissions) removeEnded() {
	maps.DeleteFunc(s.byDigest, func(_ [sha256.Size]byte, known *admission) bool { return known.life.Err() != nil })
}

// doubt makes the next request with a key or pass, or with a key that it made, ask the database.
func (s *admissions) doubt(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range s.byDigest {
		if slices.Contains(known.storedIDs(), id) {
			known.confirmedAt = time.Time{}
		}
	}
}
