package workflow

import (
	"github.com/brood-agents/brood/internal/json5"
)

// This file counts the agent runs that lie ahead, so that a workflow which its budget cannot hold is stopped
// before it pays for the first of them. The count is the least that success takes. It leaves out whatever may
// never run: a step with a condition, all after a skip_rest, and what a timeout or another branch may cut short.

// manyRuns is where counts stop growing, far above any workflow that can be played.
const manyRuns = 1_000_000

// runsOfStep counts the runs of a step that has not begun. Those of the steps inside it have been counted.
func runsOfStep(s *step) int {
	runs := 0
	switch {
	case s.when != nil || s.timeout > 0:
	case s.agent != nil:
		runs = 1
	case s.pipeline != nil:
		for _, stage := range s.pipeline {
			if kinds()[stage.name].isAgent {
				runs++
			}
		}
	case s.call != nil && s.call.file != nil:
		runs = runsOfSteps(s.call.file.steps)
	case s.parallel != nil && !s.parallel.waitAny && s.parallel.timeout == 0:
		for _, branch := range s.parallel.branches {
			runs += branch.agentRuns
		}
	case s.forEach != nil && is(s.forEach.over, json5.Array): // any other list is known only later
		runs = len(s.forEach.over.Items) * runsOfSteps(s.forEach.steps)
	case s.repeat != nil && s.repeat.until == nil:
		runs = s.repeat.rounds * runsOfSteps(s.repeat.steps)
	case s.repeat != nil:
		runs = runsOfSteps(s.repeat.steps)
	}
	return min(runs, manyRuns)
}

func runsOfSteps(steps []*step) int {
	runs := 0
	for _, s := range steps {
		runs += s.agentRuns
		if s.onError == skipRest {
			break
		}
	}
	return min(runs, manyRuns)
}

// expectRuns notes runs that will follow the operation that was asked for last.
func (p *Player) expectRuns(runs int) { p.pending[len(p.pending)-1].RunsAfter += runs }

// expectNoRunsSince forgets what was to follow the pending operations from this index on, as they are in a race.
func (p *Player) expectNoRunsSince(index int) {
	for i := index; i < len(p.pending); i++ {
		p.pending[i].RunsAfter = 0
	}
}
