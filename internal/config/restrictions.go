package config

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/suggest"
)

// A key that brood does not use is a warning, since OpenClaw's files hold many. But if it was
// meant to restrict something, then the restriction does not hold, and that is an error.

// restrictingKeys are those whose loss lets an agent, a user or a caller do more, wherever they stand.
// A key that holds one of them, such as "agents", need not be listed.
var restrictingKeys = []string{
	// Tools
	"tools", "allow", "deny", "profile", "byProvider", "toolsBySender", "approve", "toolFilter", "include", "exclude",
	"skills", "visibility", "enabled",
	// Files and commands
	"sandbox", "mode", "workspaceAccess", "workspaceOnly", "security", "ask", "allowlist", "safeBins", "network",
	"users", "user", "usersDir", "permissionMode", "nonInteractivePermissions",
	// Spending and size
	"budget", "limits", "modelPolicy", "maxSpawnDepth", "maxChildrenPerAgent", "runTimeoutSeconds", "requireAgentId",
	"retention",
	// Who is let in, and to what
	"allowFrom", "groupAllowFrom", "ownerAllowFrom", "dmPolicy", "groupPolicy", "policy", "groups", "guilds", "roles",
	"requireMention", "dmScope", "groupScope", "sendPolicy", "allowAgents", "allowedAgents", "allowedAgentIds",
	"allowedSessionKeyPrefixes", "tls", "proxy", "proxyUrl",
}

// onePlaceKeys restrict, and mean nothing else in brood or OpenClaw. Where brood does not read one, it is misplaced.
var onePlaceKeys = map[string]string{
	"budget":        "agents.defaults or an agent",
	"dailycostusd":  "an agent's budget",
	"maxcostusd":    "an agent's budget",
	"sandbox":       "agents.defaults or an agent",
	"workspaceonly": "tools.fs",
	"approve":       "tools",
}

// openClawsKeys are real keys of OpenClaw's that lie close to a key of brood's. Each is the end of a path.
var openClawsKeys = []string{"gateway.tools", "exec.node", "web.x_search", "media", "dms", "oauth"}

// closedObject matches the keys in objects that only brood has, and that hold nothing but restrictions.
var closedObject = sync.OnceValue(func() *regexp.Regexp {
	objects := []string{`limits`, `agents\..*\.budget`, `(.*\.)?tools\.exec\.limits`, `models\.providers\..*\.limits`}
	return regexp.MustCompile(`(?i)^(` + strings.Join(objects, "|") + `)\.`)
})

// refuseLostRestrictions comes after every section, when it is known which keys none has read.
func (l *loader) refuseLostRestrictions() {
	const lost = "so this restriction would not hold"
	for _, key := range l.UnusedKeys() {
		if l.HasFailedEnough() {
			return
		}
		meant := meantKey(key)
		isClosed := closedObject().MatchString(key.Key)
		place := onePlaceKeys[suggest.Squash(key.Name)]
		switch {
		case !key.IsSet() || isRemark(key.Name) || containsFold(key.Known, key.Name):
		case isOpenClaws(key.Key):
		case meant != "" && (isClosed || containsFold(restrictingKeys, meant) || holdsRestriction(key.Value)):
			l.Fail(key.Value, "is not a key, %s%s", lost, suggest.Clause(meant))
		case isClosed:
			l.Fail(key.Value, "is not a key, %s; the keys here are %s", lost, strings.Join(key.Known, ", "))
		case place != "":
			l.Fail(key.Value, "is not read here, %s; it belongs in %s", lost, place)
		}
	}
}

func isOpenClaws(path string) bool {
	path = "." + strings.ToLower(path)
	return slices.ContainsFunc(openClawsKeys, func(end string) bool { return strings.HasSuffix(path, "."+end) })
}

// isRemark knows the keys that people use for comments in plain JSON, or to switch a setting off.
func isRemark(name string) bool { return strings.IndexAny(name, "_#/$") == 0 }

// meantKey returns the known key that an unused one misspells, shortens or ends with "list", or "".
func meantKey(key document.UnusedKey) string {
	const shortestStem = 4
	if nearest := suggest.Nearest(key.Name, key.Known); nearest != "" {
		return nearest
	}
	written := suggest.Squash(key.Name)
	for _, known := range key.Known {
		squashed := suggest.Squash(known)
		isShortened := len(written) >= shortestStem && strings.HasPrefix(squashed, written)
		if isShortened || written == squashed+"list" || suggest.IsSlipFor(written, known) {
			return known
		}
	}
	return ""
}

func holdsRestriction(v document.Value) bool {
	for name, member := range v.Members() {
		isSwitchedOn := strings.EqualFold(name, "enabled") && !isFalse(member)
		if containsFold(restrictingKeys, name) && !isSwitchedOn || holdsRestriction(member) {
			return true
		}
	}
	return slices.ContainsFunc(v.Items(), holdsRestriction)
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}
