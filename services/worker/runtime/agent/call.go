package agent

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const (
	// minOutput is the shortest reply that is worth calling a model for with the last of a budget.
	minOutput = 256
	// parentOutput is the room that a parent's last answer gets, if need be by cutting its children's results.
	parentOutput = 1024
)

// call makes one attempt at a request, if the run holds a permit and a reservation for it.
// Without a reply, the step says what comes next, and is nil if the work was cut off.
//
// A request may name another model than the run's, as a summary does. The run's own are then its fallbacks.
func (s *stepMaker) call(view *window.View, req model.Request) (*busv1.Step, *model.Reply) {
	refs := s.models
	if req.Model != s.Model {
		refs = slices.Concat([]string{req.Model.Ref()}, refs)
	}
	routes := modelroute.For(s.Config, s.Agent, refs)
	if len(routes.List.GetRoutes()) == 0 {
		missing := models.MissingKey(s.Model.Provider)
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_CONFIG, "%s", missing), nil
	}
	state := s.Record.GetModelCall()
	if state.GetModel() == s.Model.Ref() {
		req.Model = s.Model
	}
	err := modelroute.CheckPrice(s.Record.GetSpec(), req.Model)
	if err != nil {
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_CONFIG, "%v", err), nil
	}
	ask := s.askForCall(view, req.Model, routes)
	if ask != nil {
		return ask, nil
	}
	affordable := s.fitBudget(view, &req)
	if !affordable {
		const spent = "%s has too little left for another model call"
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_BUDGET, spent, s.Record.GetShortOf()), nil
	}
	req.Key = routes.Key(state.GetPermit())
	return s.send(view, req)
}

// send makes a call that the scheduler has admitted. It returns what call does.
func (s *stepMaker) send(view *window.View, req model.Request) (*busv1.Step, *model.Reply) {
	reply, report, err := s.attempt(view, req)
	startedAt := report.GetStartedAt().AsTime()
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return s.afterFailure(req.Model, view, failure, report), nil
	}
	if err != nil {
		return nil, nil
	}
	report.Outcome = storev1.ModelOutcome_MODEL_OUTCOME_OK
	usage := reply.Message.GetUsage()
	report.CacheMiss = s.explainMiss(view, &req, usage, startedAt)
	reply.Message.CacheMiss = report.GetCacheMiss()
	reply.Message.PreambleDigest = req.Preamble.Digest()
	step := &busv1.Step{Usage: usage, Model: req.Model.Ref(), ModelReport: report}
	step.Prompt = sentPrompt(view, req.Model, usage, startedAt)
	step.Prompt.KeepAlives = s.keepAlivesFor(req.Model, usage)
	if reply.Stop == model.StopLength && s.hasLoweredCap(req) {
		step.Checkpoint = s.checkpoint()
		step.Checkpoint.NeedsWholeCap = true
		if !s.canGoOnFrom(reply, req) {
			return step, nil
		}
	}
	if reply.Stop == model.StopFiltered {
		return s.forgetRefused(afterRefusal(step, reply)), nil
	}
	return step, reply
}

// attempt calls the model. It also returns the start of the call's report.
func (s *stepMaker) attempt(view *window.View, req model.Request) (*model.Reply, *busv1.ModelReport, error) {
	err := s.prompts.Keep(s.ctx, s.DB, s.Rights().GetUserId(), req.Preamble)
	if err != nil && s.ctx.Err() == nil { // the next call with this prompt makes that good
		s.turn.Log().Warn("a prompt could not be stored", "error", err)
	}
	req.CacheKey = s.cacheKey(req)
	progress := s.reportProgress(view, &req)
	reply, err := s.client.Call(s.ctx, req)
	report := progress.stop()
	s.observeCall(req.Model, progress.startedAt, reply, err)
	return reply, report, err
}

// cacheKey is the same for a conversation and its forks, and for the siblings in one role.
func (s *stepMaker) cacheKey(req model.Request) string {
	if !model.TakesCacheKey(req.Model) {
		return ""
	}
	conversation := s.Record.GetRun().GetRootRunId()
	if env := cmp.Or(s.asParent(), s.Env); env.Session.GetDepth() == 0 {
		conversation = env.Session.GetKey()
	}
	digest := sha256.Sum256([]byte(s.Rights().GetUserId() + conversation))
	return fmt.Sprintf("%x-%x", req.Preamble.Digest(), digest[:8])
}

