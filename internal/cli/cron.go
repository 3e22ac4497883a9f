package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/schedule"
)

func (c *client) jobs() broodv1.JobServiceClient { return broodv1.NewJobServiceClient(c) }

func cronCommand() *cobra.Command {
	cmd := cronListCommand("cron")
	cmd.Short = "List, add and run scheduled jobs"
	cmd.Example = "  brood cron\n  brood cron add --cron '0 7 * * 1-5' --tz Europe/Berlin Sum up the night\n  brood cron import jobs.json"
	cmd.AddCommand(cronListCommand("list"), cronAddCommand(), cronImportCommand(), cronRunCommand(), cronRunsCommand(),
		cronSwitchCommand("enable", "Let a job run again", false), cronSwitchCommand("disable", "Keep a job from running", true),
		cronRemoveCommand(), cronNextCommand())
	return cmd
}

// when gives a time as its distance from now.
func when(t *timestamppb.Timestamp) string {
	switch until := time.Until(t.AsTime()); {
	case t == nil:
		return "-"
	case until > 0:
		return "in " + formatDuration(until)
	default:
		return formatDuration(-until) + " ago"
	}
}

func cronListCommand(use string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: "List jobs", Example: "  brood cron list --agent main", Args: cobra.NoArgs}
	agent := cmd.Flags().String("agent", "", "only this agent's")
	return clientCommand(cmd, func(ctx context.Context, c *client, _ []string) error {
		answer, err := allPages(func(token string) (*broodv1.ListJobsResponse, error) {
			return c.jobs().ListJobs(ctx, &broodv1.ListJobsRequest{AgentId: *agent, PageSize: pageSize, PageToken: token})
		})
		if err != nil {
			return err
		}
		t := newTable(column{title: "ID"}, column{title: "AGENT", yield: 1}, column{title: "SCHEDULE", least: 16}, column{title: "NEXT", least: 12},
			column{title: "LAST", yield: 2}, column{title: "NAME", least: 16})
		for _, j := range answer.GetJobs() {
			status := j.GetStatus()
			next := when(status.GetNextRunAt())
			switch why := status.GetDisabledBecause(); {
			case status.GetCurrent() != nil:
				next = "running"
			case why != "":
				next = "disabled: " + why
			case j.GetDisabled():
				next = "disabled"
			}
			t.add(j.GetId(), j.GetAgentId(), schedule.Describe(j.GetSchedule()), next, cmp.Or(record.Word(status.GetLast().GetState()), "-"),
				cmp.Or(j.GetName(), j.GetMessage(), j.GetWorkflow().GetEntry()))
		}
		return c.list(answer, t, "No jobs.")
	})
}

// jobCommand makes a command that takes one job's id.
func jobCommand(verb, short string, run func(ctx context.Context, c *client, id string) error) *cobra.Command {
	return clientCommand(&cobra.Command{Use: verb + " ID", Short: short, Example: "  brood cron " + verb + " morning", Args: needs("ID", 1)},
		func(ctx context.Context, c *client, args []string) error { return run(ctx, c, args[0]) })
}

func cronRunCommand() *cobra.Command {
	return jobCommand("run", "Make a job due now", func(ctx context.Context, c *client, id string) error {
		answer, err := c.jobs().RunJob(ctx, &broodv1.RunJobRequest{Id: id})
		if err != nil {
			return err
		}
		return c.report(answer, "Job %s is due now. `brood cron runs %s` will have the result.", id, id)
	})
}

func cronSwitchCommand(verb, short string, disabled bool) *cobra.Command {
	return jobCommand(verb, short, func(ctx context.Context, c *client, id string) error {
		answer, err := c.jobs().SwitchJob(ctx, &broodv1.SwitchJobRequest{Id: id, Disabled: disabled})
		if err != nil {
			return err
		}
		return c.report(answer, "Job %s is %sd.", id, verb)
	})
}

func cronRemoveCommand() *cobra.Command {
	cmd := jobCommand("remove", "Delete a job", func(ctx context.Context, c *client, id string) error {
		answer, err := c.jobs().RemoveJob(ctx, &broodv1.RemoveJobRequest{Id: id})
		if err != nil {
			return err
		}
		return c.report(answer, "Removed job %s.", id)
	})
	cmd.Aliases = []string{"rm"}
	return cmd
}

func cronRunsCommand() *cobra.Command {
	return jobCommand("runs", "Show a job's runs of the last seven days", func(ctx context.Context, c *client, id string) error {
		answer, err := allPages(func(token string) (*broodv1.ListFiringsResponse, error) {
			return c.jobs().ListFirings(ctx, &broodv1.ListFiringsRequest{Id: id, PageSize: pageSize, PageToken: token})
		})
		if err != nil {
			return err
		}
		t := newTable(column{title: "DUE"}, column{title: "RUN", yield: 2}, column{title: "STATE"}, column{title: "COST", right: true, yield: 1},
			column{title: "RESULT", least: 16})
		for _, f := range answer.GetFirings() {
			t.add(f.GetDueAt().AsTime().Format(time.RFC3339), record.ShortID(f.GetRunId()), record.Word(f.GetState()),
				record.FormatCost(f), f.GetSummary())
		}
		return c.list(answer, t, "No run of this job has ended yet.")
	})
}

func cronNextCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "next", Short: "Print when a cron expression is next due, in UTC", Args: cobra.NoArgs,
		Example: "  brood cron next --cron '30 2 * * *' --tz America/New_York --from 2026-03-08T05:00:00Z",
	}
	s, asJSON := &broodv1.Schedule{}, jsonFlag(cmd)
	cmd.Flags().StringVar(&s.Cron, "cron", "", "five fields, or six with seconds first")
	cmd.Flags().StringVar(&s.Timezone, "tz", "", "the time `zone` (default this machine's)")
	from := cmd.Flags().String("from", "", "the `time` to look from (default now)")
	_ = cmd.MarkFlagRequired("cron")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		now, timeErr := schedule.ParseTime(cmp.Or(*from, time.Now().Format(time.RFC3339)), time.UTC)
		next, err := schedule.Next(s, now)
		switch err = cmp.Or(timeErr, err); {
		case err != nil:
			return usageError{err}
		case next.IsZero():
			return errors.New("this expression has no time in the next five years")
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), map[string]time.Time{"next": next.UTC()})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), next.UTC().Format(time.RFC3339))
		return err
	}
	return cmd
}
