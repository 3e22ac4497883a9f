package policy

import (
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/glob"
	"github.com/brood-agents/brood/internal/record"
)

// allMCPTools is the entry of a list that covers every tool of an MCP server.
const allMCPTools = "bundle-mcp"

// lookUp returns what the policy knows of a tool. Given a pattern or a group, it only puts that in lower case.
func lookUp(name string) declaration {
	if d, builtin := declared[name]; builtin {
		return d
	}
	if folded := fold(name); folded != name {
		return lookUp(folded)
	}
	d := declaration{name: Tool(name), group: groupPlugins}
	if d.fromMCP() {
		d.profiles = messaging | coding
	}
	return d
}

// MCPPrefix returns what stands for a server in the names of its tools, before their "__".
func MCPPrefix(server string) string {
	const maxBytes = 30
	return PlainName(record.Clip(server, maxBytes))
}

// PlainName puts a dash for each character that providers do not take in a tool's name.
func PlainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '-'
	}, name)
}

// fromMCP says whether the name has the form server__tool.
func (d declaration) fromMCP() bool { return strings.Contains(string(d.name), "__") }

// in says whether any entry of a list covers the tool.
func (d declaration) in(list []string) bool { return slices.ContainsFunc(list, d.coveredBy) }

func (d declaration) coveredBy(written string) bool {
	entry := string(lookUp(written).name)
	switch {
	case group(entry) == groupOpenClaw:
		return d.group != groupFS && d.group != groupRuntime && d.group != groupPlugins
	case strings.HasPrefix(entry, "group:"):
		return group(entry) == d.group
	case entry == allMCPTools:
		return d.fromMCP()
	default:
		return glob.Match(entry, string(d.name))
	}
}

// namedIn says whether a list has the tool's own name, rather than a group or pattern.
func (d declaration) namedIn(list []string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return lookUp(entry).name == d.name })
}

func (d declaration) inProfile(profile config.Profile) bool {
	switch profile {
	case config.ProfileMinimal:
		return d.profiles&minimal != 0
	case config.ProfileMessaging:
		return d.profiles&messaging != 0
	case config.ProfileCoding:
		return d.profiles&coding != 0
	default:
		return true
	}
}
