package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
)

// parseAt loads a config that has one value, at a dotted path.
func parseAt(t *testing.T, path, value string) error {
	keys := strings.Split(path, ".")
	text := `{"` + strings.Join(keys, `": {"`) + `": ` + value + strings.Repeat("}", len(keys))
	_, err := config.Parse(filepath.Join(t.TempDir(), "brood.json5"), []byte(text))
	return err
}

func TestANearMissOfARestrictingKeyIsAnError(t *testing.T) {
	for path, meant := range map[string]string{
		"tools.denny":                           "deny",
		"tools.denyList":                        "deny",
		"tools.exec.mod":                        "mode",
		"tools.fs.workspace_only":               "workspaceOnly",
		"tool.deny":                             "tools",
		"agents.default.sandbox":                "defaults",
		"agents.defaults.sandbox.mod":           "mode",
		"agents.defaults.budget.dailyCost":      "dailyCostUsd",
		"agents.defaults.budget.maxCost":        "maxCostUsd",
		"agents.entries.a.budgets":              "budget",
		"agents.entries.a.user":                 "users",
		"hooks.allowedAgents":                   "allowedAgentIds",
		"channels.telegram.alowFrom":            "allowFrom",
		"channels.telegram.groups.1.tool":       "tools",
		"channels.telegram.groups.1.tools.dney": "deny",
		"session.sendPolcy":                     "sendPolicy",
		"mcp.servers.s.user":                    "users",
		"mcp.servers.s.toolFilter.excludes":     "exclude",
		"tools.aprove":                          "approve",
		"tools.exec.netwrok":                    "network",
		"tools.exec.limit":                      "limits",
		"tools.exec.limits.memory":              "memoryMiB",
		"tools.exec.limits.proceses":            "processes",
		"proxy.proxyUlr":                        "proxyUrl",
		"hooks.users":                           "user",
		"limits.user.storedMB":                  "storedMiB",
		"limits.user.fileMiB":                   "filesMiB",
		"limit.user":                            "limits",
		"workspaces.userDir":                    "usersDir",
	} {
		err := parseAt(t, path, `["exec"]`)
		assert.ErrorContains(t, err, "brood.json5:1:", path)
		assert.ErrorContains(t, err, `would not hold; did you mean "`+meant+`"?`, path)
	}
	assert.ErrorContains(t, parseAt(t, "agents.defaults.budget.dollars", "1"), "the keys here are maxSteps")
	assert.ErrorContains(t, parseAt(t, "budget.maxCostUsd", "1"), "it belongs in agents.defaults")
	assert.ErrorContains(t, parseAt(t, "tools.workspaceOnly", "true"), "it belongs in tools.fs")
}

func TestOpenClawsOwnKeysAreOnlyWarnings(t *testing.T) {
	for object, keys := range map[string]string{
		"": "agent accessGroups approvals audio broadcast browser canvasHost cli diagnostics discovery logging media " +
			"nodeHost security surfaces talk tts ui update web wizard",
		"gateway":      "port mode bind controlUi tools tailscale remote reload nodes trustedProxies",
		"gateway.auth": "password allowTailscale rateLimit trustedProxy",
		"tools":        "elevated media links loopDetection experimental sessions_spawn codeMode toolSearch",
		"tools.web":    "x_search",
		"tools.exec": "node applyPatch backgroundMs cleanupMs notifyOnExit strictInlineEval safeBinTrustedDirs " +
			"askFallback approvalRunningNoticeMs reviewer",
		"agents.defaults": "imageModel pdfModel contextTokens contextLimits contextPruning skipBootstrap timeFormat " +
			"elevatedDefault verboseDefault typingMode humanDelay cliBackends repoRoot mediaMaxMb agentRuntime",
		"agents.entries.a":          "groupChat skillsLimits reasoningDefault tts",
		"agents.defaults.sandbox":   "scope backend workspaceRoot docker ssh browser prune perSession",
		"agents.defaults.subagents": "announceTimeoutMs delegationMode",
		"session":                   "scope store reset resetByType resetTriggers idleMinutes maintenance typingMode",
		"commands":                  "native nativeSkills bash config debug restart useAccessGroups ownerDisplay",
		"hooks":                     "mappings presets gmail internal maxBodyBytes transformsDir",
		"skills":                    "allowBundled install",
		"plugins":                   "allow deny load slots installs",
		"channels":                  "signal imessage matrix irc line msteams googlechat modelByChannel",
		"channels.telegram": "dms direct actions commands network proxy retry streaming streamMode replyToMode " +
			"defaultTo execApprovals configWrites capabilities",
		"channels.discord":            "allowBots intents voice status activity ui",
		"channels.discord.dm":         "groupEnabled groupChannels",
		"channels.discord.guilds.1":   "slug reactionNotifications ignoreOtherMentions",
		"channels.slack":              "userToken thread slashCommand signingSecret",
		"channels.slack.channels.C01": "allowBots skills systemPrompt",
		"mcp.servers.s":               "oauth description sslVerify",
	} {
		for key := range strings.FieldsSeq(keys) {
			path := strings.TrimPrefix(object+"."+key, ".")
			value := `{enabled: false, mode: "off", allow: ["x"]}`
			if key == "agent" { // an old name of agents.defaults, whose restrictions would be lost
				value = `{workspace: "w"}`
			}
			assert.NoError(t, parseAt(t, path, value), path)
		}
	}
}

func TestKeysForRemarksRestrictNothing(t *testing.T) {
	for _, path := range []string{"tools._deny", "agents.defaults.budget._comment", "tools.//"} {
		assert.NoError(t, parseAt(t, path, `"x"`), path)
	}
}
