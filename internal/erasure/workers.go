// Package erasure tells workers that a user has been erased, so that they remove what they hold of that user.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/brood-agents/brood/internal/bus"
)

// A request's body is the user's id. An answer's is empty, or else says what went wrong.
const subject = bus.SubjectPrefix + "erasures"

const answerTimeout = 30 * time.Second

// ErrNoWorker says that no worker is there to ask. The next one that starts removes the files by itself.
var ErrNoWorker = errors.New("no worker is running")

// AskWorkers has every worker close a user's MCP sessions, drop what it caches of them, and remove their folder.
// It returns at the first answer, when the folder is gone. Call it once the erasure is committed. It is safe to
// repeat, and if it fails the workers catch up within a minute, from the table erased_users.
func AskWorkers(ctx context.Context, b *bus.Bus, userID string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	fault, err := b.Request(ctx, subject, []byte(userID))
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return ErrNoWorker
	case err != nil:
		return fmt.Errorf("asking the workers to remove a user's files: %w", err)
	case len(fault) > 0:
		return fmt.Errorf("a worker could not remove a user's files: %s", fault)
	default:
		return nil
	}
}

// Serve answers AskWorkers with what erase returns, one request at a time, until stop is called.
func Serve(b *bus.Bus, erase func(userID string) error) (stop func(), err error) {
	return b.SubscribeRaw(subject, func(request *nats.Msg) {
		var fault []byte
		if err := erase(string(request.Data)); err != nil {
			fault = []byte(err.Error())
		}
		_ = request.Respond(fault) // without it the asker times out
	})
}
