package cli

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff RUN RUN",
		Short:   "Compare two trees: their replies, calls, time and cost",
		Example: examples("brood diff 3f9a1c07 8b20e4d1"),
		Args:    cobra.ExactArgs(2),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) (err error) {
		var trees [2]*broodv1.GetTreeResponse
		for i, id := range args {
			trees[i], err = fetchAll(ctx, r.once.GetTree, &broodv1.GetTreeRequest{Id: id})
			if err != nil {
				return err
			}
		}
		if r.json {
			return printTrees(r.out, trees)
		}
		width, _ := terminal.Size(r.out)
		return terminal.PrintLines(r.out, runview.Compare(trees[0].GetRuns(), trees[1].GetRuns(), time.Now(), width))
	})
}

func printTrees(out io.Writer, trees [2]*broodv1.GetTreeResponse) (err error) {
	var both struct {
		Trees [2]json.RawMessage `json:"trees"`
	}
	for i, tree := range trees {
		both.Trees[i], err = protojson.Marshal(tree)
		if err != nil {
			return err
		}
	}
	return terminal.PrintJSON(out, both)
}
