package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/record"
)

func TestASessionKeepsTheLatestOfWhatItsChatWasSentUntilAFreshStart(t *testing.T) {
	s := &session{rec: &busv1.SessionRecord{}}
	for i := range 10 {
		s.keepSentToChat(&busv1.Patch{SentToChat: record.NewMessage(record.Runtime,
			fmt.Sprint(i, strings.Repeat(" ", 20_000)))})
	}
	var kept []string
	for _, note := range s.rec.GetSentToChat() {
		kept = append(kept, strings.TrimSpace(record.Text(note)))
	}
	assert.Equal(t, []string{"7", "8", "9"}, kept)
	s.keepSentToChat(&busv1.Patch{Fresh: true})
	assert.Empty(t, s.rec.GetSentToChat())
}
