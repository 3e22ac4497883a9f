package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/record"
)

// A branch is a sequence of steps that runs beside others: a branch of a parallel, or an item of a for_each.
type branch struct {
	*frame
	err error
}

func (b branch) failed() bool { return b.err != nil && !isPending(b.err) }

// earliest returns the branch that ended first among those that have ended and fit, or nil.
func earliest(branches []branch, fits func(branch) bool) *branch {
	var first *branch
	for i, b := range branches {
		if !isPending(b.err) && fits(b) && (first == nil || *b.clock < *first.clock) {
			first = &branches[i]
		}
	}
	return first
}

// decidedBy reports whether a branch that has ended cuts the others short.
// With wait: any that is each one that was not skipped. Otherwise it is only one that a person denied.
func (p *parallelStep) decidedBy(b branch) bool {
	if p.waitAny {
		return b.failed() || b.last != nil
	}
	return b.failed() && asFailure(b.err).Denied
}

func (f *frame) runParallel(p *parallelStep) (*result, error) {
	pendingBefore := len(f.pending)
	var branches []branch
	for _, s := range p.branches {
		b := branch{frame: f.apart("")}
		b.key = strings.TrimSuffix(f.key, "/")
		_, b.err = b.runStep(s)
		branches = append(branches, b)
	}
	if decider := earliest(branches, p.decidedBy); decider != nil {
		f.pending = f.pending[:pendingBefore]
		branches = []branch{*decider}
	}
	if p.waitAny {
		f.expectNoRunsSince(pendingBefore)
	}
	if len(f.pending) > pendingBefore {
		return nil, errPending
	}
	for _, b := range branches {
		f.advanceClock(*b.clock)
	}
	if failed := earliest(branches, branch.failed); failed != nil {
		return nil, failed.err
	}
	return f.mergeBranches(p, branches), nil
}

// mergeBranches puts the results of the branches that count in scope, and returns them as one object.
func (f *frame) mergeBranches(p *parallelStep, ended []branch) *result {
	for _, b := range ended {
		maps.Copy(f.results, b.results)
	}
	var merged []field
	for _, s := range p.branches {
		if f.results[s.id] == nil { // it lost the race
			f.results[s.id] = &result{skipped: true}
		}
		merged = append(merged, named(s.id, f.results[s.id].json))
	}
	out := resultOf(object(merged...))
	if winner := ended[0].last; p.waitAny && winner != nil {
		out.stdout = cmp.Or(winner.stdout, str(""))
	}
	return out
}

// runForEach plays the items after those that are settled, until as many are unfinished as may run at once.
// An item is settled once it and all before it have ended well.
func (f *frame) runForEach(loop *forEachStep, done *settled) (*result, error) {
	over, err := f.evaluate(loop.over)
	if err != nil {
		return nil, err
	}
	if !is(over, json5.Array) {
		return nil, fmt.Errorf("for_each needs a list, and got %.40q", text(over))
	}
	pendingBefore := len(f.pending)
	var unfinished []branch
	next := len(done.rows)
	for ; next < len(over.Items) && len(unfinished) < loop.concurrency; next++ {
		playedBefore := f.played
		b := f.runItem(loop, next, over.Items[next])
		switch {
		case b.err != nil:
			unfinished = append(unfinished, b)
		case len(unfinished) == 0:
			done.rows = append(done.rows, b.row(loop, next, over.Items[next]))
			done.clock = max(done.clock, *b.clock)
			done.played += f.played - playedBefore
		}
	}
	if failed := earliest(unfinished, branch.failed); failed != nil {
		f.pending = f.pending[:pendingBefore]
		*f.clock = *failed.clock
		return nil, failed.err
	}
	if len(unfinished) > 0 {
		f.expectRuns((len(over.Items) - next) * runsOfSteps(loop.steps))
		return nil, errPending
	}
	f.advanceClock(done.clock)
	return resultOf(list(done.rows)), nil
}

// shownItemBytes is how much of an item an error quotes.
const shownItemBytes = 80

func (f *frame) runItem(loop *forEachStep, index int, item Value) branch {
	b := branch{frame: f.apart("[" + strconv.Itoa(index) + "]")}
	b.results[loop.itemVar] = &result{stdout: str(text(item)), json: item}
	b.results[loop.indexVar] = resultOf(num(index))
	if index > 0 && index%loop.batchSize == 0 {
		b.err = b.within("/#pause").sleep(loop.pause)
	}
	if isPending(b.err) {
		b.expectRuns(runsOfSteps(loop.steps))
	}
	if b.err == nil {
		b.err = b.runSteps(loop.steps)
	}
	if b.failed() {
		failure := asFailure(b.err)
		shown := record.Clip(Encode(item), shownItemBytes)
		failure.Message = fmt.Sprintf("item %d (%s): %s", index, shown, failure.Message)
		b.err = failure
	}
	return b
}

// row is an item's part of a for_each's output. Its "errors" name the steps that failed and were passed over.
func (b branch) row(loop *forEachStep, index int, item Value) Value {
	row := []field{named(loop.itemVar, item), named(loop.indexVar, num(index))}
	var failures []field
	for _, s := range loop.steps {
		result := b.results[s.id]
		row = append(row, named(s.id, result.value()))
		if result != nil && result.errorMessage != "" {
			failures = append(failures, named(s.id, str(result.errorMessage)))
		}
	}
	if len(failures) == 0 {
		return object(row...)
	}
	return with(object(row...), "errors", object(failures...))
}

func (f *frame) runRepeat(loop *repeatStep) (*result, error) {
	for _, s := range loop.steps {
		f.results[s.id] = &result{} // what the first round sees of a later step
	}
	if err := f.recallLessons(loop.lessons); err != nil {
		return nil, err
	}
	for round := 1; round <= loop.rounds; round++ {
		f.results[roundVar] = resultOf(num(round))
		err := f.within("#" + strconv.Itoa(round)).runSteps(loop.steps)
		if isPending(err) && loop.until == nil {
			f.expectRuns((loop.rounds - round) * runsOfSteps(loop.steps))
		}
		if err != nil {
			return nil, err
		}
		finished := round == loop.rounds
		if loop.until != nil {
			finished = truthy(loop.until(f.look))
		}
		if finished {
			return new(*cmp.Or(f.last, &result{})), nil
		}
		if err := f.keepLesson(loop.lessons, round); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("until is still false after %d rounds", loop.rounds)
}
