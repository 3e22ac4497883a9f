package agent

import (
	"errors"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/modelroute"
)

// leastKeptTokens is the size below which a prompt is not worth a turn.
const leastKeptTokens = 4096

// keepAlivesFor counts those that together cost no more than it would to write a prompt again.
// However long the wait then is, the run pays at most twice what it would with foresight.
func (s *stepMaker) keepAlivesFor(m *config.Model, usage *broodv1.Usage) int32 {
	tokens := int(inputTokens(usage))
	price := m.PriceFor(tokens)
	isWorthIt := tokens >= leastKeptTokens && price.CacheRead > 0 && modelroute.CachesPrompts(m)
	if !isWorthIt || !s.Agent.KeepAlive || !model.CanKeepAlive(m, s.thinking(), usage) {
		return 0
	}
	return int32(max(price.Input, price.CacheWrite)/price.CacheRead) - 1
}

// keepAlive has the provider read the run's prompt, and asks for next to no reply.
// It is the last if anything is not as it was, and a failure of it costs the run nothing more.
func (s *stepMaker) keepAlive() *busv1.Step {
	last := s.Record.GetPrompt()
	step := &busv1.Step{Prompt: proto.CloneOf(last)}
	step.Prompt.KeepAlives = 0

	s.Model = fitted(s.Model, s.fitting())
	preamble := s.preamble()
	view := s.view(preamble)
	state, routes := s.Record.GetModelCall(), modelroute.For(s.Config, s.Agent, s.models)
	isAdmitted := state.GetPermit() != nil && routes.List.EqualVT(s.Record.GetModelRoutes())
	output := affordableOutput(s.Model, view.MostTokens(), s.Record.GetReservation())
	isPaidFor := s.Record.GetShortOf() == "" && output > 0
	if !isAdmitted || !isPaidFor || view.Tokens() > s.limit() || s.changeSinceLastCall(view, preamble) != 0 {
		return step
	}
	req := model.Request{
		Model: s.Model, Key: routes.Key(state.GetPermit()), Preamble: preamble, Messages: view.Messages(),
		Thinking: s.thinking(), Format: s.format(cutReply{}), MaxTokens: model.KeepAliveTokens(s.Model),
	}
	reply, report, err := s.attempt(view, req)
	step.ModelReport = report
	step.Model = s.Model.Ref()
	if failure, ok := errors.AsType[*model.Error](err); ok {
		step.Usage = failedUsage(failure)
		reportFailure(step.GetModelReport(), failure)
		return step
	}
	if err != nil {
		return nil
	}
	step.Usage = reply.Message.GetUsage()
	step.ModelReport.Outcome = storev1.ModelOutcome_MODEL_OUTCOME_OK
	step.Prompt = sentPrompt(view, s.Model, step.GetUsage(), report.GetStartedAt().AsTime())
	if isMiss(step.GetUsage(), int64(last.GetCached())) {
		step.ModelReport.CacheMiss = broodv1.CacheMiss_CACHE_MISS_DROPPED
	} else {
		step.Prompt.KeepAlives = last.GetKeepAlives() - 1
	}
	return step
}
