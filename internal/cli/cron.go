package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/schedule"
)

func cronCommand() *cobra.Command {
	cmd := cronListCommand()
	cmd.Use = "cron"
	cmd.Short = "List, add, edit and run scheduled jobs"
	cmd.Example = examples(
		"brood cron",
		"brood cron add --cron '0 7 * * 1-5' --tz Europe/Berlin Sum up the night",
		"brood cron import jobs.json",
	)
	cmd.AddCommand(
		cronListCommand(),
		cronAddCommand(),
		cronEditCommand(),
		cronImportCommand(),
		cronRunCommand(),
		cronRunsCommand(),
		cronSwitchCommand("enable", "Let a job run again"),
		cronSwitchCommand("disable", "Keep a job from running"),
		cronRemoveCommand(),
		cronNextCommand(),
	)
	return cmd
}

func cronListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List jobs",
		Example: examples("brood cron list --agent main"),
		Args:    cobra.NoArgs,
	}
	request := &broodv1.ListJobsRequest{}
	cmd.Flags().StringVar(&request.AgentId, "agent", "", "only this agent's")
	ownerFlags(cmd, &request.Project, &request.User)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListJobs, request)
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "ID"},
			terminal.Column{Title: "AGENT", DropOrder: 1},
			terminal.Column{Title: "USER", DropOrder: 3},
			terminal.Column{Title: "SCHEDULE", MinWidth: 16},
			terminal.Column{Title: "NEXT", MinWidth: 12},
			terminal.Column{Title: "LAST", DropOrder: 2},
			terminal.Column{Title: "NAME", MinWidth: 16},
		)
		for _, job := range answer.GetJobs() {
			last := cmp.Or(record.Word(job.GetStatus().GetLast().GetState()), "-")
			name := cmp.Or(job.GetName(), job.GetMessage(), job.GetWorkflow().GetEntry())
			when := schedule.Describe(job.GetSchedule())
			table.Add(job.GetId(), job.GetAgentId(), cmp.Or(job.GetUser(), "-"), when, nextRunOf(job), last, name)
		}
		return r.table(answer, table, "No jobs.")
	})
}

func nextRunOf(job *broodv1.Job) string {
	status := job.GetStatus()
	switch {
	case status.GetCurrent() != nil:
		return "running"
	case status.GetDisabledBecause() != "":
		return "disabled: " + status.GetDisabledBecause()
	case job.GetDisabled():
		return "disabled"
	default:
		return humanize.FromNow(status.GetNextRunAt())
	}
}

// jobCommand makes a command that takes one job's id.
func jobCommand(verb, short string, run func(ctx context.Context, r *remote, id string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " ID",
		Short:   short,
		Example: examples("brood cron " + verb + " morning"),
		Args:    oneArg("ID"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error { return run(ctx, r, args[0]) })
}

func cronRunCommand() *cobra.Command {
	return jobCommand("run", "Make a job due now", func(ctx context.Context, r *remote, id string) error {
		answer, err := r.once.RunJob(ctx, &broodv1.RunJobRequest{Id: id})
		if err != nil {
			return err
		}
		return r.report(answer, "Job %s is due now. `brood cron runs %s` will have the result.", id, id)
	})
}

func cronSwitchCommand(verb, short string) *cobra.Command {
	return jobCommand(verb, short, func(ctx context.Context, r *remote, id string) error {
		answer, err := r.once.SwitchJob(ctx, &broodv1.SwitchJobRequest{Id: id, Disabled: verb == "disable"})
		if err != nil {
			return err
		}
		return r.report(answer, "Job %s is %sd.", id, verb)
	})
}

func cronRemoveCommand() *cobra.Command {
	cmd := jobCommand("remove", "Delete a job", func(ctx context.Context, r *remote, id string) error {
		answer, err := r.once.RemoveJob(ctx, &broodv1.RemoveJobRequest{Id: id})
		if err != nil {
			return err
		}
		return r.report(answer, "Removed job %s.", id)
	})
	cmd.Aliases = []string{"rm"}
	return cmd
}

func cronRunsCommand() *cobra.Command {
	const short = "Show a job's runs of the last seven days"
	return jobCommand("runs", short, func(ctx context.Context, r *remote, id string) error {
		answer, err := fetchAll(ctx, r.once.ListFirings, &broodv1.ListFiringsRequest{Id: id})
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "DUE"},
			terminal.Column{Title: "RUN", DropOrder: 2},
			terminal.Column{Title: "STATE"},
			terminal.Column{Title: "COST", AlignRight: true, DropOrder: 1},
			terminal.Column{Title: "RESULT", MinWidth: 16},
		)
		for _, firing := range answer.GetFirings() {
			table.Add(
				firing.GetDueAt().AsTime().Format(time.RFC3339),
				record.ShortID(firing.GetRunId()),
				record.Word(firing.GetState()),
				record.FormatCost(firing),
				firing.GetSummary(),
			)
		}
		return r.table(answer, table, "No run of this job has ended yet.")
	})
}

func cronNextCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "next",
		Short:   "Print when a cron expression is next due, in UTC",
		Example: examples("brood cron next --cron '30 2 * * *' --tz America/New_York --from 2026-03-08T05:00:00Z"),
		Args:    cobra.NoArgs,
	}
	when := &broodv1.Schedule{}
	asJSON := jsonFlag(cmd)
	cmd.Flags().StringVar(&when.Cron, "cron", "", "five fields, or six with seconds first")
	cmd.Flags().StringVar(&when.Timezone, "tz", "", "the time `zone` (default this machine's)")
	fromText := cmd.Flags().String("from", "", "the `time` to look from (default now)")
	_ = cmd.MarkFlagRequired("cron")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		from, err := schedule.ParseTime(cmp.Or(*fromText, time.Now().Format(time.RFC3339)), time.UTC)
		if err != nil {
			return clierr.Usage(err)
		}
		next, err := schedule.Next(when, from)
		if err != nil {
			return clierr.Usage(err)
		}
		if next.IsZero() {
			return errors.New("this expression has no time in the next five years")
		}
		answer := struct {
			Next time.Time `json:"next"`
		}{next.UTC()}
		return newPrinter(cmd, *asJSON).report(answer, "%s", answer.Next.Format(time.RFC3339))
	}
	return cmd
}
