package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/record"
)

func TestASessionKeepsTheLatestNotesUntilAFreshStart(t *testing.T) {
	s := &session{rec: &storev1.SessionRecord{}}
	for i := range 10 {
		s.keepNote(&busv1.Patch{Note: record.NewMessage(record.Runtime,
			fmt.Sprint(i, strings.Repeat(" ", 20_000)))})
	}
	var kept []string
	for _, note := range s.rec.GetPendingNotes() {
		kept = append(kept, strings.TrimSpace(record.Text(note)))
	}
	assert.Equal(t, []string{"7", "8", "9"}, kept)
	s.keepNote(&busv1.Patch{Fresh: true})
	assert.Empty(t, s.rec.GetPendingNotes())
}
