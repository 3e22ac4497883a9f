package cli

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/schedule"
)

func cronAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [TEXT]",
		Short: "Schedule a message or a workflow",
		Example: examples(
			"brood cron add --id morning --cron '0 7 * * 1-5' --tz Europe/Berlin --channel owner Sum up the night",
			"brood cron add --at 20m --session main Remind me of the oven",
			"brood cron add --every 6h --workflow triage.lobster --arg label=bug",
		),
	}
	options := jobFlags(cmd)
	cmd.MarkFlagsOneRequired("at", "every", "cron")
	flags := cmd.Flags()
	id := flags.String("id", "", "the job's id (default a new one)")
	replace := flags.Bool("replace", false, "replace the job that has this id")
	workflowPath := flags.String("workflow", "", "run this workflow `file`, as it is now, in place of TEXT")
	workflowArgs := workflowArgFlags(cmd)
	var user string
	userFlag(cmd, &user)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) (err error) {
		job := options.job()
		job.Id = *id
		job.Schedule, err = options.when.parse(time.Now())
		if err != nil {
			return clierr.Usage(err)
		}
		hasText := len(args) > 0
		hasWorkflow := *workflowPath != ""
		switch {
		case hasText == hasWorkflow:
			return clierr.Usagef("add needs either TEXT or --workflow")
		case hasText:
			job.Message, err = readText(ctx, cmd, args)
		default:
			job.Workflow, err = workflowArgs.source(*workflowPath)
		}
		if err != nil {
			return err
		}
		answer, err := r.once.AddJob(ctx, &broodv1.AddJobRequest{Job: job, Replace: *replace, User: user})
		if err != nil {
			return err
		}
		next := answer.GetJob().GetStatus().GetNextRunAt()
		return r.report(answer, "Job %s is next due at %s, %s.",
			answer.GetJob().GetId(), next.AsTime().Format(time.RFC3339), humanize.FromNow(next))
	})
}

// jobOptions hold the flags that adding and editing a job share.
type jobOptions struct {
	when                          *scheduleOptions
	alerts                        *alertOptions
	name, agent, session          string
	model, thinking               string
	channel, to, account, webhook string
	tools                         []string
	timeout                       time.Duration
	keep                          bool
}

func jobFlags(cmd *cobra.Command) *jobOptions {
	o := &jobOptions{when: scheduleFlags(cmd), alerts: alertFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "", "what to call it")
	flags.StringVar(&o.agent, "agent", "", "the agent (default the config's default)")
	flags.StringVar(&o.session, "session", "isolated",
		"isolated for a new session each time, else a session's name, such as main")
	flags.StringVar(&o.model, "model", "", "the model, in place of the agent's")
	flags.StringVar(&o.thinking, "thinking", "", "the level of thinking")
	flags.StringSliceVar(&o.tools, "tools", nil, "allow only these tools")
	flags.DurationVar(&o.timeout, "timeout", 0, "end a run after this long (default 1h)")
	flags.StringVar(&o.channel, "channel", "", "send the result to a chat: owner, last, or a platform with --to")
	flags.StringVar(&o.to, "to", "", "the chat's id")
	flags.StringVar(&o.account, "account", "", "the platform's account")
	flags.StringVar(&o.webhook, "webhook", "", "post the result to this `URL`")
	flags.BoolVar(&o.keep, "keep", false, "keep a one-time job after it has run")
	return o
}

// job has all that the flags say but the schedule.
func (o *jobOptions) job() *broodv1.Job {
	job := &broodv1.Job{
		Name: o.name, AgentId: o.agent, Model: o.model, Thinking: o.thinking, Tools: o.tools, Keep: o.keep,
		// The server judges the range, so a value beyond it must stay beyond it.
		TimeoutSeconds: int32(max(min(math.Ceil(o.timeout.Seconds()), math.MaxInt32), -1)),
		FailureAlert:   o.alerts.alert(),
	}
	if !strings.EqualFold(o.session, "isolated") {
		job.SessionKey = o.session
	}
	if o.channel != "" || o.to != "" {
		job.Chat = &broodv1.ChatTarget{Channel: o.channel, To: o.to, AccountId: o.account}
	}
	if o.webhook != "" {
		job.Webhook = &broodv1.Webhook{Url: o.webhook}
	}
	return job
}

// scheduleOptions hold the flags that say when a job runs.
type scheduleOptions struct{ at, every, cron, zone string }

func scheduleFlags(cmd *cobra.Command) *scheduleOptions {
	o := &scheduleOptions{}
	flags := cmd.Flags()
	flags.StringVar(&o.at, "at", "", "run once, at this `time` or after this long (20m)")
	flags.StringVar(&o.every, "every", "", "run at this `interval`, such as 30m or 1d")
	flags.StringVar(&o.cron, "cron", "", "run by this `expression`: five fields, or six with seconds first")
	flags.StringVar(&o.zone, "tz", "", "the time `zone` of --cron (default the agent's) or --at (default UTC)")
	cmd.MarkFlagsMutuallyExclusive("at", "every", "cron")
	return o
}

func (o *scheduleOptions) parse(now time.Time) (*broodv1.Schedule, error) {
	switch {
	case o.every != "":
		interval, err := schedule.ParseInterval(o.every)
		return &broodv1.Schedule{Every: durationpb.New(interval), Timezone: o.zone}, err
	case o.at != "":
		due, err := o.parseAt(now)
		return &broodv1.Schedule{At: timestamppb.New(due)}, err
	default:
		return &broodv1.Schedule{Cron: o.cron, Timezone: o.zone}, nil
	}
}

// parseAt reads --at as a time, or else as a delay.
func (o *scheduleOptions) parseAt(now time.Time) (time.Time, error) {
	zone, err := schedule.Zone(cmp.Or(o.zone, "UTC"))
	if err != nil {
		return now, err
	}
	due, timeErr := schedule.ParseTime(o.at, zone)
	if timeErr == nil {
		return due, nil
	}
	// A bare number could be an hour, a year or a delay, so a delay needs its unit.
	hasUnit := strings.Trim(o.at, "0123456789+. ") != ""
	delay, err := schedule.ParseInterval(o.at)
	if err != nil || !hasUnit {
		return now, timeErr
	}
	return now.Add(delay), nil
}
