package record

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASilentReplyIsKnownAndEveryStartOfItIsHeldBack(t *testing.T) {
	for _, reply := range []string{
		"NO_REPLY", " no_reply.\n", "NO_REPLYNO_REPLY", "NO_REPLY\nNO_REPLY", `"NO_REPLY"`, "**NO_REPLY**",
		"`NO_REPLY`", `{"action": "NO_REPLY"}`,
	} {
		assert.True(t, Silent(reply), reply)
		for end := range len(reply) + 1 {
			assert.True(t, MayBeSilent(reply[:end]), reply[:end])
		}
	}
}

func TestOtherRepliesAreNotSilent(t *testing.T) {
	for _, reply := range []string{
		"", "...", "No", "No reply", "I say NO_REPLY", "NO_REPLY means nothing", "NO_REPLY 👍", `{"text":"NO_REPLY"}`,
	} {
		assert.False(t, Silent(reply), reply)
	}
	for _, start := range []string{"Not", "No r", "NO_REPLY m", "Hello"} {
		assert.False(t, MayBeSilent(start), start)
	}
}
