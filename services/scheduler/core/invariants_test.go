package core

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/trait"
)

// check returns every way in which the stored state breaks a promise, or differs from the core's.
func (w *world) check() error {
	return errors.Join(
		w.checkLimits(), w.checkFolders(), w.checkPendingCalls(),
		w.checkTranscripts(), w.checkSideTables(), w.checkReload(),
	)
}

func (w *world) checkLimits() (err error) {
	complain := func(format string, args ...any) { err = errors.Join(err, fmt.Errorf(format, args...)) }
	running := map[broodv1.Lane]int{}
	inSession := map[record.SessionName]int{}
	children := map[record.SessionName]int{}
	size := map[string]int32{}
	calls := map[string]int32{}
	for id, rec := range w.runs {
		run, limits := rec.GetRun(), w.limits.Agents[rec.GetRun().GetAgentId()]
		if trait.Counted(rec.GetSpec()) {
			size[run.GetRootRunId()]++
		}
		if size[run.GetRootRunId()] > cmp.Or(w.runs[run.GetRootRunId()].GetRun().GetBudget().GetMaxRuns(),
			math.MaxInt32) {
			complain("tree %s has too many runs", run.GetRootRunId())
		}
		if limit := run.GetBudget().GetMaxCostUsd(); limit > 0 && run.GetTreeUsage().GetCostUsd() > limit+1e-9 {
			complain("run %s overspent", id)
		}
		if record.Ended(run) {
			continue
		}
		if state := rec.GetModelCall(); state.GetPermit() != nil {
			provider := providerOf(state.GetModel())
			calls[provider]++
			if limit := w.limits.Providers[provider].GetConcurrent(); limit > 0 && calls[provider] > limit {
				complain("run %s is one call too many at %s", id, provider)
			}
		}
		if run.GetState() != record.Running && (rec.GetReservation() != nil || rec.GetModelCall().GetPermit() != nil) {
			complain("run %s waits, and holds a reservation or a permit", id)
		}
		if run.GetState() == record.Running && !rec.GetSlotless() {
			running[run.GetLane()]++
			if running[run.GetLane()] > w.limits.Lanes[run.GetLane()] || !rec.GetIsWriter() {
				complain("run %s runs outside its lane or session", id)
			}
		}
		if rec.GetIsWriter() {
			inSession[record.SessionOf(rec)]++
			if inSession[record.SessionOf(rec)] > 1 {
				complain("two runs are in session %s", run.GetSessionKey())
			}
		}
		if parent := w.runs[run.GetParentRunId()]; parent != nil {
			isLimited := rec.GetSpec().GetSenderSessionKey() == "" && !trait.PacesChildren(parent.GetSpec())
			if isLimited && run.GetRetryOf() == "" { // retries were admitted once
				children[record.SessionOf(parent)]++
			}
			if record.Ended(parent.GetRun()) || children[record.SessionOf(parent)] > limits.MaxChildren ||
				int(run.GetDepth()) > limits.MaxDepth {
				complain("run %s outlives its parent, or is one too many or too deep", id)
			}
		}
	}
	return err
}

// checkPendingCalls is for trees that have fewer than a root can list.
func (w *world) checkPendingCalls() error {
	open, listed := map[string]string{}, map[string]string{}
	for id, rec := range w.runs {
		for _, call := range rec.GetRun().GetPendingCalls() {
			listed[call.GetId()] = id
		}
		for _, wait := range rec.GetWaits() {
			if isOpenCall(wait) {
				open[wait.GetId()] = rec.GetRun().GetRootRunId()
			}
		}
	}
	if !maps.Equal(open, listed) {
		return fmt.Errorf("the roots list %v, and the pending calls are %v", listed, open)
	}
	return nil
}

func (w *world) checkFolders() error {
	holders := map[string]string{}
	for _, rec := range w.runs {
		name := rec.GetFolder()
		if name == "" || rec.GetRun().GetState() != record.Running {
			continue
		}
		holders[name] = cmp.Or(holders[name], rec.GetHolder())
		if holders[name] != rec.GetHolder() {
			return fmt.Errorf("two workers have the folder %s", name)
		}
	}
	return nil
}

