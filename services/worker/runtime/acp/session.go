package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
	systemprompt "github.com/brood-agents/brood/services/worker/prompt"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const (
	noteInterrupted = "[Your work on the request below was interrupted, and part of it may be done. " +
		"Check before you repeat anything, and finish it.]"
	noteForgotten = "[The outside agent could not load the earlier conversation, so it starts afresh.]"
)

// await makes one of the requests that come before a prompt.
// It drops what the agent replays meanwhile, which is already in the transcript.
func await[T any](ctx context.Context, p *process, method string, params any) (value T, _ error) {
	done := request[T](p, method, params)
	for {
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
func (m *stepMaker) open() error {
	cfg, rec := m.env.Config, m.env.Record
	earlier := resumable(rec, m.turn.State().GetSession().GetRuntimeState().GetAcp())
	cwd := cmp.Or(rec.GetSpec().GetAcp().GetCwd(), earlier.GetCwd())
	dir, err := m.directoryFor(cwd)
	if err != nil {
		return fmt.Errorf("cannot work in its folder: %w", err)
	}
	m.agent, err = start(cfg, cfg.ACP.Programs[m.name()], dir)
	if err != nil {
		return fmt.Errorf("cannot be started: %w", err)
	}

	errSlow := fmt.Errorf("no answer in %s (acp.startTimeoutSeconds)", cfg.ACP.StartTimeout)
	ctx, cancel := context.WithTimeoutCause(m.ctx, cfg.ACP.StartTimeout, errSlow)
	defer cancel()
	abilities, err := m.initialize(ctx)
	if err != nil {
		return m.agent.explain(sdk.AgentMethodInitialize, err)
	}
	m.seesImages = abilities.PromptCapabilities.Image
	options, err := m.openSession(ctx, earlier, dir, abilities.LoadSession)
	if err != nil {
		return err
	}
	m.session.Cwd = record.Clean(cwd)
	m.sent = m.firstUnanswered()
	m.interrupted = rec.GetCheckpoint().GetPrompted() || rec.GetRun().GetRetryOf() != ""
	return m.chooseModel(ctx, options)
}

// directoryFor returns where a cwd lies on this worker. A relative one starts at the run's folder.
func (m *stepMaker) directoryFor(cwd string) (string, error) {
	w := m.env.Workspace()
	if inFolder, isInFolder := w.InFolder(cwd); isInFolder {
		cwd = inFolder
	}
	dir := cwd
	if !filepath.IsAbs(cwd) {
		dir = filepath.Join(w.Dir, cwd)
		if err := w.Create(); err != nil {
			return "", err
		}
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", cwd)
	}
	return dir, nil
}

// resumable returns the agent's session that an earlier step stored, if the run is to go on with it, or else nil.
func resumable(rec *storev1.RunRecord, stored *storev1.AcpSession) *storev1.AcpSession {
	want := rec.GetSpec().GetAcp()
	otherFolder := want.GetCwd() != "" && want.GetCwd() != stored.GetCwd()
	isNewTask := rec.GetCheckpoint() == nil && rec.GetRun().GetRetryOf() == ""
	if stored.GetAgent() != want.GetName() || otherFolder || want.GetOneshot() && isNewTask {
		return nil
	}
	return stored
}

func (m *stepMaker) initialize(ctx context.Context) (sdk.AgentCapabilities, error) {
	params := sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber}
	hello, err := await[sdk.InitializeResponse](ctx, m.agent, sdk.AgentMethodInitialize, params)
	if err == nil && hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		const mismatch = "it speaks version %d of the protocol, and brood speaks %d"
		err = fmt.Errorf(mismatch, hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	m.authMethods = authMethodsOf(hello)
	return hello.AgentCapabilities, err
}

// openSession loads the earlier session if there is one. Failing that it starts afresh, unless the run has begun.
func (m *stepMaker) openSession(
	ctx context.Context, earlier *storev1.AcpSession, dir string, canLoad bool,
) ([]sdk.SessionConfigOption, error) {
	loadErr := errors.New("it does not offer that")
	if earlier != nil && canLoad {
		load := sdk.LoadSessionRequest{SessionId: sdk.SessionId(earlier.GetId()), Cwd: dir, McpServers: noServers}
		loaded, err := awaitSignedIn[sdk.LoadSessionResponse](ctx, m, sdk.AgentMethodSessionLoad, load)
		if err == nil {
			m.session = proto.CloneOf(earlier)
			return loaded.ConfigOptions, nil
		}
		loadErr = err
	}
	if m.env.Record.GetCheckpoint().GetPrompted() {
		why := m.agent.explain(sdk.AgentMethodSessionLoad, loadErr)
		return nil, fmt.Errorf("lost its worker, and may have done part of the task; %w", why)
	}

	params := sdk.NewSessionRequest{Cwd: dir, McpServers: noServers}
	made, err := awaitSignedIn[sdk.NewSessionResponse](ctx, m, sdk.AgentMethodSessionNew, params)
	if err != nil {
		return nil, m.agent.explain(sdk.AgentMethodSessionNew, err)
	}
	m.session = &storev1.AcpSession{Agent: m.name(), Id: string(made.SessionId)}
	if earlier != nil {
		m.step.Message = record.NewMessage(record.Runtime, noteForgotten)
	}
	return made.ConfigOptions, nil
}

// noServers is not nil, since the protocol wants a list.
var noServers = []sdk.McpServer{}

func (m *stepMaker) chooseModel(ctx context.Context, options []sdk.SessionConfigOption) error {
	model := cmp.Or(m.env.Session.GetModel(), m.env.Record.GetSpec().GetAcp().GetModel())
	if model == "" {
		return nil
	}
	i := slices.IndexFunc(options, isModelChoice)
	if i < 0 {
		return fmt.Errorf("offers no choice of model, so it cannot use %s", model)
	}
	choice := sdk.SetSessionConfigOptionValueId{
		SessionId: sdk.SessionId(m.session.GetId()),
		ConfigId:  options[i].Select.Id,
		Value:     sdk.SessionConfigValueId(model),
	}
	_, err := await[sdk.SetSessionConfigOptionResponse](ctx, m.agent, sdk.AgentMethodSessionSetConfigOption, choice)
	if err != nil {
		return m.agent.explain("choosing the model "+model, err)
	}
	return nil
}

func isModelChoice(option sdk.SessionConfigOption) bool {
	choice := option.Select
	if choice == nil {
		return false
	}
	return choice.Id == "model" || choice.Category != nil && *choice.Category == sdk.SessionConfigOptionCategoryModel
}

// firstUnanswered returns the seq from which the agent has to hear the messages.
func (m *stepMaker) firstUnanswered() int32 {
	if answered := m.env.Record.GetCheckpoint().GetAnswered(); answered > 0 {
		return answered
	}
	return runtime.FirstOfTask(m.env.Record, m.transcript)
}

func (m *stepMaker) sendPrompt(messages []*broodv1.Message) {
	var blocks []sdk.ContentBlock
	if m.interrupted {
		blocks = append(blocks, sdk.TextBlock(noteInterrupted))
	}
	if asked := systemprompt.OfRequest(m.env.Record.GetSpec()); asked != "" {
		blocks = append(blocks, sdk.TextBlock(asked))
	}
	for _, message := range messages {
		m.sent = message.GetSeq() + 1
		if record.Text(message) != noteForgotten { // that is for the reader of the transcript
			blocks = append(blocks, blocksOf(message, m.seesImages)...)
		}
	}
	m.interrupted = false
	m.heardAt = time.Now()
	params := sdk.PromptRequest{SessionId: sdk.SessionId(m.session.GetId()), Prompt: blocks}
	m.prompt = &prompt{
		sentAt: time.Now(),
		done:   request[sdk.PromptResponse](m.agent, sdk.AgentMethodSessionPrompt, params),
		calls:  map[sdk.ToolCallId]*call{},
	}
}

func blocksOf(message *broodv1.Message, withImages bool) []sdk.ContentBlock {
	var blocks []sdk.ContentBlock
	for _, part := range message.GetParts() {
		switch image := part.GetImage(); {
		case image != nil && withImages:
			data := base64.StdEncoding.EncodeToString(image.GetData())
			blocks = append(blocks, sdk.ImageBlock(data, image.GetMediaType()))
		case image != nil:
			blocks = append(blocks, sdk.TextBlock("[An image that cannot be read here]"))
		case part.GetChildResult() != nil:
			blocks = append(blocks, sdk.TextBlock(window.Fence(part.GetChildResult())))
		case part.GetText() != "":
			blocks = append(blocks, sdk.TextBlock(part.GetText()))
		}
	}
	return blocks
}
