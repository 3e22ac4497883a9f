package ledger

import (
	"context"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

func (w *writer) runs(ctx context.Context) error {
	if len(w.Runs) == 0 {
		return nil
	}
	p := queries.PutRunsParams{Version: int64(w.Version)}
	for _, rec := range w.Runs {
		run := rec.GetRun()
		spec := rec.GetSpec()
		usage := rec.GetRun().GetUsage()
		p.Ids = append(p.Ids, column.UUID(run.GetId()))
		p.RootIds = append(p.RootIds, column.UUID(run.GetRootRunId()))
		p.ParentIds = append(p.ParentIds, column.UUID(run.GetParentRunId()))
		p.RetriesOf = append(p.RetriesOf, column.UUID(run.GetRetryOf()))
		p.UserIds = append(p.UserIds, column.UUID(spec.GetRights().GetUserId()))
		p.CreatedAt = append(p.CreatedAt, column.Timestamp(run.GetCreatedAt()))
		p.StartedAt = append(p.StartedAt, column.Timestamp(run.GetStartedAt()))
		p.EndedAt = append(p.EndedAt, column.Timestamp(run.GetEndedAt()))
		p.InputTokens = append(p.InputTokens, usage.GetInputTokens())
		p.OutputTokens = append(p.OutputTokens, usage.GetOutputTokens())
		p.CacheReadTokens = append(p.CacheReadTokens, usage.GetCacheReadTokens())
		p.CacheWriteTokens = append(p.CacheWriteTokens, usage.GetCacheWriteTokens())
		p.CostUsd = append(p.CostUsd, usage.GetCostUsd())
		p.EstimatedUsd = append(p.EstimatedUsd, usage.GetEstimatedCostUsd())
		p.ModelCalls = append(p.ModelCalls, usage.GetModelCalls())
		p.UnpricedCalls = append(p.UnpricedCalls, usage.GetUnpricedCalls())
		p.Depths = append(p.Depths, run.GetDepth())
		p.ToErase = append(p.ToErase, spec.GetDeleteSession())
		p.Projects = append(p.Projects, spec.GetRights().GetProject())
		p.SessionKeys = append(p.SessionKeys, run.GetSessionKey())
		p.AgentIds = append(p.AgentIds, run.GetAgentId())
		p.Runtimes = append(p.Runtimes, column.Runtime(spec))
		p.Lanes = append(p.Lanes, record.Word(run.GetLane()))
		p.States = append(p.States, record.Word(run.GetState()))
		p.WaitReasons = append(p.WaitReasons, record.Word(run.GetWaitReason()))
		p.EndReasons = append(p.EndReasons, record.Word(run.GetEndReason()))
		p.Errors = append(p.Errors, column.Error(run.GetError()))
		p.Models = append(p.Models, column.Text(run.GetModel()))
		p.Labels = append(p.Labels, column.Text(run.GetLabel()))
		p.Tasks = append(p.Tasks, column.Text(run.GetTask()))
		p.Records = append(p.Records, w.encode(rec))
	}
	return w.queries.PutRuns(ctx, p)
}

func (w *writer) earlierPhases(ctx context.Context) error {
	for _, row := range w.EarlierPhases {
		if err := w.queries.AddEarlierPhases(ctx, column.UUID(row.RunID), row.First, row.Phases); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) searchBacklog(ctx context.Context) error {
	var ended []string
	for _, rec := range w.Runs {
		if record.Ended(rec.GetRun()) {
			ended = append(ended, rec.GetRun().GetId())
		}
	}
	if len(ended) == 0 {
		return nil
	}
	return w.queries.AddToSearchBacklog(ctx, int64(w.Version), column.UUIDs(ended))
}

func (w *writer) inbox(ctx context.Context) error {
	if len(w.Queued) == 0 {
		return nil
	}
	var p struct {
		tickets []int64
		runIDs  []string
		records [][]byte
	}
	for _, item := range w.Queued {
		p.tickets = append(p.tickets, int64(item.Ticket))
		p.runIDs = append(p.runIDs, item.RunID)
		p.records = append(p.records, w.encode(item.Message))
	}
	return w.queries.AddToInbox(ctx, p.tickets, column.UUIDs(p.runIDs), p.records)
}

func (w *writer) read(ctx context.Context) error {
	if len(w.Read) == 0 {
		return nil
	}
	return w.queries.RemoveFromInbox(ctx, column.Of(w.Read, func(ticket uint64) int64 { return int64(ticket) }))
}

func (w *writer) waits(ctx context.Context) error {
	if len(w.Waits) == 0 {
		return nil
	}
	var p queries.PutWaitsParams
	for _, changed := range w.Waits {
		wait, owner := changed.Wait, changed.Run.GetSpec().GetRights()
		p.Ids = append(p.Ids, wait.GetId())
		p.RunIds = append(p.RunIds, column.UUID(changed.Run.GetRun().GetId()))
		p.UserIds = append(p.UserIds, column.UUID(owner.GetUserId()))
		p.CreatedAt = append(p.CreatedAt, column.Timestamp(wait.GetCreatedAt()))
		p.ExpiresAt = append(p.ExpiresAt, column.Timestamp(wait.GetExpiresAt()))
		p.EndedAt = append(p.EndedAt, column.Timestamp(wait.GetResolution().GetAt()))
		p.Projects = append(p.Projects, owner.GetProject())
		p.Reasons = append(p.Reasons, record.Word(wait.GetReason()))
		p.States = append(p.States, column.WaitState(wait))
		p.Records = append(p.Records, w.encode(withoutResult(wait)))
	}
	return w.queries.PutWaits(ctx, p)
}

// withoutResult leaves out the one part of a wait that its run's transcript holds.
func withoutResult(wait *storev1.Wait) *storev1.Wait {
	if wait.GetResolution().GetResult() == nil {
		return wait
	}
	wait = proto.CloneOf(wait)
	wait.Resolution.Result = nil
	return wait
}

func (w *writer) receipts(ctx context.Context) error {
	if len(w.Receipts) == 0 {
		return nil
	}
	p := queries.AddReceiptsParams{CreatedAt: column.Time(w.Time)}
	for _, receipt := range w.Receipts {
		p.Keys = append(p.Keys, receipt.Key)
		p.Digests = append(p.Digests, receipt.Digest)
		p.RunIds = append(p.RunIds, column.UUID(receipt.RunID))
	}
	return w.queries.AddReceipts(ctx, p)
}

func (w *writer) deliveries(ctx context.Context) error {
	if len(w.Deliveries) == 0 {
		return nil
	}
	var p queries.PutDeliveriesParams
	for _, rec := range w.Deliveries {
		d := rec.GetDelivery()
		p.Ids = append(p.Ids, d.GetId())
		p.Projects = append(p.Projects, rec.GetProject())
		p.UserIds = append(p.UserIds, column.UUID(rec.GetUserId()))
		p.RunIds = append(p.RunIds, column.UUID(d.GetRunId()))
		p.Events = append(p.Events, record.Word(rec.GetEvent()))
		p.Destinations = append(p.Destinations, column.Text(d.GetDestination()))
		p.States = append(p.States, record.Word(d.GetState()))
		p.Attempts = append(p.Attempts, d.GetAttempts())
		p.LastErrors = append(p.LastErrors, column.Error(d.GetLastError()))
		p.CreatedAt = append(p.CreatedAt, column.Timestamp(d.GetCreatedAt()))
		p.Records = append(p.Records, w.encode(rec))
	}
	return w.queries.PutDeliveries(ctx, p)
}

func (w *writer) saves(ctx context.Context) error {
	for _, id := range w.Saves {
		if err := w.queries.CommitStepSave(ctx, id); err != nil {
			return err
		}
	}
	return nil
}
