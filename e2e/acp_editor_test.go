package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// An editor drives `brood acp`, and allows all that it is asked.
type editor struct {
	acp.Client // what brood never calls
	c          *rig.Cluster
	conn       *acp.ClientSideConnection
	session    acp.SessionId

	mu    sync.Mutex
	text  string
	calls []string
}

func openEditor(c *rig.Cluster, flags ...string) *editor {
	cmd := c.Command(append([]string{"acp"}, flags...)...)
	in, err := cmd.StdinPipe()
	require.NoError(c.T, err)
	out, err := cmd.StdoutPipe()
	require.NoError(c.T, err)
	require.NoError(c.T, cmd.Start())
	c.T.Cleanup(func() {
		in.Close()
		_ = cmd.Wait() // the test's end may have killed it first
	})
	e := &editor{c: c}
	e.conn = acp.NewClientSideConnection(e, in, out)
	hello, err := e.conn.Initialize(c.Ctx, acp.InitializeRequest{ProtocolVersion: 1})
	require.NoError(c.T, err)
	require.True(c.T, hello.AgentCapabilities.LoadSession)
	made, err := e.conn.NewSession(c.Ctx, acp.NewSessionRequest{Cwd: c.Dir, McpServers: []acp.McpServer{}})
	require.NoError(c.T, err)
	e.session = made.SessionId
	return e
}

func (e *editor) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch u := n.Update; {
	case u.AgentMessageChunk != nil:
		e.text += u.AgentMessageChunk.Content.Text.Text
	case u.UserMessageChunk != nil:
		e.text += "<" + u.UserMessageChunk.Content.Text.Text + ">"
	case u.ToolCall != nil:
		e.calls = append(e.calls, u.ToolCall.Title)
	case u.ToolCallUpdate != nil:
		e.calls = append(e.calls, string(*u.ToolCallUpdate.Status.Ptr()))
	}
	return nil
}

func (e *editor) RequestPermission(
	_ context.Context, req acp.RequestPermissionRequest,
) (acp.RequestPermissionResponse, error) {
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(req.Options[0].OptionId)}, nil
}

func (e *editor) seen() (text string, calls []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.text, e.calls
}

// prompt gives the stop reason, or the error, once there is one.
func (e *editor) prompt(text string, more ...acp.ContentBlock) chan string {
	done := make(chan string, 1)
	go func() {
		resp, err := e.conn.Prompt(e.c.Ctx, acp.PromptRequest{
			SessionId: e.session, Prompt: append(more, acp.TextBlock(text)),
		})
		if err != nil {
			resp.StopReason = acp.StopReason(err.Error())
		}
		done <- string(resp.StopReason)
	}()
	return done
}

// editorsTree has a child run a command, which needs approval under askAlways.
func editorsTree(call *scripted.Call) scripted.Response {
	switch first := len(call.Messages) == 1; {
	case call.Task() == "run it" && first:
		return scripted.Use(scripted.Tool("exec", `{"command":"echo $((6*7))"}`))
	case call.Task() == "run it":
		return echo(call)
	case first:
		return scripted.Use(scripted.Spawn("run it"), scripted.Yield())
	default:
		return scripted.Say("It says " + strings.Fields(rig.Results(call)[0])[0])
	}
}

const askAlways = `tools: {exec: {ask: "always"}}`

func TestAnEditorSeesATreeAndAnswersItsApprovals(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: askAlways, Script: editorsTree})
	e := openEditor(c)
	file := acp.ResourceBlock(acp.EmbeddedResourceResource{
		TextResourceContents: &acp.TextResourceContents{Uri: "file:///a.go", Text: "package a"},
	})
	require.Equal(t, "end_turn", receive(c, e.prompt("go", file)))
	text, calls := e.seen()
	assert.Equal(t, "It says 42", text)
	assert.ElementsMatch(t, []string{
		"sessions_spawn", "sessions_yield", "Sub-agent: run it", "echo $((6*7))", "completed", "completed",
		"completed", "completed",
	}, calls)

	other := openEditor(c)
	listed, err := other.conn.ListSessions(c.Ctx, acp.ListSessionsRequest{})
	require.NoError(t, err)
	require.Len(t, listed.Sessions, 1)
	load := func(id acp.SessionId) error {
		_, err := other.conn.LoadSession(c.Ctx, acp.LoadSessionRequest{
			SessionId: id, Cwd: c.Dir, McpServers: []acp.McpServer{},
		})
		return err
	}
	require.NoError(t, load(other.session), "a session that has had no prompt")
	require.Error(t, load("agent:main:unknown"))
	require.NoError(t, load(listed.Sessions[0].SessionId))
	text, calls = other.seen()
	assert.Equal(t, "<<file uri=\"file:///a.go\">\npackage a\n</file>\n\ngo>It says 42", text)
	assert.Equal(t, []string{"sessions_spawn", "sessions_yield", "completed", "completed"}, calls)
}

func TestAnEditorCancelsAPromptAndHearsOfAFailure(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main"}, {id: "poor", budget: {maxTokens: 1}}]}`, Script: rig.Hang,
	})
	e := openEditor(c)
	done := e.prompt("wait")
	c.AwaitOpen(1)
	require.NoError(t, e.conn.Cancel(c.Ctx, acp.CancelNotification{SessionId: e.session}))
	assert.Equal(t, "cancelled", receive(c, done))
	runs, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{})
	require.NoError(t, err)
	assert.Equal(t, record.Cancelled, runs.GetRuns()[0].GetState())
	assert.Contains(t, receive(c, openEditor(c, "--agent", "poor").prompt("x")), "maxTokens")
}

func TestAnEditorsTextIsWholeAcrossARestart(t *testing.T) {
	t.Parallel()
	var whole string
	for i := range 150 {
		whole += fmt.Sprint("word", i, " ")
	}
	whole += "end"
	c := rig.Start(t, rig.Options{
		Processes: rig.OneOfEach(),
		Script:    inTurn(scripted.Response{Text: whole, Pace: 40 * time.Millisecond}, scripted.Say(whole)),
	})
	e := openEditor(c)
	done := e.prompt("speak")
	c.Eventually("text streams", func() bool {
		text, _ := e.seen()
		return text != ""
	})
	services := []node.Service{node.Worker, node.Router, node.Scheduler}
	for _, service := range services {
		c.Live(service)[0].Kill()
	}
	text, _ := e.seen()
	require.Less(t, len(text), len(whole))
	for _, service := range services {
		c.Serve(service)
	}
	require.Equal(t, "end_turn", receive(c, done))
	text, _ = e.seen()
	assert.Equal(t, whole, text)
}