// hasLoweredCap reports whether a request's cap on output was lowered only to make room for other calls.
func (s *stepMaker) hasLoweredCap(req model.Request) bool {
	return req.MaxTokens < req.Model.MaxTokens && s.Record.GetShortOf() == "" && s.Record.GetNeeded().GetLeast() != nil
}

// canGoOnFrom reports whether a cut reply can be continued, and need not be paid for again.
func (s *stepMaker) canGoOnFrom(reply *model.Reply, req model.Request) bool {
	isConversation := req.OnText != nil // and no summary
	return isConversation && len(record.Calls(reply.Message)) == 0 && !isBlank(record.Text(reply.Message)) &&
		!s.isAtAskedCap()
}

// leastOutput is the lowest cap that the run's next call may be given while its budget has more.
func (s *stepMaker) leastOutput(m *config.Model) int {
	switch {
	case s.Record.GetCheckpoint().GetNeedsWholeCap(), model.ThinksByBudget(m, s.thinking()):
		return m.MaxTokens
	case model.Thinks(m, s.thinking()):
		return min(modelroute.LeastThinkingOutput, m.MaxTokens)
	default:
		return min(modelroute.LeastOutput, m.MaxTokens)
	}
}

// askForCall returns the step that asks the scheduler for what a call needs, or nil if the run has it all.
func (s *stepMaker) askForCall(view *window.View, m *config.Model, routes *modelroute.Routes) *busv1.Step {
	input := view.MostTokens()
	want := s.Record.GetNeeded()
	state := s.Record.GetModelCall()
	least := modelroute.Reservation(m, input, s.leastOutput(m))
	hasLeast := s.Record.GetShortOf() != "" || modelroute.Covers(s.Record.GetReservation(), least)
	reserved := modelroute.Covers(want, modelroute.Reservation(m, input, m.MaxTokens)) &&
		(want.GetLeast() == nil || hasLeast)
	permitted := state.GetPermit() != nil && state.GetModel() == m.Ref()
	sameRoutes := routes.List.EqualVT(s.Record.GetModelRoutes())
	if reserved && permitted && sameRoutes {
		return nil
	}
	return &busv1.Step{
		// With room to grow, so that not every step has to ask.
		Needed:      modelroute.Need(m, input+input/8+2048, s.leastOutput(m)),
		ModelRoutes: routes.List,
		Prompt:      s.expectedPrompt(view, m),
	}
}

// fitBudget cuts a request down to what the run's reservation pays for, and reports whether enough is left of it.
func (s *stepMaker) fitBudget(view *window.View, req *model.Request) bool {
	req.MaxTokens = affordableOutput(req.Model, view.MostTokens(), s.Record.GetReservation())
	// An answer from shortened results is worth more to a parent's caller than none.
	isParent := s.Record.GetDescendants() > 0
	for isParent && req.MaxTokens < min(parentOutput, req.Model.MaxTokens) {
		before := view.Tokens()
		trimmed := view.Trim(before * 7 / 8)
		if !trimmed || view.Tokens() >= before {
			break
		}
		req.Messages = view.Messages()
		req.MaxTokens = affordableOutput(req.Model, view.MostTokens(), s.Record.GetReservation())
	}
	return req.MaxTokens >= min(minOutput, req.Model.MaxTokens)
}

// affordableOutput is how many tokens of output a reservation leaves room for.
func affordableOutput(m *config.Model, input int, reserved *storev1.Amount) int {
	whole := modelroute.Reservation(m, input, m.MaxTokens)
	if whole.GetTokens() <= reserved.GetTokens() && whole.GetUsd() <= reserved.GetUsd() {
		return m.MaxTokens
	}
	base := modelroute.Reservation(m, input, 0)
	usd := reserved.GetUsd() - base.GetUsd()
	if usd < 0 {
		return 0
	}
	output := float64(min(int64(m.MaxTokens), reserved.GetTokens()-base.GetTokens()))
	if price := m.PriceFor(input); price.Output > 0 {
		output = min(output, usd/price.Output*1e6)
	}
	return int(output)
}
