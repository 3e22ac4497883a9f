package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/brood-agents/brood/services/worker/confine"
	"github.com/brood-agents/brood/services/worker/shell"
)

const (
	keptOutputBytes = 2000
	// exitGrace is how long a program may go on after its input is closed.
	exitGrace = 5 * time.Second
)

// A program is a running server's standard input. Closing it ends the server.
type program struct {
	io.WriteCloser
	kill   context.CancelFunc
	exited chan struct{}
}

func (p *program) Close() error {
	err := p.WriteCloser.Close()
	defer time.AfterFunc(exitGrace, p.kill).Stop()
	<-p.exited
	return err
}

// startProgram stands in for the SDK's own transport, which hangs
// up on a line that is no message, and does not say why a program ended.
func (s *server) startProgram(life context.Context, kill context.CancelFunc) (sdk.Transport, error) {
	cmd, err := confine.Program(life, s.config, s.Command, s.Args, s.Dir, s.Env)
	if err != nil {
		return nil, err
	}
	stderr := &shell.Output{Limit: keptOutputBytes}
	cmd.Stderr = stderr
	stdin, stdout, err := startWithPipes(cmd)
	if err != nil {
		return nil, err
	}
	p := &program{WriteCloser: stdin, kill: kill, exited: make(chan struct{})}
	messages, toSDK := io.Pipe()
	go func() {
		defer close(p.exited)
		stray := &shell.Output{Limit: keptOutputBytes}
		toSDK.CloseWithError(sortLines(stdout, toSDK, stray))
		_ = cmd.Wait() // ProcessState says how it ended
		if !errors.Is(context.Cause(life), errClosed) && s.life.Err() == nil {
			wrote := cmp.Or(strings.TrimSpace(stderr.String()), strings.TrimSpace(stray.String()))
			s.programEnded(cmd.ProcessState.String(), s.redact(wrote))
		}
	}()
	return &sdk.IOTransport{Reader: messages, Writer: p}, nil
}

func startWithPipes(cmd *exec.Cmd) (stdin io.WriteCloser, stdout io.Reader, err error) {
	stdin, err = cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	stdout, err = cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return stdin, stdout, cmd.Start()
}

// sortLines copies the JSON-RPC messages in a program's output to messages, and its banners and log lines to stray.
func sortLines(stdout io.Reader, messages, stray io.Writer) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, sdk.DefaultMaxLineLength)
	for lines.Scan() {
		line, to := messageIn(lines.Bytes()), messages
		if line == nil {
			line, to = lines.Bytes(), stray
		}
		_, err := fmt.Fprintf(to, "%s\n", line)
		if err != nil {
			return err
		}
	}
	return lines.Err()
}

// messageIn returns the message or batch of messages in a line, or nil.
// A message may follow other text, such as a banner that lacked its newline.
func messageIn(line []byte) []byte {
	type message struct {
		Version string `json:"jsonrpc"`
	}
	line = bytes.TrimSpace(line)
	var batch []message
	if json.Unmarshal(line, &batch) == nil && len(batch) > 0 && batch[0].Version == "2.0" {
		return line
	}
	line = line[max(0, bytes.IndexByte(line, '{')):]
	var single message
	if json.Unmarshal(line, &single) == nil && single.Version == "2.0" {
		return line
	}
	return nil
}
