package store

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// PromptUseLag is how long a worker may go on using a prompt without saying so.
const PromptUseLag = time.Hour

// A PromptPart is a system prompt, a user's notes or a list of tools. One that is stored already needs no data.
type PromptPart struct{ Digest, Data []byte }

// PutPrompts stores those parts that are new, and keeps them all for a user.
func (s *Store) PutPrompts(ctx context.Context, userID string, parts []PromptPart) error {
	p := queries.PutPromptsParams{UserID: column.UUID(userID)}
	for _, part := range parts {
		if slices.ContainsFunc(p.Digests, func(digest []byte) bool { return bytes.Equal(digest, part.Digest) }) {
			continue
		}
		p.Digests = append(p.Digests, part.Digest)
		if part.Data != nil {
			p.NewDigests = append(p.NewDigests, part.Digest)
			p.NewData = append(p.NewData, part.Data)
		}
	}
	return s.Queries.PutPrompts(ctx, p)
}

// Prompt returns a part's data, or nil if that is not stored.
func (s *Store) Prompt(ctx context.Context, digest []byte) ([]byte, error) {
	return optional(s.Queries.Prompt(ctx, digest))
}
