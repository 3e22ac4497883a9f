package job

import (
	"cmp"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

// writtenDestination is where OpenClaw sends word of a job's failures.
type writtenDestination struct {
	Mode, Channel, AccountID string
	To                       loose
}

// writtenAlert is a job's failureAlert, which is an object or false.
type writtenAlert struct {
	writtenDestination
	After      float64
	CooldownMs *float64
	isOff      bool
}

func (a *writtenAlert) UnmarshalJSON(data []byte) error {
	var isOn bool
	if json.Unmarshal(data, &isOn) == nil {
		a.isOff = !isOn
		return nil
	}
	type fields writtenAlert
	return json.Unmarshal(data, (*fields)(a))
}

func (w *Written) applyAlert(job *broodv1.Job) error {
	var destination writtenDestination
	if w.Delivery != nil && w.Delivery.FailureDestination != nil {
		destination = *w.Delivery.FailureDestination
	}
	if w.FailureAlert == nil && destination == (writtenDestination{}) {
		return nil
	}
	written := cmp.Or(w.FailureAlert, &writtenAlert{})
	alert := &broodv1.FailureAlert{Off: written.isOff, After: int32(max(min(written.After, maxFailures), -1))}
	if ms := written.CooldownMs; ms != nil {
		alert.Cooldown = durationpb.New(time.Duration(max(min(*ms, 1e12), -1)) * time.Millisecond)
	}
	job.FailureAlert = alert
	destination = cmp.Or(written.writtenDestination, destination)
	if destination.To != "" && (destination.Channel == "" || fold(destination.Channel) == Last) {
		destination.Channel = job.GetChat().GetChannel() // a chat's id alone is on the platform of the job's results
	}
	return destination.apply(alert)
}

func (d writtenDestination) apply(alert *broodv1.FailureAlert) error {
	switch mode := fold(d.Mode); {
	case mode == "webhook":
		alert.WebhookUrl = string(d.To)
	case mode != "" && mode != "announce":
		return refusal.New(refusal.Invalid, "the alerts' mode %.64q is not announce or webhook", d.Mode)
	case d.Channel != "" || d.To != "":
		alert.Chat = &broodv1.ChatTarget{Channel: fold(d.Channel), To: string(d.To), AccountId: d.AccountID}
	}
	return nil
}
