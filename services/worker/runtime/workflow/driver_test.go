package workflow

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/workflow"
	"github.com/brood-agents/brood/services/worker/tools"
)

func TestOnlyAStoreThatIsAwayIsWaitedFor(t *testing.T) {
	for err, fails := range map[error]bool{
		&pgconn.PgError{Code: "23514"}:          true,
		store.ErrBadRecord:                      true,
		refusal.New(refusal.NotFound, "no run"): true,
		errors.New("connection refused"):        false,
	} {
		var log strings.Builder
		box := tools.NewBox(tools.Host{Log: slog.New(slog.NewTextHandler(&log, nil))})
		m := &move{Driver: &Driver{}, ctx: context.Background(), env: &tools.Env{Box: box}}
		assert.Equal(t, fails, m.afterStoreError(err).GetFail() != nil, err)
		assert.Contains(t, log.String(), "level=WARN")
	}
}

func TestTheJournalTellsAChildsOutcomeFromItsLossWithAnEarlierRun(t *testing.T) {
	var parts []*broodv1.Part
	for _, key := range []string{"answered", "lost", "refused"} {
		event := &broodv1.WorkflowEvent{Key: key, Phase: started, RunId: key + "-run"}
		parts = append(parts, &broodv1.Part{Kind: &broodv1.Part_WorkflowEvent{WorkflowEvent: event}})
	}
	for _, child := range []*broodv1.Run{
		{Id: "lost-run", State: record.Cancelled, EndReason: broodv1.EndReason_END_REASON_PARENT_ENDED},
		{Id: "answered-run", State: record.OK, Reply: "42"},
	} {
		result := &broodv1.ChildResult{Run: child}
		parts = append(parts, &broodv1.Part{Kind: &broodv1.Part_ChildResult{ChildResult: result}})
	}
	refused := &broodv1.ToolResult{CallId: "refused-run", IsError: true, Text: "too deep"}
	parts = append(parts, &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: refused}})

	j := &NewMemory().journal
	require.NoError(t, j.catchUp(t.Context(), nil, []*broodv1.Message{{Parts: parts}}))

	assert.Equal(t, map[string]*workflow.Outcome{
		"answered": {Order: 1, Text: "42"},
		"refused":  {Order: 2, Text: "the agent could not be started: too deep", Failed: true},
	}, j.outcomes)
	assert.Empty(t, j.children)
}
