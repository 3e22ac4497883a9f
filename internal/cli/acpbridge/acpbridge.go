// Package acpbridge offers a brood agent to an editor, over the Agent Client Protocol.
package acpbridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/route"
)

const (
	// editorSessionPrefix starts the name of a session that an editor opened.
	editorSessionPrefix = "editor:"
	historyPageSize     = 1000
	jsonRPCInternal     = -32603
)

// Options describe a bridge.
type Options struct {
	Agent   string // "" is the default agent
	Session string // "" opens a new one each time
	Version string
	// Connect gives each request a client of its own, so that it says within seconds if brood is not running.
	Connect func() *client.Client
	Log     io.Writer
}

// Serve speaks to an editor until it leaves.
func Serve(in io.Reader, out io.Writer, options Options) {
	b := &bridge{Options: options, ready: make(chan struct{})}
	b.editor = acp.NewAgentSideConnection(b, out, in)
	b.editor.SetLogger(slog.New(slog.NewTextHandler(options.Log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	close(b.ready)
	<-b.editor.Done()
}

// A bridge implements acp.Agent. It keeps nothing: the id of an ACP session is the key of a brood session.
type bridge struct {
	unsupported
	Options
	editor *acp.AgentSideConnection // set once ready is closed
	ready  chan struct{}
}

// withClient handles one request, and gives its error the form that the editor shows.
func withClient[Request, Response any](
	ctx context.Context, b *bridge, request Request,
	handle func(context.Context, *client.Client, Request) (Response, error),
) (Response, error) {
	<-b.ready
	api := b.Connect()
	defer api.Close()
	response, err := handle(ctx, api, request)
	if err != nil {
		err = acp.NewRequestError(jsonRPCInternal, clierr.Describe(err), nil)
	}
	return response, err
}

func (b *bridge) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "brood", Version: b.Version},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:         true,
			PromptCapabilities:  acp.PromptCapabilities{EmbeddedContext: true},
			SessionCapabilities: acp.SessionCapabilities{List: &acp.SessionListCapabilities{}},
		},
	}, nil
}

func (b *bridge) NewSession(ctx context.Context, req acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	return withClient(ctx, b, req, b.newSession)
}

func (b *bridge) LoadSession(ctx context.Context, req acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	return withClient(ctx, b, req, b.loadSession)
}

func (b *bridge) ListSessions(ctx context.Context, req acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	return withClient(ctx, b, req, b.listSessions)
}

func (b *bridge) Prompt(ctx context.Context, req acp.PromptRequest) (acp.PromptResponse, error) {
	return withClient(ctx, b, req, b.prompt)
}

// Cancel has nothing to add: the SDK ends the prompt's context.
func (*bridge) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (b *bridge) newSession(
	ctx context.Context, api *client.Client, req acp.NewSessionRequest,
) (none acp.NewSessionResponse, _ error) {
	if len(req.McpServers) > 0 {
		fmt.Fprintln(b.Log, "The editor's MCP servers are not used; list them under mcp.servers in brood's config.")
	}
	listed, err := api.ListAgents(ctx, &broodv1.ListAgentsRequest{})
	if err != nil {
		return none, err
	}
	name := cmp.Or(b.Session, editorSessionPrefix+strings.ToLower(rand.Text()))
	for _, agent := range listed.GetAgents() {
		if b.Agent == "" && agent.GetIsDefault() || strings.EqualFold(b.Agent, agent.GetId()) {
			key, _, err := route.SessionKey(agent.GetId(), name)
			return acp.NewSessionResponse{SessionId: acp.SessionId(key)}, err
		}
	}
	return none, fmt.Errorf("there is no agent %q", b.Agent)
}

func (b *bridge) loadSession(
	ctx context.Context, api *client.Client, req acp.LoadSessionRequest,
) (loaded acp.LoadSessionResponse, _ error) {
	key := string(req.SessionId)
	view := newView(ctx, b.editor, api, req.SessionId)
	history := &broodv1.GetHistoryRequest{SessionKey: key, PageSize: historyPageSize}
	for message, err := range client.Items(ctx, api.GetHistory, history, (*broodv1.GetHistoryResponse).GetMessages) {
		// A session that an editor opened is stored only with its first prompt.
		if errors.Is(err, client.ErrNotFound) && strings.Contains(key, ":"+editorSessionPrefix) {
			break
		}
		if err != nil {
			return loaded, err
		}
		view.replay(message)
	}
	return loaded, nil
}

func (b *bridge) listSessions(
	ctx context.Context, api *client.Client, req acp.ListSessionsRequest,
) (acp.ListSessionsResponse, error) {
	response := acp.ListSessionsResponse{Sessions: []acp.SessionInfo{}}
	request := &broodv1.ListSessionsRequest{AgentId: b.Agent}
	if req.Cursor != nil {
		request.PageToken = *req.Cursor
	}
	listed, err := api.ListSessions(ctx, request)
	if err != nil {
		return response, err
	}
	if listed.GetNextPageToken() != "" {
		response.NextCursor = new(listed.GetNextPageToken())
	}
	folder, _ := os.Getwd() // a session belongs to no folder of the editor's, so any will do
	if req.Cwd != nil {
		folder = *req.Cwd
	}
	for _, session := range listed.GetSessions() {
		if session.GetDepth() > 0 {
			continue
		}
		response.Sessions = append(response.Sessions, acp.SessionInfo{
			SessionId: acp.SessionId(session.GetKey()),
			Cwd:       folder,
			Title:     new(cmp.Or(session.GetLabel(), session.GetKey())),
			UpdatedAt: new(session.GetUpdatedAt().AsTime().Format(time.RFC3339)),
		})
	}
	return response, nil
}

func (b *bridge) prompt(
	ctx context.Context, api *client.Client, req acp.PromptRequest,
) (none acp.PromptResponse, _ error) {
	// The send outlives a cancel, since only its answer names the run to stop.
	uncancelled := context.WithoutCancel(ctx)
	message := &broodv1.SendRequest{Text: promptText(req.Prompt), SessionKey: string(req.SessionId)}
	sent, err := api.Send(uncancelled, message)
	if err != nil {
		return none, err
	}
	runID := sent.GetRun().GetId()
	view := newView(ctx, b.editor, api, req.SessionId)
	view.promptRunID = runID
	request := &broodv1.WatchRequest{Id: runID, Messages: true}
	run, err := runview.Watch(ctx, api, request, view.show, runview.Never)
	view.withdrawQuestions()
	switch {
	case b.editorHasLeft(): // that stops nothing
		return none, err
	case ctx.Err() != nil:
		_, err = api.Cancel(uncancelled, &broodv1.CancelRequest{Id: runID})
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, err
	case err != nil:
		return none, err
	case run.GetState() == record.OK:
		return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
	case run.GetState() == record.Cancelled:
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	default:
		return none, fmt.Errorf("run %s failed: %s", record.ShortID(runID), run.GetError())
	}
}

func (b *bridge) editorHasLeft() bool {
	select {
	case <-b.editor.Done():
		return true
	default:
		return false
	}
}

func promptText(blocks []acp.ContentBlock) string {
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		switch {
		case block.Text != nil:
			texts[i] = block.Text.Text
		case block.ResourceLink != nil:
			texts[i] = "[File: " + block.ResourceLink.Uri + "]"
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			file := block.Resource.Resource.TextResourceContents
			texts[i] = fmt.Sprintf("<file uri=%q>\n%s\n</file>", file.Uri, file.Text)
		default:
			texts[i] = "[An attachment that cannot be read here]"
		}
	}
	return strings.Join(texts, "\n\n")
}
