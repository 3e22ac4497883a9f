package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func treeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree [RUN]",
		Short: "Show a run and all below it",
		Long: `Show a run and all below it; without RUN, the latest tree.
On a terminal the view is live until the run ends. Ctrl-C leaves the run going.`,
		Example: examples("brood tree", "brood tree 3f9a1c07 --json"),
		Args:    cobra.MaximumNArgs(1),
	}
	once := cmd.Flags().Bool("once", false, "print the whole tree as it is now, even on a terminal")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		top, err := r.namedOrLatestRun(ctx, args)
		if err != nil {
			return err
		}
		if *once || r.json || !terminal.IsTerminal(r.out) || record.Ended(top) {
			return r.printTree(ctx, top)
		}
		_, err = runview.Follow(ctx, r.patient, top, r.out, runview.Never)
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	})
}

func (r *remote) printTree(ctx context.Context, top *broodv1.Run) error {
	answer, err := fetchAll(ctx, r.once.GetTree, &broodv1.GetTreeRequest{Id: top.GetId()})
	if err != nil {
		return err
	}
	if r.json {
		return terminal.PrintJSON(r.out, answer)
	}
	tree := runview.NewTree(top)
	tree.Update(answer.GetRuns())
	width, _ := terminal.Size(r.out)
	return terminal.PrintLines(r.out, append(tree.Lines(time.Now(), width, 0), runview.FileLines(top)...))
}

func (r *remote) namedOrLatestRun(ctx context.Context, args []string) (*broodv1.Run, error) {
	if len(args) == 0 {
		return r.latestRoot(ctx, "", "")
	}
	answer, err := r.once.GetRun(ctx, &broodv1.GetRunRequest{Id: args[0]})
	return answer.GetRun(), err
}

func (r *remote) latestRoot(ctx context.Context, project, user string) (*broodv1.Run, error) {
	request := &broodv1.ListRunsRequest{Roots: true, PageSize: 1, Project: project, User: user}
	answer, err := r.once.ListRuns(ctx, request)
	if err != nil {
		return nil, err
	}
	if len(answer.GetRuns()) == 0 {
		return nil, errors.New("there are no runs yet; start one with `brood send`")
	}
	return answer.GetRuns()[0], nil
}
