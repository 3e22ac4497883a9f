package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/window"
)

const (
	noteInterrupted = "[Your work on the request below was interrupted, and part of it may be done. Check before you repeat anything, and finish it.]"
	noteForgotten   = "[The outside agent could not load the earlier conversation, so it starts afresh.]"
)

// await makes one of the requests that come before a prompt. What the agent replays meanwhile is already in the transcript.
func await[T any](ctx context.Context, p *process, method string, params any) (value T, _ error) {
	for done := request[T](p, method, params); ; {
		select {
		case got := <-done:
			return got.value, got.err
		case <-p.updates:
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}

// open starts the agent, and gives it its session back or a new one.
func (m *move) open() (err error) {
	cfg, rec, want := m.env.Config, m.env.Record, m.env.Record.GetSpec().GetAcp()
	checkpoint, earlier := rec.GetCheckpoint(), m.turn.State().GetSession().GetRuntimeState().GetAcp()
	if earlier.GetAgent() != want.GetName() || cmp.Or(want.GetCwd(), earlier.GetCwd()) != earlier.GetCwd() ||
		want.GetOneshot() && checkpoint == nil && rec.GetRun().GetRetryOf() == "" {
		earlier = nil
	}
	dir := cmp.Or(want.GetCwd(), earlier.GetCwd(), m.env.Agent.Workspace)
	if dir == m.env.Agent.Workspace {
		_ = os.MkdirAll(dir, 0o700) // the next line says what is wrong
	}
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("cannot work in its folder: %w", err)
	}
	if m.agent, err = start(cfg, cfg.ACP.Programs[want.GetName()], dir); err != nil {
		return fmt.Errorf("cannot be started: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(m.ctx, cfg.ACP.StartTimeout, fmt.Errorf("no answer in %s (acp.startTimeoutSeconds)", cfg.ACP.StartTimeout))
	defer cancel()
	hello, err := await[sdk.InitializeResponse](ctx, m.agent, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err == nil && hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		err = fmt.Errorf("it speaks version %d of the protocol, and brood speaks %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	if err != nil {
		return m.agent.explain(sdk.AgentMethodInitialize, err)
	}
	m.seesImages = hello.AgentCapabilities.PromptCapabilities.Image

	var loaded sdk.LoadSessionResponse
	if err = errors.New("it does not offer that"); earlier != nil && hello.AgentCapabilities.LoadSession {
		loaded, err = await[sdk.LoadSessionResponse](ctx, m.agent, sdk.AgentMethodSessionLoad,
			sdk.LoadSessionRequest{SessionId: sdk.SessionId(earlier.GetId()), Cwd: dir, McpServers: []sdk.McpServer{}})
	}
	options := loaded.ConfigOptions
	switch {
	case err == nil:
		m.session = earlier
	case checkpoint.GetPrompted():
		return fmt.Errorf("lost its worker, and may have done part of the task; %w", m.agent.explain(sdk.AgentMethodSessionLoad, err))
	default:
		made, err := await[sdk.NewSessionResponse](ctx, m.agent, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
		if err != nil {
			return m.agent.explain(sdk.AgentMethodSessionNew, err)
		}
		m.session, options = &storev1.AcpSession{Agent: want.GetName(), Id: string(made.SessionId), Cwd: record.Clean(dir)}, made.ConfigOptions
		if earlier != nil {
			m.step.Message = record.NewMessage(record.Runtime, noteForgotten)
		}
	}
	m.sent, m.interrupted = m.firstUnanswered(), checkpoint.GetPrompted() || rec.GetRun().GetRetryOf() != ""
	return m.chooseModel(ctx, options)
}

func (m *move) chooseModel(ctx context.Context, options []sdk.SessionConfigOption) error {
	model := cmp.Or(m.env.Session.GetModel(), m.env.Record.GetSpec().GetAcp().GetModel())
	if model == "" {
		return nil
	}
	for _, option := range options {
		if s := option.Select; s != nil && (s.Id == "model" || s.Category != nil && *s.Category == sdk.SessionConfigOptionCategoryModel) {
			_, err := await[sdk.SetSessionConfigOptionResponse](ctx, m.agent, sdk.AgentMethodSessionSetConfigOption, sdk.SetSessionConfigOptionValueId{
				SessionId: sdk.SessionId(m.session.GetId()), ConfigId: s.Id, Value: sdk.SessionConfigValueId(model),
			})
			if err != nil {
				return m.agent.explain("choosing the model "+model, err)
			}
			return nil
		}
	}
	return fmt.Errorf("offers no choice of model, so it cannot use %s", model)
}

// firstUnanswered returns the seq from which the agent has to hear the messages. For a retry that is where the task was first given.
func (m *move) firstUnanswered() int32 {
	rec := m.env.Record
	if answered := rec.GetCheckpoint().GetAnswered(); answered > 0 {
		return answered
	}
	first, asker, retried := rec.GetFirstSeq(), "", false
	for _, message := range slices.Backward(m.transcript) {
		retried = retried || message.GetRunId() == rec.GetRun().GetRetryOf()
		if retried && asker == "" && message.GetRole() == record.User {
			asker = message.GetRunId()
		}
		if message.GetRunId() == asker {
			first = message.GetSeq()
		}
	}
	return first
}

// unsent returns the messages for the agent that it has not been given.
func (m *move) unsent() (messages []*broodv1.Message) {
	from, _ := slices.BinarySearchFunc(m.transcript, m.sent, func(message *broodv1.Message, seq int32) int { return cmp.Compare(message.GetSeq(), seq) })
	for _, message := range m.transcript[from:] {
		if message.GetRole() == record.User || message.GetRole() == record.Runtime {
			messages = append(messages, message)
		}
	}
	return messages
}

func (m *move) sendPrompt(messages []*broodv1.Message) {
	var blocks []sdk.ContentBlock
	if m.interrupted {
		blocks = append(blocks, sdk.TextBlock(noteInterrupted))
	}
	for _, message := range messages {
		if m.sent = message.GetSeq() + 1; record.Text(message) == noteForgotten { // that is for the reader of the transcript
			continue
		}
		for _, part := range message.GetParts() {
			switch image := part.GetImage(); {
			case image != nil && m.seesImages:
				blocks = append(blocks, sdk.ImageBlock(base64.StdEncoding.EncodeToString(image.GetData()), image.GetMediaType()))
			case image != nil:
				blocks = append(blocks, sdk.TextBlock("[An image that cannot be read here]"))
			case part.GetChildResult() != nil:
				blocks = append(blocks, sdk.TextBlock(window.Fence(part.GetChildResult())))
			case part.GetText() != "":
				blocks = append(blocks, sdk.TextBlock(part.GetText()))
			}
		}
	}
	m.interrupted, m.heard = false, time.Now()
	m.prompt = &prompt{
		done:  request[sdk.PromptResponse](m.agent, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: sdk.SessionId(m.session.GetId()), Prompt: blocks}),
		calls: map[sdk.ToolCallId]*call{},
	}
}
