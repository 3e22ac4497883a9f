package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List who made keys, decided approvals, stopped work, erased users or signed in",
		Example: examples("brood audit --since 7d", "brood audit --project shop --action user-erased"),
		Args:    cobra.NoArgs,
	}
	request := &broodv1.ListAuditRequest{}
	limit := limitFlag(cmd)
	cmd.Flags().StringVar(&request.Project, "project", "", "only what was done in the project with this `name`")
	enumFlag(cmd, &request.Action, "action", "only this `action`")
	since := cmd.Flags().String("since", "", "list from this `time`: an age (24h, 7d), a date in UTC, or RFC 3339")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		from, err := parseTime("since", *since, time.Now())
		if err != nil {
			return err
		}
		request.Since = from
		answer, err := fetchFirst(ctx, limit, r.once.ListAudit, request)
		if err != nil {
			return err
		}
		defer limit.noteRowsLeftOut(r.printer)
		return r.table(answer, auditTable(answer.GetEntries()), "The audit log has no such entries.")
	})
}

func auditTable(entries []*broodv1.AuditEntry) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "TIME"},
		terminal.Column{Title: "WHO"},
		terminal.Column{Title: "ACTION"},
		terminal.Column{Title: "PROJECT", DropOrder: 2},
		terminal.Column{Title: "SUBJECT"},
		terminal.Column{Title: "DETAIL", DropOrder: 1},
	)
	for _, entry := range entries {
		who := entry.GetActor()
		if entry.GetActorName() != "" {
			who += " (" + entry.GetActorName() + ")"
		}
		action := record.Word(entry.GetAction())
		when := humanize.DateTime(entry.GetAt())
		table.Add(when, who, action, entry.GetProject(), entry.GetSubject(), entry.GetDetail())
	}
	return table
}
