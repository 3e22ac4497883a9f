package shell

import (
	"context"
	"errors"
	"os/exec"
	"sync"

	"github.com/brood-agents/brood/services/worker/confine"
)

var errFolderLeft = errors.New("the command was killed, because its folder has left this worker")

// running lists the commands of this process by the path of the folder that they run in, as folder.Dir gives it.
var running = struct {
	sync.Mutex
	byFolder map[string]*folderCommands
}{byFolder: map[string]*folderCommands{}}

// folderCommands exists while a folder has a command or is paused.
type folderCommands struct {
	// These are guarded by running's mutex.
	commands map[*liveCommand]bool
	pauses   int

	// gate is held while a process starts, and while processes are stopped or resumed. It guards the rest.
	gate    sync.Mutex
	holds   int           // the pauses that have taken effect
	resumed chan struct{} // is closed when the last of those ends
	stopped []int
}

// A liveCommand is a command's place in the list, from before it starts until leave is called.
type liveCommand struct {
	dir          string
	folder       *folderCommands
	isBackground bool
	cancel       context.CancelCauseFunc
	left         chan struct{}
	supervisor   int // 0 unless it runs; guarded by the folder's gate
}

// changeFolder calls change under running's mutex, and keeps the folder's entry only if it is then in use.
func changeFolder(dir string, change func(*folderCommands)) *folderCommands {
	running.Lock()
	defer running.Unlock()
	f := running.byFolder[dir]
	if f == nil {
		f = &folderCommands{commands: map[*liveCommand]bool{}}
		running.byFolder[dir] = f
	}
	change(f)
	if len(f.commands) == 0 && f.pauses == 0 {
		delete(running.byFolder, dir)
	}
	return f
}

func commandsIn(dir string) (commands []*liveCommand) {
	changeFolder(dir, func(f *folderCommands) {
		for command := range f.commands {
			commands = append(commands, command)
		}
	})
	return commands
}

// join lists a command, and returns the context that it must run under.
func join(ctx context.Context, dir string, isBackground bool) (context.Context, *liveCommand) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &liveCommand{dir: dir, isBackground: isBackground, cancel: cancel, left: make(chan struct{})}
	changeFolder(dir, func(f *folderCommands) {
		c.folder = f
		f.commands[c] = true
	})
	return ctx, c
}

func (c *liveCommand) leave() {
	changeFolder(c.dir, func(f *folderCommands) { delete(f.commands, c) })
	c.cancel(nil)
	close(c.left)
}

// start starts the command's supervisor once its folder is not paused.
func (c *liveCommand) start(ctx context.Context, cmd *exec.Cmd) error {
	f := c.folder
	f.gate.Lock()
	for f.holds > 0 {
		resumed := f.resumed
		f.gate.Unlock()
		select {
		case <-resumed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		f.gate.Lock()
	}
	defer f.gate.Unlock()
	if err := cmd.Start(); err != nil {
		return err
	}
	c.supervisor = cmd.Process.Pid
	return nil
}

func (c *liveCommand) wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	c.folder.gate.Lock()
	defer c.folder.gate.Unlock()
	c.supervisor = 0
	return err
}

// Pause stops all processes of the commands that run in a folder, and keeps new commands from starting there, until
// resume is called. It returns the absolute paths of the files that foreground commands have open for writing,
// other than for appending: those may be half written. Pauses may overlap. Only on Linux are processes stopped.
func Pause(dir string) (writing []string, resume func()) {
	f := changeFolder(dir, func(f *folderCommands) { f.pauses++ })
	f.gate.Lock()
	defer f.gate.Unlock()
	if f.holds == 0 {
		f.resumed = make(chan struct{})
	}
	f.holds++
	var all, foreground []int
	for _, c := range commandsIn(dir) {
		if c.supervisor == 0 {
			continue
		}
		all = append(all, c.supervisor)
		if !c.isBackground {
			foreground = append(foreground, c.supervisor)
		}
	}
	if len(all) > 0 {
		f.stopped = append(f.stopped, confine.Pause(all)...)
	}
	return confine.FilesBeingWritten(foreground), sync.OnceFunc(func() {
		f.release()
		changeFolder(dir, func(f *folderCommands) { f.pauses-- })
	})
}

func (f *folderCommands) release() {
	f.gate.Lock()
	defer f.gate.Unlock()
	f.holds--
	if f.holds == 0 {
		confine.Resume(f.stopped)
		f.stopped = nil
		close(f.resumed)
	}
}

// HasProcesses reports whether a command runs in a folder, or a background process was started there whose tree
// has not ended. That process may have exited: its log is still here.
func HasProcesses(dir string) bool { return len(commandsIn(dir)) > 0 }

// KillAll ends the commands of a folder, paused or not, and returns once they are gone. Background processes are lost.
func KillAll(dir string) {
	commands := commandsIn(dir)
	for _, c := range commands {
		c.cancel(errFolderLeft)
	}
	for _, c := range commands {
		<-c.left
	}
}
