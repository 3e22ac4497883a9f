package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/suggest"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/worker/prompt"
	"github.com/brood-agents/brood/services/worker/tools"
)

func explainCommand() *cobra.Command {
	return parentCommand("explain", "Show where a message would go, or which tools and prompt a run would get",
		explainRouteCommand(), explainToolsCommand(), explainPromptCommand())
}

// originFlags adds the flags that say where a message came from, and returns what they fill in.
func originFlags(cmd *cobra.Command) *broodv1.Origin {
	origin := &broodv1.Origin{}
	flags := cmd.Flags()
	flags.StringVar(&origin.Channel, "channel", "", "the channel, such as telegram")
	flags.StringVar(&origin.AccountId, "account", "", `the channel's account (default "default")`)
	flags.Func("peer", "the conversation as `KIND:ID`; KIND is direct, group or channel", setPeer(&origin.Peer))
	flags.Func("parent-peer", "the conversation that holds a thread, as `KIND:ID`", setPeer(&origin.ParentPeer))
	flags.StringVar(&origin.GuildId, "guild", "", "the Discord guild")
	flags.StringVar(&origin.TeamId, "team", "", "the Slack team")
	flags.StringArrayVar(&origin.Roles, "role", nil, "a role of the sender; repeat it for several")
	return origin
}

func setPeer(peer **broodv1.Peer) func(string) error {
	return func(text string) error {
		kind, id, ok := strings.Cut(text, ":")
		if !ok {
			return errors.New("write KIND:ID, such as direct:1001")
		}
		*peer = &broodv1.Peer{Kind: kind, Id: id}
		_, err := config.ParsePeerKind(kind)
		return err
	}
}

func explainRouteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "route",
		Short:   "Show the agent and session for a message, and the rule that chose them",
		Example: examples("brood explain route --channel telegram --peer group:-100123"),
	}
	origin := originFlags(cmd)
	_ = cmd.MarkFlagRequired("channel")
	return offlineCommand(cmd, func(cfg *config.Config) (offlineAnswer, error) {
		found, err := route.Resolve(cfg, origin)
		if err != nil {
			return offlineAnswer{}, err
		}
		result := struct {
			AgentID    string     `json:"agentId"`
			SessionKey string     `json:"sessionKey"`
			MatchedBy  route.Tier `json:"matchedBy"`
		}{found.Agent.ID, found.SessionKey, found.MatchedBy}
		lines := []string{
			"agent:       " + result.AgentID,
			"session:     " + result.SessionKey,
			"matched by:  " + result.MatchedBy.String(),
		}
		return offlineAnswer{result, lines}, nil
	})
}

// runOptions hold the flags that describe a run that has not happened.
type runOptions struct {
	agentID   string
	model     string
	depth     uint8
	sandboxed bool
	origin    *broodv1.Origin
}

func runFlags(cmd *cobra.Command) *runOptions {
	o := &runOptions{origin: originFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&o.agentID, "agent", "", "the agent (default: the default agent)")
	flags.StringVar(&o.model, "model", "", "provider/model or an alias (default: the agent's)")
	flags.Uint8Var(&o.depth, "depth", 0, "0 for a root run, 1 for its child, and so on")
	flags.BoolVar(&o.sandboxed, "sandboxed", false, "add the sandbox layer")
	return o
}

func (o *runOptions) policyQuery(cfg *config.Config) (policy.Query, error) {
	query := policy.Query{Depth: int(o.depth), Sandboxed: o.sandboxed, Origin: o.origin}
	query.Agent = cfg.Agent(strings.ToLower(strings.TrimSpace(cmp.Or(o.agentID, cfg.DefaultAgent.ID))))
	if query.Agent == nil {
		return query, fmt.Errorf("there is no agent %q%s", o.agentID, suggest.DidYouMean(o.agentID, cfg.AgentIDs()))
	}
	models := query.Agent.Models
	if o.depth > 0 && len(query.Agent.Subagents.Models) > 0 {
		models = query.Agent.Subagents.Models
	}
	model := o.model
	if model == "" && len(models) > 0 {
		model = models[0]
	}
	query.Provider, query.Model = cfg.SplitModel(query.Agent, model)
	if o.model != "" && query.Provider == "" {
		return query, fmt.Errorf("the model %q is neither provider/model nor an alias", o.model)
	}
	return query, nil
}

func explainToolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tools",
		Short:   "Show the tools that policy allows a run, and the layer that removed each other one",
		Example: examples("brood explain tools --agent main --depth 1 --model anthropic/claude-sonnet-5-6"),
	}
	options := runFlags(cmd)
	return offlineCommand(cmd, func(cfg *config.Config) (offlineAnswer, error) {
		query, err := options.policyQuery(cfg)
		if err != nil {
			return offlineAnswer{}, err
		}
		answer := explainTools(policy.For(cfg, query))
		mode := query.Agent.Sandbox.Mode
		if !query.Sandboxed && mode != config.SandboxOff {
			hint := fmt.Sprintf("This agent's sandbox.mode is %q: add --sandboxed to see its sandboxed runs.", mode)
			answer.lines = append(answer.lines, "", hint)
		}
		return answer, nil
	})
}

func explainTools(p *policy.Policy) offlineAnswer {
	type removal struct {
		Tool policy.Tool  `json:"tool"`
		By   policy.Layer `json:"by"`
	}
	result := struct {
		Tools   []policy.Tool `json:"tools"`
		Removed []removal     `json:"removed"`
	}{[]policy.Tool{}, []removal{}}
	table := terminal.NewTable(
		terminal.Column{Title: "TOOL"},
		terminal.Column{Title: "ALLOWED"},
		terminal.Column{Title: "REMOVED BY"},
	)
	for _, tool := range policy.Builtin() {
		layer := p.RemovedBy(string(tool))
		if layer == "" {
			result.Tools = append(result.Tools, tool)
			table.Add(tool, "yes", "")
		} else {
			result.Removed = append(result.Removed, removal{tool, layer})
			table.Add(tool, "no", layer)
		}
	}
	return offlineAnswer{result, table.Lines(0)}
}

func explainPromptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prompt",
		Short:   "Print the system prompt that a run would get; skills and files that are left out go to stderr",
		Example: examples("brood explain prompt --agent main --depth 1"),
	}
	options := runFlags(cmd)
	return offlineCommand(cmd, func(cfg *config.Config) (offlineAnswer, error) {
		query, err := options.policyQuery(cfg)
		if err != nil {
			return offlineAnswer{}, err
		}
		return explainPrompt(cfg, query, plainLogger(cmd.ErrOrStderr()))
	})
}

func explainPrompt(cfg *config.Config, query policy.Query, log *slog.Logger) (offlineAnswer, error) {
	sessionKey, err := sessionKeyFor(cfg, query)
	if err != nil {
		return offlineAnswer{}, err
	}
	query.Sandboxed = query.Sandboxed || policy.Sandboxed(query.Agent, sessionKey)
	held, err := rightsFor(cfg, query)
	if err != nil {
		return offlineAnswer{}, err
	}
	box := tools.NewBox(tools.Host{Log: log})
	defer box.Close()
	env := &tools.Env{
		Box:       box,
		Config:    cfg,
		Agent:     query.Agent,
		Policy:    policy.For(cfg, query),
		Sandboxed: query.Sandboxed,
		Record:    &storev1.RunRecord{Spec: &storev1.Spec{Rights: held}},
		Session:   &broodv1.Session{Key: sessionKey, Depth: int32(query.Depth)},
	}
	var result struct {
		Prompt string   `json:"prompt"`
		Tools  []string `json:"tools"`
	}
	for _, tool := range box.Offered(env) {
		result.Tools = append(result.Tools, tool.Name)
	}
	result.Prompt = prompt.System(env, result.Tools).String()
	return offlineAnswer{result, []string{result.Prompt}}, nil
}

// rightsFor gives the rights of the run's user. Anyone but the operator counts as new, and so has no notes.
func rightsFor(cfg *config.Config, query policy.Query) (*storev1.Rights, error) {
	held := rights.Operator()
	if query.Origin.GetChannel() != "" {
		user, err := route.UserOf(cfg, query.Origin)
		if err != nil {
			return nil, err
		}
		if user != rights.OperatorUser {
			held = user.Rights(uid.New())
		}
	}
	return rights.Narrow(held, &storev1.Rights{Origin: query.Origin}), nil
}

// sessionKeyFor gives the key of the session that the run would be in. A child's lacks its random end.
func sessionKeyFor(cfg *config.Config, query policy.Query) (string, error) {
	switch {
	case query.Depth > 0:
		return "agent:" + query.Agent.ID + ":subagent:", nil
	case query.Origin.GetChannel() != "":
		return route.KeyFor(cfg, query.Agent, query.Origin)
	default:
		return route.MainKey(query.Agent.ID), nil
	}
}

// plainLogger logs at every level, with neither time nor level.
func plainLogger(w io.Writer) *slog.Logger {
	withoutTimeAndLevel := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey || attr.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return attr
	}
	options := &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: withoutTimeAndLevel}
	return slog.New(slog.NewTextHandler(w, options))
}
