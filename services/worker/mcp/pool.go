// Package mcp gives agents the tools of MCP servers.
package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/glob"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
)

const (
	// A server's list of tools is read again, in the background, after this long or after a failure.
	listLife   = 5 * time.Minute
	retryAfter = 10 * time.Second
	maxTools   = 10_000 // of one server

	maxInstructionBytes = 4000
)

// A Tool is one that a server offers.
type Tool struct {
	Name, Description, Schema string // Name is server__tool
	Server                    string // its name in the config
	Instructions              string // what that server says of all its tools
	ReadOnly                  bool
	OperatorOnly              bool // it serves only those whom the agent trusts as the operator
	NeedsApproval             bool // it calls itself destructive, and the config does not waive that

	server *server
	remote string
}

// A Pool holds one worker's connections. Each Caller has its own, so that a server
// which remembers does not carry one agent's or one user's work to another.
type Pool struct {
	Log *slog.Logger

	mu      sync.Mutex
	config  *config.Config
	servers []*server
	tools   []Tool // of all servers; nil when it must be put together again
}

type server struct {
	*config.MCPServer
	life  context.Context // ends when the server leaves the config
	end   context.CancelFunc
	first sync.Once
	log   *slog.Logger
	mask  func(string) string
	// programEnded is told of a program that brood has not ended itself.
	programEnded func(how, wrote string)

	config *config.Config
	tools  []Tool // guarded by the pool's mu

	mu          sync.Mutex // guards the rest
	due         time.Time  // of the next listing
	connections map[Caller]*connection
}

func newServer(
	ctx context.Context, cfg *config.Config, settings *config.MCPServer, mask func(string) string, log *slog.Logger,
) *server {
	s := &server{MCPServer: settings, config: cfg, mask: mask, connections: map[Caller]*connection{}}
	s.log = log.With("server", s.Name)
	s.life, s.end = context.WithCancel(ctx)
	s.programEnded = func(how, wrote string) { s.log.Warn("an MCP server's program ended", "how", how, "wrote", wrote) }
	return s
}

// serversOf keeps the servers whose settings have not changed, and ends the rest.
func (p *Pool) serversOf(cfg *config.Config, mask func(string) string) []*server {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cfg == p.config {
		return p.servers
	}
	old := slices.Clone(p.servers)
	p.config = cfg
	p.servers = nil
	p.tools = nil
	for _, settings := range cfg.MCP {
		kept := slices.IndexFunc(old, func(s *server) bool { return reflect.DeepEqual(s.MCPServer, settings) })
		if kept >= 0 {
			p.servers = append(p.servers, old[kept])
			old = slices.Delete(old, kept, kept+1)
			continue
		}
		p.servers = append(p.servers, newServer(context.Background(), cfg, settings, mask, p.Log))
	}
	for _, s := range old {
		time.AfterFunc(s.RequestTimeout, s.end) // calls under way may finish
	}
	return p.servers
}

// Close ends every connection.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.servers {
		s.end()
	}
}

// ForgetUser closes a user's sessions, whatever they are doing.
func (p *Pool) ForgetUser(userID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.servers {
		s.closeAllOf(userID)
	}
}

// Tools lists all servers' tools by name. The result is shared: do not change it.
// It waits only for a server's first listing: one that is down holds nobody up after that.
func (p *Pool) Tools(cfg *config.Config, agent string, mask func(string) string) []Tool {
	var firsts sync.WaitGroup
	for _, s := range p.serversOf(cfg, mask) {
		s.mu.Lock()
		if s.due.IsZero() {
			firsts.Go(func() { s.first.Do(func() { p.relist(s, agent) }) })
		} else if time.Now().After(s.due) {
			s.due = time.Now().Add(listLife)
			go p.relist(s, agent)
		}
		s.mu.Unlock()
	}
	firsts.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tools == nil {
		all := []Tool{}
		for _, s := range p.servers {
			all = append(all, s.tools...)
		}
		p.tools = withDistinctNames(all)
	}
	return p.tools
}

// relist keeps a server's earlier tools if it cannot be listed.
func (p *Pool) relist(s *server, agent string) {
	tools, err := s.fetchTools(agent)
	wait := listLife
	if err == nil {
		p.mu.Lock()
		s.tools = tools
		p.tools = nil
		p.mu.Unlock()
	} else {
		s.log.Warn("cannot list an MCP server's tools", "error", s.redact(err.Error()))
		wait = retryAfter
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = time.Now().Add(wait)
}

func (s *server) fetchTools(agent string) (tools []Tool, err error) {
	list := func(ctx context.Context, session *sdk.ClientSession) (err error) {
		tools, err = s.list(ctx, session)
		return err
	}
	err = s.request(s.life, Caller{agent, rights.OperatorID}, s.ConnectTimeout, list)
	return tools, err
}

func (s *server) instructionsOf(session *sdk.ClientSession) string {
	hello := session.InitializeResult()
	if hello == nil || !s.Instructions {
		return ""
	}
	return record.Clip(strings.TrimSpace(record.Clean(s.mask(hello.Instructions))), maxInstructionBytes)
}

func (s *server) list(ctx context.Context, session *sdk.ClientSession) ([]Tool, error) {
	instructions := s.instructionsOf(session)
	var tools []Tool
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if !s.Offers(tool.Name) {
			continue
		}
		if len(tools) == maxTools {
			return nil, fmt.Errorf("it has more than %d tools; narrow them with toolFilter", maxTools)
		}
		schema, err := json.Marshal(tool.InputSchema)
		if err != nil || schema[0] != '{' {
			schema = []byte(`{"type":"object"}`)
		}
		tools = append(tools, Tool{
			Name:          toolName(s.Name, tool.Name),
			Description:   describe(s.Name, tool.Name, tool.Description),
			Schema:        string(schema),
			Server:        s.Name,
			Instructions:  instructions,
			ReadOnly:      tool.Annotations != nil && tool.Annotations.ReadOnlyHint,
			NeedsApproval: callsItselfDestructive(tool) && !glob.MatchAny(s.SkipApproval, tool.Name),
			OperatorOnly:  s.Users != config.ForAll,
			server:        s,
			remote:        tool.Name,
		})
	}
	return tools, nil
}

// callsItselfDestructive needs the hint to be written out. By the protocol's default, nearly every tool would be.
func callsItselfDestructive(tool *sdk.Tool) bool {
	hints := tool.Annotations
	return hints != nil && !hints.ReadOnlyHint && hints.DestructiveHint != nil && *hints.DestructiveHint
}
