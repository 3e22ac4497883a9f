package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [RUN]",
		Short: "List a run's model calls, or print what one sent",
		Long: `List a run's model calls, failed ones too; without RUN, those of the latest tree's root.
With --call, print the request that one of them sent: indented on a terminal, and otherwise byte for byte.`,
		Example: examples("brood inspect 3f9a1c07", "brood inspect 3f9a1c07 --call 2 > request.json"),
		Args:    cobra.MaximumNArgs(1),
	}
	number := cmd.Flags().Int32("call", 0, "print the request of the call with this `number`")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		run, err := r.namedOrLatestRun(ctx, args)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("call") {
			return r.printRequest(ctx, &broodv1.GetCallRequestRequest{Id: run.GetId(), Number: *number})
		}
		answer, err := fetchAll(ctx, r.once.ListCalls, &broodv1.ListCallsRequest{Id: run.GetId()})
		if err != nil {
			return err
		}
		return r.table(answer, runview.Calls(answer.GetCalls()), "No model call of this run has ended.")
	})
}

func (r *remote) printRequest(ctx context.Context, request *broodv1.GetCallRequestRequest) error {
	answer, err := r.once.GetCallRequest(ctx, request, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	switch {
	case err != nil:
		return err
	case r.json:
		return terminal.PrintJSON(r.out, answer)
	case terminal.IsTerminal(r.out):
		var indented bytes.Buffer
		if err := json.Indent(&indented, []byte(answer.GetBody()), "", "  "); err != nil {
			return err
		}
		return terminal.PrintText(r.out, indented.String())
	default:
		_, err = io.WriteString(r.out, answer.GetBody())
		return err
	}
}
