package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/suggest"
)

// Names that OpenClaw has and brood lacks. A config may hold them, though they look like slips.
var (
	openClawGroups = []string{"group:ui", "group:nodes", "group:media"}
	openClawTools  = []string{"x_search", "sessions_search", "agents_wait"}
)

// Load is config.Load, and then CheckNames.
func Load(path string) (*config.Config, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	if err := CheckNames(cfg); err != nil {
		return nil, err
	}
	return cfg, nil
}

// CheckNames refuses the entries in a config's lists of tools that match nothing and are plainly slips, since a
// tool that was to be denied would be allowed. Other unknown names pass: they may be OpenClaw's tools or a server's.
func CheckNames(cfg *config.Config) error {
	const mostErrors = 20
	var errs []error
	for _, fault := range faultsOf(cfg) {
		if fault.isSlip && len(errs) < mostErrors {
			errs = append(errs, fault.err)
		}
	}
	return errors.Join(errs...)
}

// Warnings points out the entries that CheckNames lets pass, and that may be slips all the same.
func Warnings(cfg *config.Config) []string {
	var warnings []string
	for _, fault := range faultsOf(cfg) {
		if !fault.isSlip {
			warnings = append(warnings, fault.err.Error())
		}
	}
	return warnings
}

type nameFault struct {
	err    *document.Error
	isSlip bool
}

func faultsOf(cfg *config.Config) []nameFault {
	var faults []nameFault
	seen := map[document.Value]bool{}
	for _, entry := range cfg.ToolNames {
		if seen[entry.At] {
			continue
		}
		seen[entry.At] = true
		problem, isSlip := problemWith(cfg, entry)
		if problem != "" {
			message := fmt.Sprintf("%.64q %s", entry.V, problem)
			err := &document.Error{Pos: entry.At.Node.Pos, Key: entry.At.Key, Message: message}
			faults = append(faults, nameFault{err, isSlip})
		}
	}
	return faults
}

// problemWith says what is wrong with an entry of a list, or returns "".
func problemWith(cfg *config.Config, located document.Located[string]) (problem string, isSlip bool) {
	entry := fold(located.V)
	if _, builtin := declared[entry]; builtin || entry == allMCPTools || slices.Contains(openClawTools, entry) {
		return "", false
	}
	if server, _, fromMCP := strings.Cut(entry, "__"); fromMCP {
		return problemWithServer(cfg, server)
	}
	names, groups := namesAndGroups()
	if strings.Contains(entry, "*") || slices.Contains(groups, entry) {
		return "", false
	}
	meant := slipFor(entry, slices.Concat(names, groups))
	isGroup := strings.HasPrefix(entry, "group:")
	// An allow list with an unknown group allows less, but any other list restricts less.
	failsOpen := !strings.Contains(strings.ToLower(located.At.Key[strings.LastIndex(located.At.Key, ".")+1:]), "allow")
	switch {
	case isGroup && meant != "":
		return "is not a group of tools" + suggest.Clause(meant), true
	case isGroup:
		return "is not a group of tools; those are " + strings.Join(groups, ", "), failsOpen
	case meant != "":
		return "is not a tool" + suggest.Clause(meant), true
	case strings.ContainsAny(entry, ", "):
		return "is not a tool; give each name its own quotes", failsOpen
	case suggest.Nearest(entry, names) != "":
		return "is not a tool" + suggest.DidYouMean(entry, names), false
	default:
		return "", false
	}
}

// problemWithServer looks at the part of an entry before its "__".
func problemWithServer(cfg *config.Config, server string) (problem string, isSlip bool) {
	var servers []string
	for _, configured := range cfg.MCPNames {
		servers = append(servers, fold(MCPPrefix(configured)))
	}
	if slices.Contains(servers, server) {
		return "", false
	}
	meant := slipFor(server, servers)
	if meant == "" || strings.Contains(server, "*") {
		return "", false
	}
	return "names no MCP server" + suggest.Clause(meant), true
}

// slipFor returns the name that an entry is a slip for, or "". Of several it prefers the nearest.
func slipFor(entry string, names []string) string {
	near := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !suggest.IsSlipFor(entry, name) })
	if len(near) == 0 {
		return ""
	}
	return cmp.Or(suggest.Nearest(entry, near), near[0])
}

func namesAndGroups() (names, groups []string) {
	groups = append([]string{string(groupOpenClaw)}, openClawGroups...)
	for _, d := range declarations {
		names = append(names, string(d.name))
		groups = append(groups, string(d.group))
	}
	slices.Sort(groups)
	return append(names, allMCPTools), slices.Compact(groups)
}
