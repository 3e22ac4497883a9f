package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

const (
	beatPollEvery = 200 * time.Millisecond
	// beatPickupWithin is how long a running heartbeat service may take to begin a beat that was asked for.
	beatPickupWithin = 5 * time.Second
)

func heartbeatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "heartbeat",
		Short:   "Show each agent's last and next beat, or run one",
		Example: examples("brood heartbeat", "brood heartbeat run --agent main", "brood heartbeat alerts"),
		Args:    cobra.NoArgs,
	}
	agent := cmd.Flags().String("agent", "", "only this agent's")
	cmd.AddCommand(heartbeatRunCommand(), alertsCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListHeartbeats, &broodv1.ListHeartbeatsRequest{AgentId: *agent})
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "AGENT"},
			terminal.Column{Title: "EVERY", DropOrder: 2},
			terminal.Column{Title: "NEXT"},
			terminal.Column{Title: "EVENTS", AlignRight: true, DropOrder: 1},
			terminal.Column{Title: "LAST"},
			terminal.Column{Title: "OUTCOME"},
			terminal.Column{Title: "DETAIL", MinWidth: 16},
		)
		for _, heartbeat := range answer.GetHeartbeats() {
			every := "off"
			if heartbeat.GetEvery() != nil {
				every = humanize.Duration(heartbeat.GetEvery().AsDuration())
			}
			latest := cmp.Or(heartbeat.GetCurrent(), heartbeat.GetLast())
			table.Add(
				heartbeat.GetAgentId(),
				every,
				humanize.FromNow(heartbeat.GetNextAt()),
				heartbeat.GetEvents(),
				humanize.FromNow(latest.GetAt()),
				cmp.Or(record.Word(latest.GetOutcome()), "-"),
				latest.GetDetail(),
			)
		}
		return r.table(answer, table, "No heartbeat service has started yet.")
	})
}

func heartbeatRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Run a beat now, and wait for it",
		Example: examples("brood heartbeat run --agent main"),
		Args:    cobra.NoArgs,
	}
	agent := cmd.Flags().String("agent", "", "the agent (default the config's default)")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		asked, err := r.once.RunHeartbeat(ctx, &broodv1.RunHeartbeatRequest{AgentId: *agent})
		if err != nil {
			return err
		}
		beat, err := r.awaitBeat(ctx, asked.GetHeartbeat(), asked.GetAskedAt().AsTime())
		if err != nil {
			return err
		}
		switch {
		case beat.GetOutcome() == broodv1.BeatOutcome_BEAT_OUTCOME_FAILED:
			return errors.New("the beat failed: " + beat.GetDetail())
		case beat.GetDetail() == "":
			return r.report(beat, "%s", record.Word(beat.GetOutcome()))
		default:
			return r.report(beat, "%s: %s", record.Word(beat.GetOutcome()), beat.GetDetail())
		}
	})
}

// awaitBeat polls a heartbeat until a beat from askedAt on has ended.
func (r *remote) awaitBeat(
	ctx context.Context, heartbeat *broodv1.Heartbeat, askedAt time.Time,
) (*broodv1.Beat, error) {
	request := &broodv1.ListHeartbeatsRequest{AgentId: heartbeat.GetAgentId()}
	start := time.Now()
	for heartbeat.GetLast().GetAt().AsTime().Before(askedAt) {
		current := heartbeat.GetCurrent()
		if current.GetDetail() != "" {
			r.notice("The beat waits: " + current.GetDetail() + ".")
		} else if current == nil && time.Since(start) > beatPickupWithin {
			r.notice("Waiting for a heartbeat service to take it up.")
		}
		time.Sleep(beatPollEvery)
		answer, err := r.patient.ListHeartbeats(ctx, request)
		if err != nil {
			return nil, err
		}
		if len(answer.GetHeartbeats()) > 0 {
			heartbeat = answer.GetHeartbeats()[0]
		}
	}
	return heartbeat.GetLast(), nil
}

func alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alerts",
		Short:   "List what beats reported in the last seven days",
		Example: examples("brood heartbeat alerts"),
		Args:    cobra.NoArgs,
	}
	agent := cmd.Flags().String("agent", "", "only this agent's")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListAlerts, &broodv1.ListAlertsRequest{AgentId: *agent})
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "WHEN"},
			terminal.Column{Title: "AGENT"},
			terminal.Column{Title: "RUN", DropOrder: 1},
			terminal.Column{Title: "SENT TO", DropOrder: 2},
			terminal.Column{Title: "TEXT", MinWidth: 24},
		)
		for _, alert := range answer.GetAlerts() {
			table.Add(
				humanize.FromNow(alert.GetAt()),
				alert.GetAgentId(),
				record.ShortID(alert.GetRunId()),
				cmp.Or(alert.GetDestination(), "nobody"),
				alert.GetText(),
			)
		}
		return r.table(answer, table, "No alerts.")
	})
}
