package core

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// The words of a script that concern model calls.
//
//	submit, step   models=(p/m,...) keys=(k1,...) caches prompt=TOKENS price=USD_A_TOKEN
//	step           outcome=NAME after=DURATION paid input=TOKENS window=TOKENS stated=(METER,LIMIT,REMAINING)
//	step           cached=DURATION keeps=N (the keep-alives that would pay) kept (this step made one)
//	progress RUN   cost=USD input=TOKENS begun stated=(METER,LIMIT,REMAINING)
//	retry RUN      of=OLD below=(NEW/OLD,...)

func planOf(a args) *storev1.RouteList {
	models, keys := a.list("models"), a.list("keys")
	if models == nil && !a.has("want") {
		return nil
	}
	if models == nil {
		models = []string{"p/m"}
	}
	if keys == nil {
		keys = []string{"k"}
	}
	plan := &storev1.RouteList{}
	for _, model := range models {
		plan.Routes = append(plan.Routes, &storev1.ModelRoute{
			Model: model, Address: providerOf(model), KeyIds: keys, Caches: a.has("caches"),
			InputPrice: a.number("price", 0) * 1e6,
		})
	}
	return plan
}

func promptOf(a args) *storev1.PromptSize {
	if !a.has("prompt") {
		return nil
	}
	tokens := int32(a.number("prompt", 0))
	return &storev1.PromptSize{Tokens: tokens, Bound: tokens}
}

// reportCache adds to a step how long its prompt stays cached, and the usage of a keep-alive.
func (s *script) reportCache(step *busv1.Step, a args) {
	if a.has("kept") {
		step.Usage = &broodv1.Usage{CostUsd: a.number("cost", 0), ModelCalls: 1}
	}
	if a.has("cached") {
		step.Prompt = cachedPrompt(s.now.Add(a.duration("cached").AsDuration()), int32(a.number("keeps", 0)))
	}
}

func cachedPrompt(until time.Time, keepAlives int32) *storev1.PromptSize {
	return &storev1.PromptSize{
		Tokens: 512, Bound: 1024, Cached: 512, CachedUntil: timestamppb.New(until), KeepAlives: keepAlives,
	}
}

func enumWord(word string) string { return strings.ToUpper(strings.ReplaceAll(word, "-", "_")) }

func allowancesOf(a args) []*busv1.Allowance {
	words := a.list("stated")
	if words == nil {
		return nil
	}
	limit, _ := strconv.ParseFloat(words[1], 64)
	remaining, _ := strconv.ParseFloat(words[2], 64)
	meter := storev1.Meter(storev1.Meter_value["METER_"+enumWord(words[0])])
	return []*busv1.Allowance{{Meter: meter, Limit: limit, Remaining: remaining}}
}

// reportCall adds to a step what its model call showed, if it made one.
func reportCall(step *busv1.Step, rec *storev1.RunRecord, a args) {
	step.Model = rec.GetModelCall().GetModel()
	report := &busv1.ModelReport{Outcome: storev1.ModelOutcome_MODEL_OUTCOME_OK, Allowances: allowancesOf(a)}
	switch {
	case a.has("outcome"):
		report.Outcome = storev1.ModelOutcome(storev1.ModelOutcome_value["MODEL_OUTCOME_"+enumWord(a.text("outcome"))])
		report.Error = a.text("outcome")
		report.RetryAfter = a.duration("after")
		report.Window = int32(a.number("window", 0))
		if a.has("paid") {
			step.Usage = &broodv1.Usage{}
		}
	case step.GetUsage() != nil:
		step.Usage.InputTokens = int64(a.number("input", 0))
	default:
		step.ModelRoutes = planOf(a)
		return
	}
	step.ModelReport = report
}

func (s *script) progress(id string, a args) *busv1.Progress {
	rec := s.runs[id]
	return &busv1.Progress{
		Lease: &busv1.Lease{Id: id, Attempt: rec.GetAttempt()}, Step: rec.GetStep(),
		Usage: &broodv1.Usage{CostUsd: a.number("cost", 0), InputTokens: int64(a.number("input", 0))},
		Begun: a.has("begun"), Allowances: allowancesOf(a),
	}
}

// retryOf makes the retry of a stored run, as package retry does.
func (w *world) retryOf(oldID, id, parentID string) *busv1.Submit {
	old := w.runs[oldID]
	submit := submitOf(id, old.GetRun().GetLane(), nil)
	submit.Run.SessionKey = old.GetRun().GetSessionKey()
	submit.Spec.Rights = old.GetSpec().GetRights()
	submit.Run.Depth = old.GetRun().GetDepth()
	submit.Run.RetryOf = oldID
	submit.Run.ParentRunId = parentID
	submit.Spec.SenderSessionKey = old.GetSpec().GetSenderSessionKey()
	submit.Input = old.GetUnread()
	return submit
}

func (s *script) retry(id string, a args) *busv1.Submit {
	top := s.retryOf(a.text("of"), id, a.text("parent"))
	successors := map[string]string{a.text("of"): id}
	for _, pair := range a.list("below") {
		newID, oldID, _ := strings.Cut(pair, "/")
		successors[oldID] = newID
		top.Below = append(top.Below, s.retryOf(oldID, newID, successors[s.runs[oldID].GetRun().GetParentRunId()]))
	}
	return top
}

// describeModelCall says where a run stands with its providers, unless all is as usual.
func describeModelCall(rec *storev1.RunRecord, now time.Time) string {
	run, state := rec.GetRun(), rec.GetModelCall()
	var words []string
	if permit := state.GetPermit(); permit != nil {
		route := rec.GetModelRoutes().GetRoutes()[permit.GetRoute()]
		if len(rec.GetModelRoutes().GetRoutes()) > 1 {
			words = append(words, route.GetModel())
		}
		if len(route.GetKeyIds()) > 1 {
			words = append(words, route.GetKeyIds()[permit.GetKey()])
		}
		if permit.GetProbe() {
			words = append(words, "probe")
		}
		if state.GetWindow() > 0 {
			words = append(words, fmt.Sprint("window=", state.GetWindow()))
		}
	}
	if run.GetWaitReason() == forProvider {
		words = append(words, "["+run.GetActivity()+"]")
		if until := run.GetWaitUntil(); until != nil {
			words = append(words, fmt.Sprint("for ", until.AsTime().Sub(now)))
		}
	}
	if rec.GetEndedInOutage() {
		words = append(words, "in an outage")
	}
	return strings.Join(words, " ")
}

func (s *script) describeGates() string {
	var b strings.Builder
	for _, gate := range s.core.Load().GetGates() {
		fmt.Fprintf(&b, "%s %s %s running=%d waiting=%d", gate.GetModel(), gate.GetKeyId(),
			record.Word(gate.GetState()),
			gate.GetRunning(), gate.GetWaiting())
		if until := gate.GetUntil(); until != nil {
			fmt.Fprint(&b, " for ", until.AsTime().Sub(s.now))
		}
		if rate := gate.GetLimits().GetRequestsPerMinute(); rate > 0 {
			fmt.Fprintf(&b, " %.0f/min", rate)
		}
		b.WriteString("\n")
	}
	return b.String()
}
