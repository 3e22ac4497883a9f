// Package remote calls an agent on another server, over A2A 1.0.
//
// Every request goes to the origin that the config names. A card or a redirect that leads elsewhere is an error,
// so neither the credentials nor a user's text can be sent to a server that the operator has not chosen.
package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	sdklog "github.com/a2aproject/a2a-go/v2/log"

	"github.com/brood-agents/brood/internal/config"
)

const (
	cardPath = "/.well-known/agent-card.json"
	cardLife = time.Minute
)

// A Client calls one remote agent. Give its methods a context from ForRun.
type Client struct {
	*a2aclient.Client
	Card     *sdk.AgentCard
	openedAt time.Time
}

// A server is what this process knows of one remote agent, under one config.
type server struct {
	client  atomic.Pointer[Client]
	silence silence
}

// servers holds a *server for each *config.Remote.
type servers struct{ sync.Map }

func serverOf(cfg *config.Config, settings *config.Remote) *server {
	all := config.Derive(cfg, func(*config.Config) *servers { return &servers{} })
	known, _ := all.LoadOrStore(settings, &server{})
	return known.(*server)
}

// Open returns the client of a remote agent. It reads the agent's card, unless it has lately.
func Open(ctx context.Context, cfg *config.Config, settings *config.Remote) (*Client, error) {
	known := serverOf(cfg, settings)
	if kept := known.client.Load(); kept != nil && time.Since(kept.openedAt) < cardLife {
		return kept, nil
	}
	client, err := known.open(ctx, settings)
	if err != nil {
		return nil, err
	}
	known.client.Store(client)
	return client, nil
}

func (s *server) open(ctx context.Context, settings *config.Remote) (*Client, error) {
	address, err := url.Parse(string(settings.URL))
	if err != nil || !settings.URL.Valid() {
		return nil, errors.New("its runtime.url is not an http or https URL")
	}
	if !strings.HasSuffix(address.Path, ".json") {
		address = address.JoinPath(cardPath)
	}
	origin := config.Origin(address)
	web := &http.Client{Transport: &transport{origin: origin, headers: settings.Headers, silence: &s.silence}}
	card, err := agentcard.NewResolver(web).Resolve(ctx, address.String())
	if err != nil {
		return nil, fmt.Errorf("its card cannot be read: %w", err)
	}
	endpoint, err := chooseInterface(card, origin)
	if err != nil {
		return nil, err
	}
	client, err := a2aclient.NewFromEndpoints(ctx, []*sdk.AgentInterface{endpoint},
		a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web))
	return &Client{Client: client, Card: card, openedAt: time.Now()}, err
}

// chooseInterface returns the first of a card's that brood can speak, at the origin.
func chooseInterface(card *sdk.AgentCard, origin string) (*sdk.AgentInterface, error) {
	fault := errors.New("its card offers no interface of A2A 1.0 over JSONRPC or HTTP+JSON")
	for _, offered := range card.SupportedInterfaces {
		if offered == nil || !strings.HasPrefix(string(offered.ProtocolVersion), "1.") {
			continue
		}
		binding := offered.ProtocolBinding
		address, err := url.Parse(offered.URL)
		if err != nil || binding != sdk.TransportProtocolJSONRPC && binding != sdk.TransportProtocolHTTPJSON {
			continue
		}
		if config.Origin(address) == origin {
			chosen := sdk.NewAgentInterface(offered.URL, binding)
			chosen.Tenant = offered.Tenant
			return chosen, nil
		}
		fault = fmt.Errorf("its card leads to %.200q, and brood calls only the origin of runtime.url, %s",
			config.Origin(address), origin)
	}
	return nil, fault
}

// Cancel stops a task. One that has ended, or that the agent no longer knows, is no error.
func (c *Client) Cancel(ctx context.Context, taskID string) error {
	_, err := c.CancelTask(ctx, &sdk.CancelTaskRequest{ID: sdk.TaskID(taskID)})
	if errors.Is(err, sdk.ErrTaskNotFound) || errors.Is(err, sdk.ErrTaskNotCancelable) {
		return nil
	}
	return err
}

// A Run is what a remote agent is told of the run that calls it.
type Run struct{ ID, TraceID, UserID string }

type runKey struct{}

// ForRun returns a context whose requests continue a run's trace, and name its user by that one's random id.
func ForRun(ctx context.Context, run Run) context.Context {
	// The SDK's log could quote what the remote agent has sent.
	return sdklog.AttachLogger(context.WithValue(ctx, runKey{}, run), slog.New(slog.DiscardHandler))
}
