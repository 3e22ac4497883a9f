package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
)

// An offlineAnswer is what a command has to say, in both its forms.
type offlineAnswer struct {
	json  any
	lines []string
}

// offlineCommand makes a command that works from the config alone. Any error of run's is wrong usage.
func offlineCommand(cmd *cobra.Command, run func(*config.Config) (offlineAnswer, error)) *cobra.Command {
	configPath := configFlag(cmd)
	asJSON := jsonFlag(cmd)
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := policy.Load(configPath())
		if err != nil {
			return clierr.Usage(err)
		}
		answer, err := run(cfg)
		if err != nil {
			return clierr.Usage(err)
		}
		return newPrinter(cmd, *asJSON).report(answer.json, "%s", strings.Join(answer.lines, "\n"))
	}
	return cmd
}

func configCommand() *cobra.Command {
	check := &cobra.Command{
		Use:     "check",
		Short:   "Say which agents can answer and where, what will not work, and any other warnings",
		Example: examples("brood config check --config ~/.openclaw/openclaw.json"),
	}
	return parentCommand("config", "Check the config file", offlineCommand(check, checkConfig))
}

func checkConfig(cfg *config.Config) (offlineAnswer, error) {
	warnings := slices.Concat(cfg.Warnings, policy.Warnings(cfg))
	verdict, others := judge(cfg)
	lines := slices.Concat(verdict.lines(), []string{""}, agentTable(cfg).Lines(0), []string{""})
	for _, warning := range slices.Concat(others, policy.Warnings(cfg)) {
		lines = append(lines, "warning: "+warning)
	}
	for _, notice := range cfg.Notices {
		lines = append(lines, "note: "+notice)
	}
	if len(verdict.IgnoredKeys) > 0 {
		lines = append(lines, "not used, and not needed: "+strings.Join(verdict.IgnoredKeys, ", "))
	}
	source := cmp.Or(cfg.Path, "the defaults, as there is no config file")
	lines = append(lines, fmt.Sprintf("Loaded %s: %s, %s.",
		source, humanize.Plural(len(cfg.Agents), "agent"), humanize.Plural(len(warnings), "warning")))
	result := struct {
		Verdict  configVerdict `json:"verdict"`
		Agents   []string      `json:"agents"`
		Warnings []string      `json:"warnings"`
	}{verdict, cfg.AgentIDs(), neverNil(slices.Concat(warnings, cfg.Notices))}
	return offlineAnswer{result, lines}, nil
}

func agentTable(cfg *config.Config) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "AGENT"},
		terminal.Column{Title: "MODEL"},
		terminal.Column{Title: "WORKSPACE"},
	)
	for _, agent := range cfg.Agents {
		name := agent.ID
		if agent == cfg.DefaultAgent {
			name += " (default)"
		}
		model := "none"
		if len(agent.Models) > 0 {
			model = agent.Models[0]
		}
		if agent.Remote != nil {
			model = "remote, at " + agent.Remote.URL.Host()
		}
		table.Add(name, model, agent.Workspace)
	}
	return table
}

// neverNil makes an empty list print as [] in JSON, and not as null.
func neverNil[T any](list []T) []T { return append([]T{}, list...) }
