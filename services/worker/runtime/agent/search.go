package agent

import (
	"errors"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/services/worker/tools"
)

// reportSearch has the step pay for a tool's search at a provider, and record it as one of the run's model calls.
func (b *callBatch) reportSearch(call *broodv1.ToolCall, search *tools.SearchAttempt) {
	request := &storev1.StoredRequest{
		View: &storev1.RequestView{
			FromSeq: b.turn.State().GetSession().GetStart(), ToSeq: b.Record.GetReplySeq() + 1,
			SearchCall: call.GetId(),
		},
		Form: model.SearchForm(search.Model, search.Query),
	}
	report := &busv1.ModelReport{
		Outcome: storev1.ModelOutcome_MODEL_OUTCOME_OK, StartedAt: timestamppb.New(search.StartedAt),
	}
	report.Request, _ = request.MarshalVT() // no field of it can fail
	if failure, ok := errors.AsType[*model.Error](search.Err); ok {
		reportFailure(report, failure)
	}
	b.step.Usage = search.Usage
	b.step.Model = search.Model.Ref()
	b.step.ModelReport = report
}
