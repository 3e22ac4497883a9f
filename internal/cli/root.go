// Package cli is the brood command: its flags, its help and what it prints, with one file for each command or small
// group. The work behind the commands is in the packages below this one, and in package client.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

// A group is one heading of `brood --help`.
type group struct {
	title    string
	commands []*cobra.Command
}

// groups lists every command, in the order of the help.
func groups() []group {
	return []group{
		{"Run brood:", []*cobra.Command{
			demoCommand(), upCommand(), serveCommand(),
		}},
		{"Give agents work:", []*cobra.Command{
			sendCommand(), chatCommand(), spawnCommand(), workflowCommand(), mcpCommand(), acpCommand(),
			filesCommand(), steerCommand(), stopCommand(), retryCommand(), forkCommand(), approvalsCommand(),
			questionsCommand(), lessonsCommand(),
		}},
		{"Schedule work:", []*cobra.Command{
			cronCommand(), heartbeatCommand(),
		}},
		{"Look at the work:", []*cobra.Command{
			consoleCommand(), psCommand(), treeCommand(), sessionsCommand(), historyCommand(), inspectCommand(),
			diffCommand(), usageCommand(), lanesCommand(), deliveriesCommand(), auditCommand(),
		}},
		{"Set up:", []*cobra.Command{
			initCommand(), configCommand(), modelsCommand(), channelsCommand(), pairingCommand(), explainCommand(),
			keysCommand(), usersCommand(), doctorCommand(), versionCommand(),
		}},
	}
}

// Main runs a command line and returns its exit code.
func Main(args []string) int { return execute(args, os.Stdin, os.Stdout, os.Stderr) }

func execute(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// What fails before this hook is a wrong command, flag or argument.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "brood:", strings.TrimSpace(terminal.Printable(clierr.Describe(err))))
	if !parsed {
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
		return clierr.ExitUsage
	}
	return clierr.ExitCode(err)
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "brood",
		Short: "brood runs teams of AI agents as a durable, distributed service.",
		Example: examples(
			"brood demo",
			"brood up",
			`brood send "Compare three Go routers, with one sub-agent for each"`,
		),
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	lastTitle := ""
	for _, g := range groups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
		lastTitle = g.title
	}
	root.SetHelpCommandGroupID(lastTitle)
	root.SetCompletionCommandGroupID(lastTitle)
	return root
}

// examples lays command lines out for a command's help.
func examples(lines ...string) string { return terminal.Indent(strings.Join(lines, "\n")) }

// parentCommand makes a command that only holds others. Without one of them it is wrong usage.
func parentCommand(use, short string, children ...*cobra.Command) *cobra.Command {
	var names, allExamples []string
	for _, child := range children {
		names = append(names, child.Name())
		allExamples = append(allExamples, child.Example)
	}
	cmd := &cobra.Command{Use: use, Short: short, Example: strings.Join(allExamples, "\n"), Args: cobra.NoArgs}
	cmd.RunE = func(*cobra.Command, []string) error {
		return clierr.Usagef("%s needs a command: %s", use, strings.Join(names, " or "))
	}
	cmd.AddCommand(children...)
	return cmd
}
