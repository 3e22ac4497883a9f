package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/json5"
)

// maxStepsPlayed bounds the steps of one workflow run, every item, round and attempt counted.
const maxStepsPlayed = 20_000

// A Player plays one run of a workflow.
type Player struct {
	workflow *Workflow
	args     Value
	// What is settled is not played again, so that a long loop costs no more for each item than a short one.
	settled map[string]*settled

	outcomes map[string]*Outcome
	pending  []Operation
	played   int
}

// settled is what no later outcome can change of a pipeline or a for_each.
type settled struct {
	rows          []Value // of the first items, all of which have finished
	whole         *result
	clock, played int
}

// Play starts a run with these arguments.
func (w *Workflow) Play(args Value) *Player {
	return &Player{workflow: w, args: args, settled: map[string]*settled{}}
}

// Advance plays the workflow from its start on the outcomes so far. It returns
// the operations that are needed now, begun or not; any other that is under way
// can be stopped. With none, the workflow has ended, with output or a *Failure.
// From call to call outcomes may only be added, or a Failure's cause removed.
func (p *Player) Advance(outcomes map[string]*Outcome) (pending []Operation, output []Value, err error) {
	p.outcomes = outcomes
	p.pending = nil
	p.played = 0
	top := &frame{Player: p, clock: new(0)}
	output, err = top.runFile(p.workflow.entry, p.args)
	if isPending(err) {
		return p.pending, nil, nil
	}
	if err != nil {
		return nil, nil, asFailure(err)
	}
	return nil, output, nil
}

// resuming plays what is not settled yet of a step, and settles the step once that has ended well.
func (f *frame) resuming(playRest func(*settled) (*result, error)) (*result, error) {
	done := f.settled[f.key]
	if done == nil {
		done = &settled{}
		f.settled[f.key] = done
	}
	playedBefore := f.played
	f.played += done.played
	f.advanceClock(done.clock)
	if done.whole == nil {
		whole, err := playRest(done)
		if err != nil {
			return nil, err
		}
		done.whole = whole
		done.clock = *f.clock
		done.played = f.played - playedBefore
	}
	return new(*done.whole), nil
}

func asFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Message: err.Error()}
}

func (f *frame) runFile(file *file, given Value) ([]Value, error) {
	inner := f.within("")
	inner.scope = newScope(nil)
	inner.declared = file.args
	inner.args = object()
	inner.setting = &setting{env: file.env, cwd: file.cwd}
	if f.setting != nil {
		inner.setting.outer = &setting{outer: f.setting, env: object(), caller: f}
	}
	for _, arg := range file.args.Members {
		inner.args = with(inner.args, arg.Key, arg.Value.Get("default"))
	}
	for _, arg := range cmp.Or(given, object()).Members {
		inner.args = with(inner.args, arg.Key, arg.Value)
	}
	err := inner.runSteps(file.steps)
	return inner.last.output(), err
}

func (f *frame) runSteps(steps []*step) error {
	for i, s := range steps {
		goesOn, err := f.runStep(s)
		if isPending(err) && s.onError != skipRest {
			f.expectRuns(runsOfSteps(steps[i+1:]))
		}
		if !goesOn {
			return err
		}
	}
	return nil
}

// runStep plays one step with its condition, retries and approval, and puts its result in scope.
func (f *frame) runStep(s *step) (goesOn bool, err error) {
	if s.when != nil && !truthy(s.when(f.look)) {
		f.results[s.id] = &result{skipped: true}
		return true, nil
	}
	inner := f.within("/" + s.id)
	if f.key == "" {
		inner.key = s.id
	}
	inner.setting = &setting{outer: f.setting, env: s.env, cwd: s.cwd}
	out, err := inner.retrying(s)
	if err == nil {
		f.results[s.id] = out
		f.last = out
		if s.approval != nil {
			err = inner.approve(s, out)
			out.approved = true
		}
	}
	if err == nil || isPending(err) {
		return err == nil, err
	}
	failure := asFailure(err)
	if s.onError == stop || failure.Denied || f.played > maxStepsPlayed {
		failure.Message = "step " + s.id + ": " + failure.Message
		return false, failure
	}
	f.results[s.id] = &result{errorMessage: failure.Message}
	return s.onError == goOn, nil
}

