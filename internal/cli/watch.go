package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const frameEvery = 100 * time.Millisecond

// watch passes on what happens at and below a run until it ends, and returns it
// as it ended. After an outage some changes may come twice.
func (c *client) watch(ctx context.Context, run *broodv1.Run, messages bool, handle func(*broodv1.WatchResponse)) (*broodv1.Run, error) {
	request := &broodv1.WatchRequest{Id: run.GetId(), Messages: messages}
	err := c.persist(ctx, func(answered func()) error {
		stream, err := c.Watch(ctx, request)
		if err == nil {
			c.notice("")
		}
		for err == nil {
			var event *broodv1.WatchResponse
			if event, err = stream.Recv(); err != nil {
				break
			}
			answered()
			handle(event)
			for _, changed := range event.GetRuns() {
				if changed.GetId() == run.GetId() {
					run = changed
				}
			}
			if event.GetCursor() != "" {
				request.Cursor = event.GetCursor()
			}
		}
		refused := status.Convert(err)
		switch ended := errors.Is(err, io.EOF); {
		case ended && record.Ended(run):
			return nil
		// These are the ways in which a server that shuts down, or a proxy, cuts a stream.
		case ended, refused.Code() == codes.Canceled, refused.Code() == codes.Internal && len(refused.Details()) == 0:
			return status.Error(codes.Unavailable, "the connection was cut")
		}
		return err
	})
	return run, err
}

// follow shows a tree on w until its top run ends: live on a terminal, and otherwise as a line for each change.
func (c *client) follow(ctx context.Context, run *broodv1.Run, w io.Writer) (*broodv1.Run, error) {
	t := newTree(run)
	if !isTerminal(w) {
		log := changeLog{}
		log.print(w, run)
		return c.watch(ctx, run, false, func(event *broodv1.WatchResponse) { log.print(w, event.GetRuns()...) })
	}
	var (
		mu      sync.Mutex // guards t
		drawing sync.WaitGroup
		done    = make(chan struct{})
		s       = screen{w: w}
	)
	draw := func() {
		width, height := terminalSize(w)
		mu.Lock()
		// One row is the cursor's, and a terminal of one row still gets a line.
		lines := t.lines(time.Now(), width, max(height-1, 1))
		mu.Unlock()
		s.draw(lines, width)
	}
	drawing.Go(func() {
		for tick := time.Tick(frameEvery); ; {
			select {
			case <-tick:
				draw()
			case <-done:
				return
			}
		}
	})
	defer func(notice func(string)) { c.notice = notice }(c.notice)
	c.notice = func(text string) {
		mu.Lock()
		defer mu.Unlock()
		t.notice = text
	}
	run, err := c.watch(ctx, run, false, func(event *broodv1.WatchResponse) {
		mu.Lock()
		defer mu.Unlock()
		t.update(event.GetRuns())
	})
	close(done)
	drawing.Wait()
	draw()
	return run, err
}

// A screen redraws a block of lines in place. It changes no mode for longer than
// one write, so a killed command leaves the terminal as it was.
type screen struct {
	w           io.Writer
	rows, width int
}

func (s *screen) draw(lines []string, width int) {
	var b strings.Builder
	b.WriteString("\r\x1b[?7l")
	if width < s.width {
		// The terminal has wrapped the last frame, so its start cannot be found.
		b.WriteString("\x1b[H\x1b[J")
	} else if s.rows > 0 {
		fmt.Fprintf(&b, "\x1b[%dA", s.rows)
	}
	for _, line := range lines {
		b.WriteString("\x1b[K" + line + "\n")
	}
	b.WriteString("\x1b[J\x1b[?7h")
	_, _ = io.WriteString(s.w, b.String())
	s.rows, s.width = len(lines), width
}

// A changeLog holds the last line printed for each run.
type changeLog map[string]string

func (l changeLog) print(w io.Writer, runs ...*broodv1.Run) {
	// Within one batch of changes, ends come first and in their order.
	now := time.Now()
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *broodv1.Run) int { return endOf(a, now).Compare(endOf(b, now)) })
	for _, run := range runs {
		line := record.Word(run.GetState())
		if run.GetState() == record.Queued && run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_LANE && l[run.GetId()] != "" {
			continue
		}
		if detail := detailOf(run); detail != "" && run.GetState() != record.Running {
			line += ": " + detail
		}
		if record.Ended(run) {
			usage, scope := run.GetTreeUsage(), ""
			if usage.GetModelCalls() > run.GetUsage().GetModelCalls() {
				scope = " with those below it"
			}
			line += fmt.Sprintf(" (%s, %s tokens, %s%s)", formatDuration(elapsed(run, now)),
				formatTokens(record.Tokens(usage)), record.FormatCost(usage), scope)
		}
		if line != l[run.GetId()] {
			l[run.GetId()] = line
			fmt.Fprintf(w, "%s  %s  %s\n", record.ShortID(run.GetId()), nameOf(run), line)
		}
	}
}
