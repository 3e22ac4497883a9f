package shell

import (
	"context"
	"io"
	"sync"
)

// A Process is a command that runs in the background.
type Process struct {
	kill   context.CancelCauseFunc
	drop   context.CancelCauseFunc
	exited chan struct{}
	gone   <-chan struct{}

	// These are set before exited is closed.
	exitCode int
	err      error
}

// Start is Run for a command that outlives its caller. It counts for HasProcesses, even after it has
// exited, until Drop or KillAll is called. Its Stdout is closed when it has ended, if that can be closed.
func (s *Shell) Start(ctx context.Context, c Command) (*Process, error) {
	listed, live := join(context.WithoutCancel(ctx), s.Folder, true)
	alive, kill := context.WithCancelCause(listed)
	p := &Process{kill: kill, drop: live.cancel, exited: make(chan struct{}), gone: live.left}
	started := make(chan struct{})
	go func() {
		defer live.leave()
		p.exitCode, p.err = s.run(alive, c, live, sync.OnceFunc(func() { close(started) }))
		if output, canClose := c.Stdout.(io.Closer); canClose {
			output.Close()
		}
		close(p.exited)
		<-listed.Done()
	}()
	select {
	case <-started:
		return p, nil
	case <-ctx.Done():
		p.Drop()
		return nil, context.Cause(ctx)
	case <-p.exited:
	}
	if isClosed(started) {
		return p, nil
	}
	p.Drop()
	return nil, p.err
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Exited is closed once the command and all that it started have ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// IsRunning reports whether Exited is still open.
func (p *Process) IsRunning() bool { return !isClosed(p.exited) }

// IsGone reports whether Drop or KillAll has taken the process.
func (p *Process) IsGone() bool { return isClosed(p.gone) }

// Result waits for the command's end, and returns what Run would.
func (p *Process) Result() (exitCode int, err error) {
	<-p.exited
	return p.exitCode, p.err
}

// Kill ends the command and waits for that. The cause becomes its error, unless it had ended.
func (p *Process) Kill(cause error) {
	p.kill(cause)
	<-p.exited
}

// Drop ends the command if it runs, and waits until it no longer counts for HasProcesses.
func (p *Process) Drop() {
	p.drop(context.Canceled)
	<-p.gone
}
