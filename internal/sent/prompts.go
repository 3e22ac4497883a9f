package sent

import (
	"context"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/store"
)

const rememberedUses = 16384

// A use is one user's of one part of a preamble. With no user it stands for anyone's.
type use struct {
	userID string
	digest model.Digest
}

// Prompts stores the preambles of a worker's requests. It is safe for concurrent use.
type Prompts struct {
	storedAt *lru.Cache[use, time.Time]
	storing  singleflight.Group
}

// NewPrompts returns one that has stored nothing yet.
func NewPrompts() *Prompts {
	storedAt, _ := lru.New[use, time.Time](rememberedUses) // it fails only for a size below 1
	return &Prompts{storedAt: storedAt}
}

// Keep sees to it that a preamble is stored for a user. It seldom has to ask the database.
func (p *Prompts) Keep(ctx context.Context, db *store.Store, userID string, preamble *model.Preamble) error {
	digests := preamble.Digests()
	isKept := true
	for _, digest := range digests {
		isKept = isKept && p.isStored(use{userID, digest})
	}
	if isKept {
		return nil
	}
	done := p.storing.DoChan(fmt.Sprint(userID, digests), func() (any, error) {
		ctx := context.WithoutCancel(ctx) // others may wait for it
		if p.put(ctx, db, userID, preamble, false) == nil {
			return nil, nil
		}
		return nil, p.put(ctx, db, userID, preamble, true) // a part may have gone with an erased user
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Prompts) isStored(u use) bool {
	if u.digest == "" {
		return true
	}
	at, _ := p.storedAt.Get(u)
	return time.Since(at) < store.PromptUseLag
}

// put sends the data only of parts that no other user is known to have, unless it is to send all.
func (p *Prompts) put(ctx context.Context, db *store.Store, userID string, preamble *model.Preamble, all bool) error {
	var parts []store.PromptPart
	for i, digest := range preamble.Digests() {
		switch {
		case digest == "":
		case all || !p.isStored(use{digest: digest}):
			parts = append(parts, store.PromptPart{Digest: []byte(digest), Data: preamble.Data()[i]})
		default:
			parts = append(parts, store.PromptPart{Digest: []byte(digest)})
		}
	}
	began := time.Now()
	if err := db.PutPrompts(ctx, userID, parts); err != nil {
		return err
	}
	for _, digest := range preamble.Digests() {
		p.storedAt.Add(use{userID, digest}, began)
		p.storedAt.Add(use{digest: digest}, began)
	}
	return nil
}
