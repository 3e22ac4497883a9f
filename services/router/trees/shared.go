package trees

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
)

// All who follow a tree hear of a change at the same moment, and would each read the same rows. So time is cut into
// slots. A follower that has heard of a change waits for the next slot, and all that ask for the same thing within
// one slot share a read. That read began in the slot, and so after the notice: sharing never hides a change.
// Watchers that shared a read also have the same cursor afterwards, and go on sharing.
const (
	slotLength = 20 * time.Millisecond
	// sharedReadTimeout stands in for the callers' contexts, as no one caller may cancel a read that others wait for.
	sharedReadTimeout = 30 * time.Second
)

var firstSlot = time.Now()

func untilNextSlot() time.Duration { return slotLength - time.Since(firstSlot)%slotLength }

// inThisSlot makes the key of a read from the values that decide its result.
func inThisSlot(values ...any) string {
	return fmt.Sprintln(int64(time.Since(firstSlot)/slotLength), values)
}

// sharedRead joins the read with this key if one is under way, and otherwise starts it. Do not modify its result.
func sharedRead[T any](
	ctx context.Context, reads *singleflight.Group, key string, read func(context.Context) (T, error),
) (none T, _ error) {
	done := reads.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sharedReadTimeout)
		defer cancel()
		return read(ctx)
	})
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case result := <-done:
		return result.Val.(T), result.Err
	}
}
