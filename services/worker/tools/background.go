package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/worker/shell"
)

// These bound the background processes on one worker. One that has exited counts until its place is needed.
const (
	processesPerTree   = 16
	processesPerUser   = 64
	processesPerWorker = 256
	processLogBytes    = 256 << 10
)

// treeCheckInterval is how often a worker asks whether the trees of its background processes have ended.
const treeCheckInterval = 500 * time.Millisecond

// A processScope says which runs may see a process. A sandboxed session sees only its own.
type processScope struct {
	treeID, userID, agentID string
	folder                  folder.ID
	sandboxedSession        string
}

func (e *Env) processScope() processScope {
	scope := processScope{
		treeID: e.Record.GetRun().GetRootRunId(), userID: e.Rights().GetUserId(), agentID: e.Agent.ID,
		folder: e.Folder(),
	}
	if e.Sandboxed {
		scope.sandboxedSession = e.Session.GetKey()
	}
	return scope
}

type backgroundProcess struct {
	*shell.Process
	id, line string
	runID    string // of the run that started it
	scope    processScope
	log      *shell.Log
	files    FileWatch
	readUpTo sync.Map // from a session's key to an offset in the log
}

// A processTable holds a worker's background processes, oldest first.
type processTable struct {
	mu   sync.Mutex
	list []*backgroundProcess
}

func (t *processTable) matching(matches func(*backgroundProcess) bool) []*backgroundProcess {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.list = slices.DeleteFunc(t.list, (*backgroundProcess).IsGone)
	return slices.DeleteFunc(slices.Clone(t.list), func(p *backgroundProcess) bool { return !matches(p) })
}

func everyProcess(*backgroundProcess) bool { return true }

func (t *processTable) drop(matches func(*backgroundProcess) bool) {
	var drops sync.WaitGroup
	for _, p := range t.matching(matches) {
		drops.Go(p.Drop)
	}
	drops.Wait()
}

// makeRoom fails if a limit leaves no place for another process, even after the tree's oldest that has exited is gone.
// Starts that overlap may pass a limit by their number.
func (t *processTable) makeRoom(scope processScope) error {
	inTree := func(p *backgroundProcess) bool { return p.scope.treeID == scope.treeID }
	ofUser := func(p *backgroundProcess) bool { return p.scope.userID == scope.userID }
	for _, limit := range []struct {
		holder string
		most   int
		counts func(*backgroundProcess) bool
	}{
		{"a tree of runs", processesPerTree, inTree},
		{"a user", processesPerUser, ofUser},
		{"a worker", processesPerWorker, everyProcess},
	} {
		if len(t.matching(limit.counts)) < limit.most {
			continue
		}
		exited := t.matching(func(p *backgroundProcess) bool { return inTree(p) && !p.IsRunning() })
		if len(exited) == 0 {
			return fmt.Errorf("not run: %s may have %d background processes; kill one first", limit.holder, limit.most)
		}
		exited[0].Drop()
	}
	return nil
}

// startProcess starts a command that lasts until its tree ends. The line is the one that the model wrote.
func (e *Env) startProcess(
	ctx context.Context, sh *shell.Shell, command shell.Command, line string,
) (*backgroundProcess, error) {
	p := &backgroundProcess{line: line, scope: e.processScope(), log: &shell.Log{Limit: processLogBytes}}
	e.dropProcessesOfEndedTrees(ctx) // one of which may hold the port that this one wants
	if err := e.processes.makeRoom(p.scope); err != nil {
		return nil, err
	}
	output := e.newCommandOutput(p.log)
	p.id = output.id
	p.files = WatchFiles()
	p.runID = e.Record.GetRun().GetId()
	command.Stdout = output
	command.Stderr = output
	var err error
	p.Process, err = sh.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	e.processes.mu.Lock()
	defer e.processes.mu.Unlock()
	e.processes.list = append(e.processes.list, p)
	e.followTrees.Do(func() { go e.endProcessesWithTheirTrees() })
	return p, nil
}

// FollowProcesses returns the ids of the running processes that the run has started. If some
// of those that it returned before are not on this worker, the note says that they are lost.
func (e *Env) FollowProcesses(before []string) (running []string, note string) {
	lost := slices.Clone(before)
	isOwn := func(p *backgroundProcess) bool { return p.runID == e.Record.GetRun().GetId() }
	for _, p := range e.processes.matching(isOwn) {
		lost = slices.DeleteFunc(lost, func(id string) bool { return id == p.id })
		if p.IsRunning() {
			running = append(running, p.id)
		}
	}
	if len(lost) > 0 {
		const format = "\n[These background processes were lost, as happens when the work moves " +
			"to another worker: %s. Start again those that you need.]"
		note = fmt.Sprintf(format, strings.Join(lost, ", "))
	}
	return running, note
}

func (b *Box) endProcessesWithTheirTrees() {
	for {
		select {
		case <-b.open.Done():
			return
		case <-time.After(treeCheckInterval):
			b.dropProcessesOfEndedTrees(b.open)
		}
	}
}

// dropProcessesOfEndedTrees leaves a tree alone while the store is away.
func (b *Box) dropProcessesOfEndedTrees(ctx context.Context) {
	hasEnded := map[string]bool{}
	for _, p := range b.processes.matching(everyProcess) {
		if _, known := hasEnded[p.scope.treeID]; !known {
			root, err := b.DB.Run(ctx, p.scope.treeID)
			isGone := refusal.Reason(err) == refusal.NotFound
			hasEnded[p.scope.treeID] = isGone || err == nil && record.Ended(root.GetRun())
		}
	}
	b.processes.drop(func(p *backgroundProcess) bool { return hasEnded[p.scope.treeID] })
}
