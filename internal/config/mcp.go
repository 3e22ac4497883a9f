package config

import (
	"cmp"
	"time"

	"github.com/brood-agents/brood/internal/glob"
)

// An MCPServer is a program to start, or a URL to call, for its tools.
type MCPServer struct {
	Name      string
	Command   string            `key:"command"`
	Args      []string          `key:"args"`
	Env       map[string]Secret `key:"env" as:"setting"`
	Dir       string            `key:"cwd,workingDirectory" as:"path"`
	URL       string            `key:"url"`
	Headers   map[string]Secret `key:"headers" as:"setting"`
	Transport MCPTransport      `key:"transport,type" enum:"stdio,sse,streamable-http,http=streamable-http"`
	// Users is ForOperator by default for a program, which is not confined, and ForAll for a URL.
	Users Audience `key:"users"`
	// SkipApproval has globs of the tools that need no approval for calling themselves destructive.
	SkipApproval []string `key:"skipApproval"`
	// Instructions says whether what the server says of its tools goes into the prompt.
	Instructions bool `key:"instructions"`

	ConnectTimeout time.Duration `key:"connectionTimeoutMs" unit:"1ms" range:"1,1e9"`
	RequestTimeout time.Duration `key:"requestTimeoutMs" unit:"1ms" range:"1,1e9"`
	Filter         struct {
		Include []string `key:"include"`
		Exclude []string `key:"exclude"`
	} `key:"toolFilter"`
}

// MCPTransport is how a server at a URL is spoken to. Empty tries one and then the other.
type MCPTransport string

// The transports for a URL.
const (
	MCPStreamable MCPTransport = "streamable-http"
	MCPSSE        MCPTransport = "sse"
)

// Offers says whether toolFilter lets one of the server's tools through.
func (s *MCPServer) Offers(tool string) bool {
	included := len(s.Filter.Include) == 0 || glob.MatchAny(s.Filter.Include, tool)
	return included && !glob.MatchAny(s.Filter.Exclude, tool)
}

func (l *loader) readMCP() {
	for name, entry := range l.Each(l.Get(l.Root, "mcp", "servers")) {
		l.cfg.MCPNames = append(l.cfg.MCPNames, name)
		var file struct {
			MCPServer
			Enabled bool   `key:"enabled"`
			Auth    string `key:"auth"`
		}
		file.MCPServer = MCPServer{Name: name, ConnectTimeout: 30 * time.Second, RequestTimeout: time.Minute}
		file.Enabled = true
		file.Instructions = true
		l.Decode(entry, &file)
		file.Dir = cmp.Or(file.Dir, l.cfg.Dir)
		if file.Command != "" {
			file.Users = cmp.Or(file.Users, ForOperator)
		}
		file.Users = cmp.Or(file.Users, ForAll)
		switch {
		case !file.Enabled:
		case file.Auth != "":
			l.WarnBroken(entry, "this server is off: brood cannot sign in by OAuth; give it a token in headers")
		case (file.Command == "") == (file.URL == ""):
			l.WarnBroken(entry, "this server is off: it needs either a command or a url")
		default:
			l.cfg.MCP = append(l.cfg.MCP, &file.MCPServer)
		}
	}
}
