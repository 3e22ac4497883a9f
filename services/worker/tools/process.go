package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
)

const (
	defaultProcessWait = time.Minute
	// firstLook is how long exec stays with a background process, so that one which cannot start says so at once.
	firstLook       = 300 * time.Millisecond
	listedLineBytes = 100

	lostBecause = "A background process ends when the whole task that started it has been answered, " +
		"and is lost when the work moves to another worker."
)

var errKilled = errors.New("it was killed")

type processAction string

const (
	listProcesses processAction = "list"
	readLog       processAction = "log"
	awaitProcess  processAction = "wait"
	killProcess   processAction = "kill"
)

var _ = register(&Tool{
	Name:        string(policy.Process),
	Description: "List exec's background processes, or get one's new output: now, after waiting for it, or killing it.",
	params: params{
		{
			name: "action", kind: aString, required: true, about: "What to do",
			enum: []string{string(listProcesses), string(readLog), string(awaitProcess), string(killProcess)},
		},
		{name: "id", kind: aString, about: "From exec", aliases: []string{"sessionId", "processId", "pid"}},
		{name: "timeoutSeconds", kind: aNumber, about: "For wait; 60 by default", aliases: []string{"timeout"}},
		{name: "offset", kind: anInteger}, // a result names it when there is use for it
		remark,
	},
	Available:  func(env *Env) bool { return env.offers(builtins[policy.Exec]) },
	UsesFolder: true,
	Prepare:    typed(prepareProcess),
})

type processArgs struct {
	Action         string
	ID             string
	TimeoutSeconds float64
	Offset         *int64
}

func prepareProcess(_ context.Context, env *Env, args processArgs) (*Call, error) {
	call := &Call{}
	act := func(context.Context, *backgroundProcess) {}
	switch processAction(strings.ToLower(strings.TrimSpace(args.Action))) {
	case listProcesses:
		call.Run = func(context.Context) (string, error) { return env.listProcesses(), nil }
		return call, nil
	case readLog, "poll":
	case awaitProcess:
		call.Effects = true // so that what the process has written is saved
		call.Command = true
		patience := cmp.Or(env.commandTimeout(args.TimeoutSeconds), defaultProcessWait)
		act = func(ctx context.Context, p *backgroundProcess) { p.await(ctx, patience) }
	case killProcess:
		call.Effects = true
		act = func(_ context.Context, p *backgroundProcess) { p.Kill(errKilled) }
	default:
		return nil, fmt.Errorf("action is %q, and must be list, log, wait or kill", args.Action)
	}
	id := strings.TrimSpace(args.ID)
	if id == "" {
		return nil, errors.New("id is required")
	}
	call.Run = func(ctx context.Context) (string, error) {
		scope := env.processScope()
		found := env.processes.matching(func(p *backgroundProcess) bool { return p.scope == scope && p.id == id })
		if len(found) == 0 {
			const format = "the process %.40q and its log are lost, if exec gave that id. %s Start it again if need be"
			return "", fmt.Errorf(format, id, lostBecause)
		}
		call.watch = found[0].files // from its start, and not this call's
		act(ctx, found[0])
		return env.reportOn(found[0], args.Offset), ctx.Err()
	}
	return call, nil
}

func (p *backgroundProcess) await(ctx context.Context, patience time.Duration) {
	select {
	case <-p.Exited():
	case <-ctx.Done():
	case <-time.After(patience):
	}
}

func (p *backgroundProcess) status() string {
	if p.IsRunning() {
		return "is running"
	}
	code, err := p.Result()
	if err != nil {
		return "has ended: " + err.Error()
	}
	return fmt.Sprintf("has ended with exit code %d", code)
}

func (e *Env) listProcesses() string {
	scope := e.processScope()
	var lines []string
	for _, p := range e.processes.matching(func(p *backgroundProcess) bool { return p.scope == scope }) {
		lines = append(lines, fmt.Sprintf("%s %q %s", p.id, record.Clip(p.line, listedLineBytes), p.status()))
	}
	return cmp.Or(strings.Join(lines, "\n"), "There is none. "+lostBecause)
}

// reportOn gives a process's state, and its output from an offset on, or else the newest that the session has not seen.
func (e *Env) reportOn(p *backgroundProcess, offset *int64) string {
	report := fmt.Sprintf("[Process %s %s.]\n", p.id, p.status())
	most := e.ResultLimit() - noteRoom
	if offset != nil {
		text, start, end := p.log.Read(*offset, most, false)
		return fmt.Sprintf("%s[Its output from offset %d to %d:]\n%s", report, start, end, text)
	}
	stored, _ := p.readUpTo.Load(e.Session.GetKey())
	seen, _ := stored.(int64)
	text, start, end := p.log.Read(seen, most, true)
	p.readUpTo.Store(e.Session.GetKey(), end)
	if start > seen {
		const format = "[%d bytes left out; for what is kept of them, call log with offset %d.]\n"
		report += fmt.Sprintf(format, start-seen, seen)
	}
	return report + cmp.Or(text, "[No new output.]")
}
