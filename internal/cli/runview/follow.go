package runview

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

const (
	frameEvery       = 100 * time.Millisecond
	shownOutputLines = 6
)

// Watch passes a tree's events to handle until its top run ends, or pauses is true
// of that, and returns it as it then is. The request must have the run's full id.
func Watch(
	ctx context.Context, api *client.Client, request *broodv1.WatchRequest,
	handle func(*broodv1.WatchResponse), pauses func(top *broodv1.Run) bool,
) (*broodv1.Run, error) {
	var top *broodv1.Run
	for event, err := range api.Events(ctx, request) {
		if err != nil {
			return nil, err
		}
		handle(event)
		for _, run := range event.GetRuns() {
			if run.GetId() == request.GetId() {
				top = run
			}
		}
		if pauses(top) {
			break
		}
	}
	return top, nil
}

// Never is the pauses of a Watch that goes on to the end.
func Never(*broodv1.Run) bool { return false }

// Follow shows a tree on w for as long as Watch goes on: live on a terminal, and otherwise
// as a line for each change and for each line that a command prints.
func Follow(
	ctx context.Context, api *client.Client, top *broodv1.Run, w io.Writer, pauses func(*broodv1.Run) bool,
) (*broodv1.Run, error) {
	request := &broodv1.WatchRequest{Id: top.GetId()}
	if !terminal.IsTerminal(w) {
		changes := ChangeLog{}
		changes.Print(w, top)
		output := outputLines{}
		return Watch(ctx, api, request, func(event *broodv1.WatchResponse) {
			changes.Print(w, event.GetRuns()...)
			for _, line := range output.add(event.GetOutput()) {
				fmt.Fprintln(w, line)
			}
		}, pauses)
	}
	live := &liveTree{tree: NewTree(top), screen: terminal.Screen{Out: w}, output: outputLines{}}
	stop := live.start()
	defer stop()
	return Watch(ctx, api.WithOutageHandler(live.showOutage), request, live.update, pauses)
}

// OutageNotice is what a person is told while a call waits for the server. It is "" once that is over.
func OutageNotice(cause error) string {
	if cause == nil {
		return ""
	}
	return "Waiting for the server: " + clierr.Describe(cause)
}

// A liveTree redraws a tree on a terminal while events change it.
type liveTree struct {
	screen terminal.Screen

	mu         sync.Mutex
	tree       *Tree
	output     outputLines
	lastOutput []string // is shown below the tree
}

func (l *liveTree) update(event *broodv1.WatchResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tree.Update(event.GetRuns())
	l.lastOutput = append(l.lastOutput, l.output.add(event.GetOutput())...)
	l.lastOutput = l.lastOutput[max(len(l.lastOutput)-shownOutputLines, 0):]
}

func (l *liveTree) clearOutput() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastOutput = nil
}

func (l *liveTree) showOutage(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tree.notice = OutageNotice(cause)
}

// start draws frames until stop is called, which draws the last.
func (l *liveTree) start() (stop func()) {
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		frames := time.Tick(frameEvery)
		for {
			select {
			case <-frames:
				l.draw()
			case <-done:
				l.clearOutput()
				l.draw()
				return
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

func (l *liveTree) draw() {
	width, height := terminal.Size(l.screen.Out)
	l.mu.Lock()
	// One row is the cursor's, and a terminal of one row still gets a line.
	output := l.lastOutput[max(len(l.lastOutput)-height/4, 0):]
	lines := l.tree.Lines(time.Now(), width, max(height-1-len(output), 1))
	for _, line := range output {
		lines = append(lines, terminal.Faint.Paint(terminal.Cut(terminal.OneLine(line), width)))
	}
	l.mu.Unlock()
	l.screen.Draw(lines, width)
}
