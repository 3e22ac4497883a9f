// Package cli is the brood command: one file for each command or small group.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The exit codes other than success.
const (
	exitFailure = 1
	exitUsage   = 2 // wrong usage or config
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
			sendCommand(), chatCommand(), spawnCommand(), workflowCommand(), mcpCommand(), acpCommand(), steerCommand(), stopCommand(), retryCommand(), approvalsCommand(),
		}},
		{"Keep agents on duty:", []*cobra.Command{
			cronCommand(), heartbeatCommand(),
		}},
		{"Look at the work:", []*cobra.Command{
			consoleCommand(), psCommand(), treeCommand(), sessionsCommand(), historyCommand(), usageCommand(), lanesCommand(), deliveriesCommand(),
		}},
		{"Set up:", []*cobra.Command{
			initCommand(), configCommand(), modelsCommand(), channelsCommand(),
			pairingCommand(), explainCommand(), doctorCommand(), versionCommand(),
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
	fmt.Fprintln(stderr, "brood:", strings.TrimSpace(printable(describe(err))))
	if !parsed {
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	if _, wrong := errors.AsType[usageError](err); wrong || !parsed || status.Code(err) == codes.InvalidArgument {
		return exitUsage
	}
	return exitFailure
}

// describe gives an error's text without the wrapping that gRPC adds.
func describe(err error) string {
	if errors.Is(err, context.Canceled) || status.Code(err) == codes.Canceled {
		return "interrupted"
	}
	return status.Convert(err).Message()
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "brood",
		Short: "brood runs teams of AI agents as a durable, distributed service.",
		Example: `  brood demo
  brood up
  brood send "Compare three Go routers, with one sub-agent for each"`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	last := ""
	for _, g := range groups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
		last = g.title
	}
	root.SetHelpCommandGroupID(last)
	root.SetCompletionCommandGroupID(last)
	return root
}

// A usageError is wrong usage or a wrong config. It exits with exitUsage.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
