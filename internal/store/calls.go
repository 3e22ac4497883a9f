package store

import (
	"context"
	"math"
	"strconv"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// A Call is an attempt to call a model. Its request is nil if none is stored.
type Call struct {
	*broodv1.ModelCall
	Request *storev1.StoredRequest
}

// Calls pages through a run's calls, oldest first.
func (s *Store) Calls(
	ctx context.Context, run *broodv1.Run, page Page,
) (calls []*broodv1.ModelCall, next string, _ error) {
	after, err := page.place()
	if err != nil {
		return nil, "", err
	}
	rows, err := s.Queries.ModelCalls(ctx, column.UUID(run.GetId()), after, int32(page.size()+1))
	if err != nil {
		return nil, "", err
	}
	if len(rows) > page.size() {
		rows = rows[:page.size()]
		next = strconv.Itoa(int(rows[len(rows)-1].Number))
	}
	for _, row := range rows {
		call, err := callOfRow(row)
		if err != nil {
			return nil, "", err
		}
		calls = append(calls, call.ModelCall)
	}
	return calls, next, nil
}

// Call returns the call of a run that has this number.
func (s *Store) Call(ctx context.Context, run *storev1.RunRecord, number int32) (Call, error) {
	id, count := run.GetRun().GetId(), run.GetModelAttempts()
	rows, err := s.Queries.ModelCalls(ctx, column.UUID(id), max(number, math.MinInt32+1)-1, 1)
	switch {
	case err != nil:
		return Call{}, err
	case len(rows) == 1 && rows[0].Number == number:
		return callOfRow(rows[0])
	case count == 0:
		return Call{}, refusal.New(refusal.NotFound, "run %s has no model call on record", record.ShortID(id))
	default:
		const format = "run %s has no call %d: its calls are 1 to %d"
		return Call{}, refusal.New(refusal.NotFound, format, record.ShortID(id), number, count)
	}
}

// RequestNear returns the last request that a run had sent by some time, or else its first, or nil.
func (s *Store) RequestNear(ctx context.Context, runID string, at time.Time) (*storev1.StoredRequest, error) {
	return decodeOne[storev1.StoredRequest](s.Queries.RequestNearTime(ctx, column.UUID(runID), column.Time(at)))
}

func callOfRow(row queries.ModelCall) (call Call, err error) {
	call.ModelCall = &broodv1.ModelCall{
		Number: row.Number, Model: row.Model, Error: row.Error.String,
		Outcome:   record.ParseWord[broodv1.CallOutcome](row.Outcome),
		CacheMiss: record.ParseWord[broodv1.CacheMiss](row.CacheMiss.String),
		StartedAt: timestampOf(row.StartedAt), FirstTokenAt: timestampOf(row.FirstTokenAt),
		EndedAt: timestampOf(row.EndedAt),
		Usage: &broodv1.Usage{
			InputTokens: row.InputTokens, OutputTokens: row.OutputTokens, CacheReadTokens: row.CacheReadTokens,
			CacheWriteTokens: row.CacheWriteTokens, CostUsd: row.CostUsd, EstimatedCostUsd: row.EstimatedUsd,
			CacheSavedUsd: row.CacheSavedUsd,
		},
	}
	if used := call.GetUsage(); call.Outcome == broodv1.CallOutcome_CALL_OUTCOME_OK || record.Tokens(used) > 0 {
		used.ModelCalls = 1
	}
	if row.Unpriced {
		call.Usage.UnpricedCalls = 1
	}
	if row.Request == nil {
		return call, nil
	}
	call.Request, err = Decode[storev1.StoredRequest](row.Request)
	view := call.Request.GetView()
	call.Seq = view.GetToSeq()
	switch {
	case row.KeepAlive:
		call.Purpose = broodv1.CallPurpose_CALL_PURPOSE_KEEP_ALIVE
	case view.GetSummary() != nil:
		call.Purpose = broodv1.CallPurpose_CALL_PURPOSE_SUMMARY
	case view.GetProbe():
		call.Purpose = broodv1.CallPurpose_CALL_PURPOSE_PROBE
	case view.GetSearchCall() != "":
		call.Purpose = broodv1.CallPurpose_CALL_PURPOSE_SEARCH
	default:
		call.Purpose = broodv1.CallPurpose_CALL_PURPOSE_REPLY
	}
	return call, err
}

// KeepCutText gives a run that has ended in mid-reply the text of that reply. It does nothing to a live run.
// An ended run's record is no longer the scheduler's, and a record followed by another reads as the two merged.
func (s *Store) KeepCutText(ctx context.Context, runID, text string) error {
	addition, err := (&storev1.RunRecord{Run: &broodv1.Run{Partial: record.Clean(text)}}).MarshalVT()
	if err != nil {
		return err
	}
	return s.Queries.AppendToEndedRun(ctx, addition, column.UUID(runID))
}
