package backlog

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/channel"
)

func TestMarksNeverGoBackAndDropTheQuietestConversation(t *testing.T) {
	room := func(i int) Conversation { return Conversation{Room: fmt.Sprint(i)} }
	var marks Marks
	for i := range MaxFollowed + 1 {
		marks = marks.advanced(room(i), Position(fmt.Sprint(i+9)))
	}
	marks = marks.advanced(room(1), "9")
	assert.Len(t, marks, MaxFollowed)
	assert.Empty(t, marks.Of(room(0)))
	assert.EqualValues(t, "10", marks.Of(room(1)))
}

func TestALiveMessageNeitherWaitsForARateLimitNorMovesAMarkPastWhatIsUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, began := Conversation{Room: "a"}, time.Now()
		var log []string
		var r *Reader
		note := func(what string) {
			log = append(log, fmt.Sprint(time.Since(began), " ", what, " at ", r.Marks.Of(room)))
		}
		r = NewReader(Marks{{room, "1"}}, func(context.Context, Conversation) error {
			note("read")
			if len(log) == 1 {
				return &channel.Error{Temporary: true, RetryAfter: 30 * time.Second}
			}
			return nil
		})
		live := []Position{"2", "3"}
		next := func(context.Context) (at Position, _ error) {
			if len(live) == 0 {
				return "", io.EOF
			}
			time.Sleep(20 * time.Second)
			at, live = live[0], live[1:]
			return at, nil
		}
		err := Follow(t.Context(), r, next, func(ctx context.Context, at Position) error {
			r.ReadFirst(ctx, room)
			r.Stored(room, at)
			note("live")
			return nil
		})
		assert.Equal(t, io.EOF, err)
		assert.Equal(t, []string{"0s read at 1", "20s live at 1", "30s read at 1", "40s live at 3"}, log)
	})
}
