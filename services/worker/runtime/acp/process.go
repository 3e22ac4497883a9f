package acp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/worker/confine"
)

const (
	maxLineBytes   = 10 << 20 // the SDK's own limit
	stderrTailSize = 2000
	// An agent gets this long to end its prompt, and as long again to exit.
	// Both fit in the time for which a dropped lease keeps its room.
	grace = time.Second
)

// A process is a running outside agent. It blocks until its updates and questions are taken.
type process struct {
	conn      *sdk.Connection
	updates   chan sdk.SessionUpdate
	questions chan *question

	stdin   io.Closer
	kill    context.CancelFunc
	closing chan struct{}
	exited  chan struct{}
	// These may be read once exited is closed.
	exit   error
	stderr tail
}

func start(cfg *config.Config, program *config.ACPProgram, dir string) (*process, error) {
	ctx, kill := context.WithCancel(context.Background())
	p := &process{
		updates: make(chan sdk.SessionUpdate), questions: make(chan *question),
		kill: kill, closing: make(chan struct{}), exited: make(chan struct{}),
	}
	cmd, err := confine.Program(ctx, cfg, program.Command, program.Args, dir, program.Env)
	if err != nil {
		return nil, err
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// Unlike StdoutPipe's, this pipe keeps what an agent wrote just before it exited.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.stdin = stdin
	cmd.Stdout = theirs
	cmd.Stderr = &p.stderr
	err = cmd.Start()
	if err != nil {
		stdout.Close()
		return nil, err
	}
	go func() {
		p.exit = cmd.Wait()
		close(p.exited)
	}()
	rest, toSDK := io.Pipe()
	p.conn = sdk.NewConnection(p.handle, stdin, rest)
	p.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log the agent's lines
	go func() {
		<-p.conn.Done()
		rest.Close()
	}()
	go func() {
		defer stdout.Close()
		toSDK.CloseWithError(p.read(stdout, toSDK))
	}()
	return p, nil
}

// read takes the updates out of the agent's output, and passes the rest on. The
// SDK would queue them, and hang up on a burst such as a long session's replay.
func (p *process) read(stdout io.Reader, rest io.Writer) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		var message struct {
			Method string
			Params json.RawMessage
		}
		err := json.Unmarshal(lines.Bytes(), &message)
		switch {
		case err != nil: // a banner, or a stray log line
		case message.Method == sdk.ClientMethodSessionUpdate:
			p.offerUpdate(message.Params)
		default:
			_, err = fmt.Fprintf(rest, "%s\n", lines.Bytes())
			if err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

// offerUpdate waits until an update is taken. One that cannot be read is dropped.
func (p *process) offerUpdate(params json.RawMessage) {
	var notice sdk.SessionNotification
	err := json.Unmarshal(params, &notice)
	if err != nil {
		return
	}
	select {
	case p.updates <- notice.Update:
	case <-p.closing:
	}
}

func (p *process) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	q := &question{answer: make(chan sdk.RequestPermissionOutcome, 1)}
	err := json.Unmarshal(params, &q.RequestPermissionRequest)
	if err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	return sdk.RequestPermissionResponse{Outcome: p.ask(ctx, q)}, nil
}

// ask hands a question over, and waits for its answer.
func (p *process) ask(ctx context.Context, q *question) sdk.RequestPermissionOutcome {
	offer := p.questions
	for {
		select {
		case offer <- q:
			offer = nil
		case outcome := <-q.answer:
			return outcome
		case <-p.closing:
			return sdk.NewRequestPermissionOutcomeCancelled()
		case <-ctx.Done():
			return sdk.NewRequestPermissionOutcomeCancelled()
		}
	}
}

// An answer is what came of a request.
type answer[T any] struct {
	value T
	err   error
}

// request does not wait, not even for an agent that has stopped reading. It ends with the process.
func request[T any](p *process, method string, params any) <-chan answer[T] {
	done := make(chan answer[T], 1)
	go func() {
		value, err := sdk.SendRequest[T](p.conn, context.Background(), method, params)
		done <- answer[T]{value, err}
	}()
	return done
}

// cancel asks the agent to end its prompt. The channel is closed once that is sent.
func (p *process) cancel(session string) <-chan struct{} {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		params := sdk.CancelNotification{SessionId: sdk.SessionId(session)}
		_ = p.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, params)
	}()
	return sent
}

// ignore drops all further updates, and cancels all questions.
func (p *process) ignore() {
	select {
	case <-p.closing:
	default:
		close(p.closing)
	}
}

// stop returns once the agent and all that it started are gone.
func (p *process) stop() {
	p.ignore()
	p.stdin.Close()
	killLater := time.AfterFunc(grace, p.kill)
	defer killLater.Stop()
	<-p.exited
	p.kill()
}

// explain stops an agent whose request has failed, and says why it did.
func (p *process) explain(method string, err error) error {
	p.stop()
	err = fmt.Errorf("%s failed: %s", method, wordsOf(err))
	if p.exit != nil {
		err = fmt.Errorf("%w; it ended with %w", err, p.exit)
	}
	if words := strings.TrimSpace(string(p.stderr)); words != "" {
		err = fmt.Errorf("%w; it last wrote: %s", err, words)
	}
	return err
}

// wordsOf spares a reader the JSON in which the SDK prints an agent's refusal.
func wordsOf(err error) string {
	if refused, ok := errors.AsType[*sdk.RequestError](err); ok {
		return strings.TrimSpace(refused.Message + " " + string(refused.Data))
	}
	return err.Error()
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-stderrTailSize):]
	return len(data), nil
}
