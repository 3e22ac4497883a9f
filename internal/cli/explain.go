package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/route"
)

func explainCommand() *cobra.Command {
	return parentCommand("explain", "Show where a message would go, or which tools and prompt a run would get",
		explainRouteCommand(), explainToolsCommand(), explainPromptCommand())
}

// originFlags adds the flags that say where a message came from, and returns what they fill in.
func originFlags(cmd *cobra.Command) *broodv1.Origin {
	origin, flags := &broodv1.Origin{}, cmd.Flags()
	peer := func(target **broodv1.Peer) func(string) error {
		return func(text string) error {
			kind, id, ok := strings.Cut(text, ":")
			if !ok {
				return errors.New("write KIND:ID, such as direct:1001")
			}
			*target = &broodv1.Peer{Kind: kind, Id: id}
			_, err := config.ParsePeerKind(kind)
			return err
		}
	}
	flags.StringVar(&origin.Channel, "channel", "", "the channel, such as telegram")
	flags.StringVar(&origin.AccountId, "account", "", `the channel's account (default "default")`)
	flags.Func("peer", "the conversation as `KIND:ID`; KIND is direct, group or channel", peer(&origin.Peer))
	flags.Func("parent-peer", "the conversation that holds a thread, as `KIND:ID`", peer(&origin.ParentPeer))
	flags.StringVar(&origin.GuildId, "guild", "", "the Discord guild")
	flags.StringVar(&origin.TeamId, "team", "", "the Slack team")
	flags.StringArrayVar(&origin.Roles, "role", nil, "a role of the sender; repeat it for several")
	return origin
}

func explainRouteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "route",
		Short:   "Show the agent and session for a message, and the rule that chose them",
		Example: "  brood explain route --channel telegram --peer group:-100123",
	}
	origin := originFlags(cmd)
	_ = cmd.MarkFlagRequired("channel")
	return offlineCommand(cmd, func(cfg *config.Config) (any, []string, error) {
		found, err := route.Resolve(cfg, origin)
		if err != nil {
			return nil, nil, err
		}
		answer := struct {
			AgentID    string     `json:"agentId"`
			SessionKey string     `json:"sessionKey"`
			MatchedBy  route.Tier `json:"matchedBy"`
		}{found.Agent.ID, found.SessionKey, found.MatchedBy}
		return answer, []string{
			"agent:       " + answer.AgentID,
			"session:     " + answer.SessionKey,
			"matched by:  " + answer.MatchedBy.String(),
		}, nil
	})
}

// runFlags adds the flags that describe a run, and returns what reads them.
func runFlags(cmd *cobra.Command) func(*config.Config) (policy.Query, error) {
	var query policy.Query
	agentID := cmd.Flags().String("agent", "", "the agent (default: the default agent)")
	ref := cmd.Flags().String("model", "", "provider/model or an alias (default: the agent's)")
	depth := cmd.Flags().Uint8("depth", 0, "0 for a root run, 1 for its child, and so on")
	cmd.Flags().BoolVar(&query.Sandboxed, "sandboxed", false, "add the sandbox layer")
	query.Origin = originFlags(cmd)
	return func(cfg *config.Config) (policy.Query, error) {
		agent := cfg.Agent(strings.ToLower(strings.TrimSpace(cmp.Or(*agentID, cfg.DefaultAgent.ID))))
		if agent == nil {
			return query, fmt.Errorf("there is no agent %q%s", *agentID, config.DidYouMean(*agentID, cfg.AgentIDs()))
		}
		models := agent.Models
		if *depth > 0 && len(agent.Subagents.Models) > 0 {
			models = agent.Subagents.Models
		}
		query.Agent, query.Depth = agent, int(*depth)
		query.Provider, query.Model = cfg.SplitModel(agent, cmp.Or(*ref, cmp.Or(models...)))
		if *ref != "" && query.Provider == "" {
			return query, fmt.Errorf("the model %q is neither provider/model nor an alias", *ref)
		}
		return query, nil
	}
}

func explainToolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tools",
		Short:   "Show the tools that policy allows a run, and the layer that removed each other one",
		Example: "  brood explain tools --agent main --depth 1 --model anthropic/claude-sonnet-5-6",
	}
	describe := runFlags(cmd)
	return offlineCommand(cmd, func(cfg *config.Config) (any, []string, error) {
		query, err := describe(cfg)
		if err != nil {
			return nil, nil, err
		}
		value, lines := explainTools(policy.For(cfg, query))
		if !query.Sandboxed && query.Agent.Sandbox.Mode != config.SandboxOff {
			lines = append(lines, "", fmt.Sprintf("This agent's sandbox.mode is %q: add --sandboxed to see its sandboxed runs.", query.Agent.Sandbox.Mode))
		}
		return value, lines, nil
	})
}

func explainTools(p *policy.Policy) (value any, lines []string) {
	type removal struct {
		Tool policy.Tool  `json:"tool"`
		By   policy.Layer `json:"by"`
	}
	answer := struct {
		Tools   []policy.Tool `json:"tools"`
		Removed []removal     `json:"removed"`
	}{[]policy.Tool{}, []removal{}}
	rows := newTable(column{title: "TOOL"}, column{title: "ALLOWED"}, column{title: "REMOVED BY"})
	for _, tool := range policy.Builtin() {
		if layer := p.RemovedBy(string(tool)); layer != "" {
			answer.Removed = append(answer.Removed, removal{tool, layer})
			rows.add(tool, "no", layer)
		} else {
			answer.Tools = append(answer.Tools, tool)
			rows.add(tool, "yes", "")
		}
	}
	return answer, rows.lines(0)
}