// checkTranscripts holds each history to be valid, and each child's result to be with its parent exactly once.
func (w *world) checkTranscripts() (err error) {
	complain := func(format string, args ...any) { err = errors.Join(err, fmt.Errorf(format, args...)) }
	results := map[string]int{}
	count := func(m *broodv1.Message) {
		for _, part := range m.GetParts() {
			results[part.GetChildResult().GetRun().GetId()]++
			var reply outcome.Outcome
			if text := part.GetToolResult().GetText(); strings.Contains(text, `"sessionKey"`) &&
				json.Unmarshal([]byte(text), &reply) == nil && reply.Note == "" {
				results[reply.RunID]++
			}
		}
	}
	for key, session := range w.sessions {
		open := map[string]bool{}
		transcript := w.transcripts[session.GetId()]
		for i, m := range transcript {
			if int(m.GetSeq()-transcript[0].GetSeq()) != i || m.GetRole() != record.Tool && len(open) > 0 {
				complain("message %d of %s is out of place", m.GetSeq(), key)
			}
			for _, part := range m.GetParts() {
				if call := part.GetToolCall(); call != nil {
					open[call.GetId()] = true
				} else if result := part.GetToolResult(); result != nil && !open[result.GetCallId()] {
					complain("result %s of %s has no open call", result.GetCallId(), key)
				}
				delete(open, part.GetToolResult().GetCallId())
			}
			if record.SessionOf(w.runs[m.GetRunId()]) == key { // else a fork copied it
				count(m)
			}
		}
	}
	for _, item := range w.inbox {
		count(new(*item).unpack())
	}
	for id, rec := range w.runs {
		if _, retried := w.receipts[record.RetryKey(id)]; retried {
			continue // its retry has taken over what it had not read
		}
		for _, m := range rec.GetUnread() {
			count(m)
		}
	}
	for id, rec := range w.runs {
		parent, want := w.runs[rec.GetRun().GetParentRunId()], 0
		if record.Ended(rec.GetRun()) {
			want = 1
		}
		if _, retried := w.receipts[record.RetryKey(id)]; retried && results[id] == 0 {
			continue // its retry's result has taken the place of its own
		}
		if parent != nil && w.sessions[record.SessionOf(parent)] != nil && results[id] != want {
			complain("the parent of %s has its result %d times", id, results[id])
		}
	}
	return err
}

// checkSideTables holds the rows of waits and of model calls to agree with their runs.
func (w *world) checkSideTables() (err error) {
	open := 0
	for id, rec := range w.runs {
		cost := 0.0
		for _, usd := range w.callCosts[id] {
			cost += usd
		}
		if math.Abs(cost-rec.GetRun().GetUsage().GetCostUsd()) > 1e-9 {
			err = errors.Join(err, fmt.Errorf("the model calls of %s do not add up to its cost", id))
		}
		for _, wait := range rec.GetWaits() {
			open += btoi(isOpen(wait))
			if !proto.Equal(wait, w.waits[wait.GetId()]) {
				err = errors.Join(err, fmt.Errorf("wait %s differs from its row", wait.GetId()))
			}
		}
	}
	for _, wait := range w.waits {
		open -= btoi(isOpen(wait))
	}
	if open != 0 {
		err = errors.Join(err, errors.New("a wait is open that no run has"))
	}
	return err
}

func (w *world) checkReload() error {
	for _, id := range slices.Sorted(maps.Keys(w.core.dormant.byRun)) {
		w.core.liveRun(id)
	}
	w.core.dormant.maxAwake = 0 // so that every command which can meets a dormant tree
	defer w.core.packIdleTrees()
	for id, r := range w.core.runs {
		if !proto.Equal(r.rec, w.runs[id]) {
			return fmt.Errorf("run %s in memory:\n%v\nstored:\n%v", id, r.rec, w.runs[id])
		}
	}
	for id, d := range w.core.outbox.pending {
		if !proto.Equal(d.rec, w.deliveries[id]) {
			return fmt.Errorf("delivery %s in memory:\n%v\nstored:\n%v", id, d.rec, w.deliveries[id])
		}
	}
	for id, g := range w.core.gates {
		if g.rec.GetUpdatedAt() != nil && !proto.Equal(g.rec, w.gates[id]) {
			return fmt.Errorf("gate %s in memory:\n%v\nstored:\n%v", id, g.rec, w.gates[id])
		}
	}
	if held, loaded := describe(w.core), describe(w.load()); held != loaded {
		return fmt.Errorf("in memory:\n%s\nloaded:\n%s", held, loaded)
	}
	return nil
}

// describe writes out what a core derives from its records.
func describe(c *Core) string {
	var b strings.Builder
	ids := func(runs []*run) (ids []string) {
		for _, r := range runs {
			ids = append(ids, r.view.GetId())
		}
		return ids
	}
	for _, id := range slices.Sorted(maps.Keys(c.runs)) {
		r := c.runs[id]
		fmt.Fprintln(&b, id, slices.Sorted(slices.Values(ids(r.children))), r.lease != nil, r.permit != nil,
			r.inQueue != nil || r.blockedOn != nil || r.awaitedPrefix != nil,
			r.account.holders, math.Round(r.account.usd*1e6), r.sharesBelow.tokens, r.timer.isSet())
		for _, item := range r.inbox {
			fmt.Fprint(&b, item.Ticket, " ")
		}
	}
	fmt.Fprintln(&b, c.loads)
	byName := func(a, b record.SessionName) int {
		return cmp.Or(cmp.Compare(a.UserID, b.UserID), cmp.Compare(a.Key, b.Key))
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.sessions), byName) {
		s := c.sessions[key]
		fmt.Fprintln(&b, key, s.rec.GetStart(), s.rec.GetLength(), s.children, len(s.runs), ids(s.queue),
			s.writer != nil && s.writer.rec.GetIsWriter())
	}
	for _, to := range slices.Sorted(maps.Keys(c.outbox.sequences)) {
		for _, d := range c.outbox.sequences[to] {
			fmt.Fprintln(&b, to, d.view.GetId(), d.lease != nil)
		}
	}
	fmt.Fprintln(&b, c.inboxBytes)
	return b.String()
}
