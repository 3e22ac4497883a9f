package tools

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/shell"
)

// Watchers get a command's output this often, and of more than this much only the end.
const (
	outputGap      = 100 * time.Millisecond
	outputPerEvent = 16 << 10
)

// A commandOutput takes what a command prints, hides the secrets in it, and gives it to the model and to watchers.
type commandOutput struct {
	secretKeeper
	id      string // of the command
	publish func(*broodv1.CommandOutput)
	unsent  shell.Log

	mu    sync.Mutex  // guards the rest
	timer *time.Timer // nil unless text is gathering
	sent  int64
}

func (e *Env) newCommandOutput(forModel io.Writer) *commandOutput {
	o := &commandOutput{id: fmt.Sprintf("%08x", rand.Uint32()), unsent: shell.Log{Limit: outputPerEvent}}
	o.secrets = e.secrets()
	o.emit = func(piece string) {
		_, _ = io.WriteString(forModel, e.HideSecrets(piece)) // neither of these fails
		_, _ = io.WriteString(&o.unsent, e.Mask(piece))
		o.sendSoon()
	}
	run := e.Record.GetRun()
	o.publish = func(event *broodv1.CommandOutput) {
		event.RunId = run.GetId()
		event.CommandId = o.id
		_ = e.Bus.Publish(context.Background(), bus.Output(run.GetRootRunId()), event) // it is best effort
	}
	return o
}

func (o *commandOutput) sendSoon() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer == nil {
		o.timer = time.AfterFunc(outputGap, func() { o.send(false) })
	}
}

func (o *commandOutput) send(ended bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer != nil {
		o.timer.Stop()
		o.timer = nil
	}
	text, start, end := o.unsent.Read(o.sent, outputPerEvent, true)
	o.sent = end
	if text != "" || ended && end > 0 {
		o.publish(&broodv1.CommandOutput{Offset: start, Size: end - start, Text: record.Clean(text), Ended: ended})
	}
}

// Close is called once the command has ended.
func (o *commandOutput) Close() error {
	o.flush()
	o.send(true)
	return nil
}
