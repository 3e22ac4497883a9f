package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/record"
)

func approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "approvals",
		Short:   "List the runs that wait for your decision",
		Example: examples("brood approvals", "brood approvals approve 5be0c1d2", "brood approvals deny 5be0c1d2"),
		Args:    cobra.NoArgs,
	}
	cmd.AddCommand(approveCommand(), denyCommand(), grantsCommand(), revokeCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListApprovals, &broodv1.ListApprovalsRequest{})
		if err != nil {
			return err
		}
		var approvals []string
		for _, run := range answer.GetRuns() {
			approvals = append(approvals, runview.Approval(run))
		}
		return r.paragraphs(answer, approvals, "Nothing waits for approval.")
	})
}

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Allow what a run asks for",
		Example: examples(
			"brood approvals approve 5be0c1d2",
			`brood approvals approve 5be0c1d2 --response '{"region": "eu"}'`,
		),
		Args: oneArg("ID"),
	}
	always := cmd.Flags().Bool("always", false, "allow the same in future without asking")
	response := cmd.Flags().String("response", "", "the `JSON` value that the approval asks for")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *response != "" && !json.Valid([]byte(*response)) {
			return clierr.Usagef("--response is not valid JSON")
		}
		request := allowOnce(args[0], *response)
		if *always {
			request.Decision = broodv1.Decision_DECISION_ALLOW_ALWAYS
		}
		return r.decide(ctx, request, "Approved")
	})
}

func denyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "deny ID",
		Short:   "Refuse what a run asks for",
		Example: examples("brood approvals deny 5be0c1d2"),
		Args:    oneArg("ID"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		return r.decide(ctx, deny(args[0]), "Denied")
	})
}

func allowOnce(approvalID, response string) *broodv1.DecideRequest {
	return &broodv1.DecideRequest{Id: approvalID, Decision: broodv1.Decision_DECISION_ALLOW_ONCE, Response: response}
}

func deny(approvalID string) *broodv1.DecideRequest {
	return &broodv1.DecideRequest{Id: approvalID, Decision: broodv1.Decision_DECISION_DENY}
}

func (r *remote) decide(ctx context.Context, request *broodv1.DecideRequest, pastTense string) error {
	answer, err := r.patient.Decide(ctx, request)
	if err != nil {
		return err
	}
	return r.report(answer, "%s %s for run %s.", pastTense, request.GetId(), record.ShortID(answer.GetRun().GetId()))
}
