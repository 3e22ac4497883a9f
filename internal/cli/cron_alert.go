package cli

import (
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// alertOptions hold the flags that set a job's failure alert.
type alertOptions struct {
	isGiven                       func(flag string) bool
	off                           bool
	after                         int32
	cooldown                      time.Duration
	channel, to, account, webhook string
}

var alertFlagNames = []string{
	"no-alert", "alert-after", "alert-cooldown", "alert-channel", "alert-to", "alert-account", "alert-webhook",
}

func alertFlags(cmd *cobra.Command) *alertOptions {
	flags := cmd.Flags()
	o := &alertOptions{isGiven: flags.Changed}
	flags.BoolVar(&o.off, "no-alert", false, "send no alerts of its failures, whatever cron.failureAlert says")
	flags.Int32Var(&o.after, "alert-after", 0, "send an alert after this many failures in a row (default 2)")
	flags.DurationVar(&o.cooldown, "alert-cooldown", 0, "the least time between two alerts (default 1h)")
	flags.StringVar(&o.channel, "alert-channel", "", "send alerts to owner, last, or a platform with --alert-to")
	flags.StringVar(&o.to, "alert-to", "", "the id of the chat for alerts")
	flags.StringVar(&o.account, "alert-account", "", "the platform's account for alerts")
	flags.StringVar(&o.webhook, "alert-webhook", "", "post alerts to this `URL`")
	return o
}

// alert is nil if the flags say nothing, which leaves alerts to the config.
func (o *alertOptions) alert() *broodv1.FailureAlert {
	alert := &broodv1.FailureAlert{Off: o.off, After: o.after, WebhookUrl: o.webhook}
	if o.isGiven("alert-cooldown") {
		alert.Cooldown = durationpb.New(o.cooldown)
	}
	if o.channel != "" || o.to != "" || o.account != "" {
		alert.Chat = &broodv1.ChatTarget{Channel: o.channel, To: o.to, AccountId: o.account}
	}
	if proto.Size(alert) == 0 {
		return nil
	}
	return alert
}
