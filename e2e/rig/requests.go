package rig

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/sent"
	"github.com/brood-agents/brood/internal/store"
)

// checkRequests holds whatever a test has done to the promise that a call's request can be written again,
// for as long as its messages are stored. It tries the last calls and a sample of the others.
func (c *Cluster) checkRequests() {
	ctx := context.WithoutCancel(c.Ctx)
	type callName struct {
		RunID  string
		Number int32
	}
	const stored = "SELECT run_id::text, number FROM model_calls WHERE request IS NOT NULL ORDER BY "
	const sample = "(" + stored + "ended_at DESC LIMIT 20) UNION (" + stored + "md5(request) LIMIT 20)"
	names, _ := store.Collect(ctx, c.DB, pgx.RowToStructByPos[callName], sample) // a test may have no such table
	for _, name := range names {
		run, err := c.DB.Run(ctx, name.RunID)
		if err != nil {
			continue // a test has damaged it
		}
		session, err := c.DB.Session(ctx, record.SessionOf(run))
		if err != nil || session.GetId() > name.RunID || session.GetRewinds() > 0 {
			continue
		}
		call, err := c.DB.Call(ctx, run, name.Number)
		if err == nil {
			_, err = sent.Body(ctx, c.DB, run, call.Request)
		}
		assert.NoError(c.T, err, "call %d of run %s", name.Number, name.RunID)
	}
}
