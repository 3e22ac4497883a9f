package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
)

// editedBy gives the flags that change each field of a job, but for its message and its webhook.
var editedBy = map[string][]string{
	"name":           {"name"},
	"agentId":        {"agent"},
	"schedule":       {"at", "every", "cron"},
	"sessionKey":     {"session"},
	"model":          {"model"},
	"thinking":       {"thinking"},
	"tools":          {"tools"},
	"timeoutSeconds": {"timeout"},
	"keep":           {"keep"},
	"chat":           {"channel"},
	"failureAlert":   alertFlagNames,
}

func cronEditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit ID [TEXT]",
		Short: "Change what is given of a job, and keep the rest",
		Example: examples(
			"brood cron edit morning --cron '30 6 * * 1-5' --tz Europe/Berlin",
			"brood cron edit morning --model '' Sum up the night in three lines",
		),
	}
	options := jobFlags(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		request, err := editRequest(ctx, cmd, options, args)
		if err != nil {
			return err
		}
		answer, err := r.once.EditJob(ctx, request)
		if err != nil {
			return err
		}
		return r.report(answer, "Changed job %s. Next run: %s.", request.GetId(), nextRunOf(answer.GetJob()))
	})
}

func editRequest(
	ctx context.Context, cmd *cobra.Command, options *jobOptions, args []string,
) (_ *broodv1.EditJobRequest, err error) {
	if len(args) == 0 {
		return nil, clierr.Usagef("edit needs a job's ID")
	}
	job := options.job()
	fields := editedFields(cmd, job)
	if slices.Contains(fields, "schedule") {
		job.Schedule, err = options.when.parse(time.Now())
		if err != nil {
			return nil, clierr.Usage(err)
		}
	}
	if len(args) > 1 {
		fields = append(fields, "message")
		job.Message, err = readText(ctx, cmd, args[1:])
		if err != nil {
			return nil, err
		}
	}
	isGiven := cmd.Flags().Changed
	switch {
	case isGiven("tz") && job.GetSchedule() == nil:
		return nil, clierr.Usagef("--tz needs --cron or --at")
	case (isGiven("to") || isGiven("account")) && options.channel == "":
		return nil, clierr.Usagef("--to and --account need --channel")
	case len(fields) == 0:
		return nil, clierr.Usagef("edit needs TEXT, or a flag that says what to change")
	}
	return &broodv1.EditJobRequest{Id: args[0], Job: job, Fields: fields}, nil
}

// editedFields names the fields whose flags were given.
func editedFields(cmd *cobra.Command, job *broodv1.Job) []string {
	var fields []string
	for field, flags := range editedBy {
		if slices.ContainsFunc(flags, cmd.Flags().Changed) {
			fields = append(fields, field)
		}
	}
	switch {
	case job.GetWebhook() != nil:
		return append(fields, "webhook.url") // its secret stays
	case cmd.Flags().Changed("webhook"):
		return append(fields, "webhook")
	default:
		return fields
	}
}
