package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coder/acp-go-sdk"
)

// The test binary is also an outside agent. AS_OUTSIDE_AGENT is its temper:
// "able", "forgetful", "mute", or "locked" for one that must be authenticated.
func init() {
	if temper := os.Getenv("AS_OUTSIDE_AGENT"); temper != "" {
		a := &outsideAgent{temper: temper, cancelled: make(chan struct{}, 8)}
		a.notePID(os.Getpid())
		if temper == "mute" {
			time.Sleep(time.Hour)
		}
		fmt.Println("a banner that is not JSON")
		a.conn.Store(acp.NewAgentSideConnection(a, os.Stdout, os.Stdin))
		<-a.conn.Load().Done()
		syscall.Exit(0)
	}
}

// An outsideAgent does what the last block of a prompt says. It keeps its files in its working folder.
type outsideAgent struct {
	acp.Agent // what brood never calls
	conn      atomic.Pointer[acp.AgentSideConnection]
	temper    string
	model     string
	cancelled chan struct{}
}

func (*outsideAgent) append(name, line string) {
	if file, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}

func (a *outsideAgent) notePID(pid int) { a.append("pids", fmt.Sprint(pid)) }

func (a *outsideAgent) Initialize(_ context.Context, req acp.InitializeRequest) (acp.InitializeResponse, error) {
	if can := req.ClientCapabilities; can.Terminal || can.Fs.ReadTextFile || can.Fs.WriteTextFile {
		return acp.InitializeResponse{}, fmt.Errorf("offered %+v", can)
	}
	return acp.InitializeResponse{
		ProtocolVersion: 1, AgentCapabilities: acp.AgentCapabilities{LoadSession: a.temper == "able"},
		AuthMethods: []acp.AuthMethod{
			{Agent: &acp.AuthMethodAgent{Id: "browser", Name: "Sign in"}},
			{Agent: &acp.AuthMethodAgent{Id: "its-api-key", Name: "Use a key"}},
		},
	}, nil
}

func (a *outsideAgent) Authenticate(_ context.Context, req acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	if a.temper != "locked" || req.MethodId != "its-api-key" {
		return acp.AuthenticateResponse{}, errors.New("nobody has signed in")
	}
	a.temper = "forgetful"
	return acp.AuthenticateResponse{}, nil
}

func modelChoice() []acp.SessionConfigOption {
	option := acp.NewSessionConfigOptionSelect("small", acp.SessionConfigSelectOptions{
		Ungrouped: &acp.SessionConfigSelectOptionsUngrouped{
			{Name: "small", Value: "small"}, {Name: "big", Value: "big"},
		},
	})
	option.Select.Id = "model"
	option.Select.Name = "Model"
	return []acp.SessionConfigOption{option}
}

func (a *outsideAgent) NewSession(context.Context, acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	if a.temper == "locked" {
		return acp.NewSessionResponse{}, acp.NewAuthRequired(nil)
	}
	return acp.NewSessionResponse{SessionId: acp.SessionId(rand.Text()), ConfigOptions: modelChoice()}, nil
}

func (a *outsideAgent) LoadSession(ctx context.Context, req acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	for range 3000 {
		_ = a.conn.Load().SessionUpdate(ctx, acp.SessionNotification{
			SessionId: req.SessionId, Update: acp.UpdateAgentMessageText("replayed"),
		})
	}
	return acp.LoadSessionResponse{ConfigOptions: modelChoice()}, nil
}

func (a *outsideAgent) SetSessionConfigOption(
	_ context.Context, req acp.SetSessionConfigOptionRequest,
) (acp.SetSessionConfigOptionResponse, error) {
	a.model = string(req.ValueId.Value)
	return acp.SetSessionConfigOptionResponse{ConfigOptions: modelChoice()}, nil
}

func (a *outsideAgent) Cancel(context.Context, acp.CancelNotification) error {
	a.append("cancels", "cancel")
	a.cancelled <- struct{}{}
	return nil
}

func (a *outsideAgent) Prompt(ctx context.Context, req acp.PromptRequest) (acp.PromptResponse, error) {
	send := func(update acp.SessionUpdate) {
		_ = a.conn.Load().SessionUpdate(ctx, acp.SessionNotification{SessionId: req.SessionId, Update: update})
	}
	say := func(text string) { send(acp.UpdateAgentMessageText(text)) }
	cost := func(total float64) {
		send(acp.SessionUpdate{UsageUpdate: &acp.SessionUsageUpdate{Cost: &acp.Cost{Amount: total, Currency: "USD"}}})
	}
	order := req.Prompt[len(req.Prompt)-1].Text.Text
	memory := filepath.Base(string(req.SessionId))
	if strings.Contains(req.Prompt[0].Text.Text, "was interrupted") {
		order = "resume"
	}
	a.append(memory, order)
	switch order {
	case "work":
		say("Let me look.")
		send(acp.StartToolCall("a", "Read a", acp.WithStartKind(acp.ToolKindRead)))
		send(acp.StartToolCall("b", "Run b", acp.WithStartKind(acp.ToolKindExecute),
			acp.WithStartRawInput(map[string]string{"command": "b"})))
		send(acp.UpdateToolCall("b", acp.WithUpdateStatus(acp.ToolCallStatusFailed)))
		send(acp.UpdateToolCall("a", acp.WithUpdateStatus(acp.ToolCallStatusCompleted),
			acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock("text of a"))})))
		say("All ")
		cost(0.25)
		say("done.")
		cost(0.5)
	case "make":
		_ = os.WriteFile("made", []byte("x"), 0o600) // its test misses the file
	case "json":
		say("[1, 2]")
	case "env":
		say(strings.Join(os.Environ(), " "))
	case "model":
		say("model " + a.model)
	case "ask read", "ask edit":
		answer, _ := a.conn.Load().RequestPermission(ctx, acp.RequestPermissionRequest{
			SessionId: req.SessionId,
			ToolCall: acp.ToolCallUpdate{
				ToolCallId: "c", Title: acp.PatchSet("Touch it"), Kind: acp.PatchSet(acp.ToolKind(order[4:])),
			},
			Options: []acp.PermissionOption{
				{OptionId: "always", Kind: acp.PermissionOptionKindAllowAlways},
				{OptionId: "once", Kind: acp.PermissionOptionKindAllowOnce},
				{OptionId: "no", Kind: acp.PermissionOptionKindRejectOnce},
			},
		})
		if answer.Outcome.Selected == nil {
			return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
		}
		say(string(answer.Outcome.Selected.OptionId))
	case "crash":
		say("It is all done.")
		fmt.Fprintln(os.Stderr, "out of luck")
		syscall.Exit(3)
	case "hang", "spend":
		if helper := exec.Command("sleep", "600"); helper.Start() == nil {
			a.notePID(helper.Process.Pid)
		}
		send(acp.StartToolCall("h", "Hanging"))
		if order == "spend" {
			cost(2)
		}
		for ctx.Err() == nil && order == "hang" && a.model == "big" {
			say(".")
			time.Sleep(20 * time.Millisecond)
		}
		<-a.cancelled
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	default:
		heard, _ := os.ReadFile(memory)
		say("heard " + strings.Join(strings.Fields(string(heard)), ","))
	}
	return acp.PromptResponse{
		StopReason: acp.StopReasonEndTurn, Usage: &acp.Usage{InputTokens: 100, OutputTokens: 10, TotalTokens: 110},
	}, nil
}