func (f *frame) retrying(s *step) (*result, error) {
	try := f
	for attempt := 1; ; attempt++ {
		f.played++
		if f.played > maxStepsPlayed {
			return nil, fmt.Errorf("the workflow has run more than %d steps", maxStepsPlayed)
		}
		out, err := try.limited(s.timeout, func(f *frame) (*result, error) { return f.perform(s) })
		if err == nil || isPending(err) || attempt == s.retry.attempts || asFailure(err).Denied {
			return out, err
		}
		try = f.within("@" + strconv.Itoa(attempt+1))
		if err := try.within("/delay").sleep(s.retry.wait(attempt, try.key)); err != nil {
			return nil, err
		}
	}
}

func (r retry) wait(failures int, key string) time.Duration {
	wait := float64(r.delay)
	if r.exponential {
		wait = min(wait*math.Exp2(float64(failures-1)), float64(r.maxDelay))
	}
	if r.jitter { // by the key, so that it is the same each time
		wait *= 0.9 + float64(crc32.ChecksumIEEE([]byte(key))%201)/1000
	}
	return time.Duration(wait)
}

// limited races a body against a timer. Whichever outcome came first decides, on every later play too.
func (f *frame) limited(limit time.Duration, body func(*frame) (*result, error)) (*result, error) {
	if limit <= 0 {
		return body(f)
	}
	pendingBefore := len(f.pending)
	inner := f.within("")
	inner.clock = new(*f.clock)
	out, err := body(inner)

	timer := f.within("/timeout")
	rung := f.outcomes[timer.key]
	if !isPending(err) && (rung == nil || *inner.clock < rung.Order) {
		*f.clock = *inner.clock
		return out, err
	}
	f.expectNoRunsSince(pendingBefore)
	if rung != nil {
		f.pending = f.pending[:pendingBefore]
	}
	if err := timer.sleep(limit); err != nil {
		return nil, err
	}
	return nil, &Failure{Message: "timed out after " + limit.String(), Cause: timer.key}
}

func (f *frame) perform(s *step) (*result, error) {
	stdin, err := f.evaluate(s.stdin)
	switch {
	case err != nil:
		return nil, err
	case s.run != "":
		outcome, err := f.shell(s.run, stdin)
		if err != nil {
			return nil, err
		}
		return outcome.result(), nil
	case s.pipeline != nil:
		return f.resuming(func(*settled) (*result, error) { return f.runPipeline(s.pipeline, stdin) })
	case s.agent != nil:
		return f.runAgent(s.agent, stdin)
	case s.input != nil:
		return f.input(s.input, cmp.Or(stdin, f.last.value()))
	case s.call != nil:
		return f.runCall(s.call)
	case s.parallel != nil:
		branches := func(f *frame) (*result, error) { return f.runParallel(s.parallel) }
		return f.within("/").limited(s.parallel.timeout, branches)
	case s.forEach != nil:
		return f.resuming(func(done *settled) (*result, error) { return f.runForEach(s.forEach, done) })
	case s.repeat != nil:
		return f.runRepeat(s.repeat)
	default:
		return resultOf(stdin), nil
	}
}

func (f *frame) runAgent(agent *agentStep, stdin Value) (*result, error) {
	id, err := f.fill(agent.id)
	if err != nil {
		return nil, err
	}
	prompt, err := f.fill(agent.prompt)
	if err != nil {
		return nil, err
	}
	model, err := f.fill(agent.model)
	if err != nil {
		return nil, err
	}
	request := &broodv1.SpawnRequest{AgentId: id, Task: prompt, Model: model, Thinking: agent.thinking}
	return f.ask(request, stdin, agent.schema)
}

func (f *frame) runCall(call *callStep) (*result, error) {
	args := object()
	for _, arg := range call.args.Members {
		value := arg.Value
		if value.Kind == json5.String {
			filled, err := f.fill(value.Text)
			if err != nil {
				return nil, err
			}
			value = str(filled)
		}
		args = with(args, arg.Key, value)
	}
	output, err := f.runFile(call.file, args)
	if len(output) == 0 {
		return &result{stdout: str(""), json: list(nil)}, err
	}
	return &result{stdout: str(text(single(output))), json: single(output)}, err
}
