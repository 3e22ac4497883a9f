package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/schedule"
)

// Cron governs all schedules.
type Cron struct {
	Enabled    bool `key:"enabled"`
	SkipMissed bool `key:"skipMissedJobs"`
	// SessionRetention is how long the session of an isolated run is kept; 0 is for ever.
	SessionRetention time.Duration
	// FailureAlert is for the operator's jobs. It is nil if the file has none.
	FailureAlert *broodv1.FailureAlert
}

// Heartbeat is how an agent checks in. An agent without a timer still beats for an event.
type Heartbeat struct {
	Every time.Duration // 0 is no timer
	// NeedsChecklist is set where no heartbeat block asks for beats, so that only a HEARTBEAT.md does.
	NeedsChecklist bool
	Model          string              // as provider/model; empty is the agent's
	Target         *broodv1.ChatTarget // nil sends alerts nowhere
	Hours          *ActiveHours        // nil is always

	Prompt      string        `key:"prompt"`
	Session     string        `key:"session" as:"id"`
	Isolated    bool          `key:"isolatedSession"`
	AckMaxChars int           `key:"ackMaxChars"`
	Timeout     time.Duration `key:"timeoutSeconds" unit:"1s"`
}

// ActiveHours is a part of each day, from Start up to End, in minutes after midnight.
type ActiveHours struct {
	Start, End int
	Zone       *time.Location
}

// Contain reports whether t is within the hours.
func (h *ActiveHours) Contain(t time.Time) bool {
	if h == nil {
		return true
	}
	hour, minute, _ := t.In(h.Zone).Clock()
	minute += hour * 60
	if h.Start > h.End {
		return minute >= h.Start || minute < h.End
	}
	return minute >= h.Start && minute < h.End
}

// An interval is written as "30m", or as a number of minutes.
type interval time.Duration

// Decode implements document.Decoder.
func (i *interval) Decode(r *document.Reader, v document.Value) {
	v.Tag = `as:"id"`
	d, err := schedule.ParseInterval(r.DecodeString(v))
	if err != nil {
		r.Fail(v, "%v", err)
	}
	*i = interval(d)
}

func (l *loader) readCron() {
	l.cfg.Cron.Enabled = true
	l.Decode(l.Get(l.Root, "cron"), &l.cfg.Cron)
	kept := interval(24 * time.Hour)
	if v := l.Get(l.Root, "cron", "sessionRetention"); v.IsSet() && !l.cfg.Truthy(v.Key) {
		kept = 0
	} else {
		l.Decode(v, &kept)
	}
	l.cfg.Cron.SessionRetention = time.Duration(kept)
	if v := l.Get(l.Root, "cron", "failureAlert"); v.IsSet() {
		l.cfg.Cron.FailureAlert = l.readFailureAlert(v)
	}
}

func (l *loader) readFailureAlert(v document.Value) *broodv1.FailureAlert {
	var file struct {
		Enabled   bool                     `key:"enabled"`
		After     int32                    `key:"after" range:"1,10"`
		Cooldown  time.Duration            `key:"cooldownMs" unit:"1ms" range:"0,1e12"`
		Mode      string                   `key:"mode" enum:"announce,webhook"`
		Channel   document.Located[string] `key:"channel"`
		To        string                   `key:"to" as:"id"`
		AccountID string                   `key:"accountId" as:"id"`
	}
	file.Enabled = true
	l.Decode(v, &file)
	alert := &broodv1.FailureAlert{Off: !file.Enabled, After: file.After}
	if v.Peek("cooldownMs").IsSet() {
		alert.Cooldown = durationpb.New(file.Cooldown)
	}
	const instead = "so alerts go to each job's own chat, or to the owner"
	switch channel := fold(file.Channel.V); {
	case file.Mode == "webhook" && !document.IsHTTP(file.To):
		l.Fail(v, `with mode "webhook", to must be an http or https URL`)
	case file.Mode == "webhook":
		alert.WebhookUrl = file.To
	case file.To != "" && (channel == "" || channel == "owner" || channel == "last"):
		l.Warn(v, "has a chat's id and no platform as its channel, "+instead)
	case channel == "":
	case channel != "owner" && channel != "last" && l.cfg.FirstAccount(channel) == nil:
		l.Warn(file.Channel.At, "%.64q is not owner, last or a channel that is set up, "+instead, channel)
	default:
		alert.Chat = &broodv1.ChatTarget{Channel: channel, To: file.To, AccountId: file.AccountID}
	}
	return alert
}

type hoursFile struct {
	Start document.Located[string] `key:"start"`
	End   document.Located[string] `key:"end"`
	Zone  document.Located[string] `key:"timezone"`
}

type heartbeatFile struct {
	Heartbeat
	Interval  document.Located[interval] `key:"every"`
	Agent     document.Located[string]   `key:"agentId" as:"id"`
	Ref       document.Located[string]   `key:"model"`
	Channel   document.Located[string]   `key:"target"`
	To        string                     `key:"to" as:"id"`
	AccountID string                     `key:"accountId" as:"id"`
	Direct    document.Located[string]   `key:"directPolicy" enum:"allow,block"`
	Active    hoursFile                  `key:"activeHours"`
}

// readHeartbeats gives a timer to the agents that have a heartbeat block of their
// own. If none has, it gives one to the agent that the shared block names, or else to all.
func (l *loader) readHeartbeats() {
	hasOwn := func(agent *Agent) bool { return l.Get(l.entries[agent], "heartbeat").IsSet() }
	shared := l.Get(l.defaults, "heartbeat")
	anyOwn := slices.ContainsFunc(l.cfg.Agents, hasOwn)
	for _, agent := range l.cfg.Agents {
		file := heartbeatFile{Heartbeat: Heartbeat{AckMaxChars: 300, Timeout: 10 * time.Minute}}
		file.Interval.V = interval(30 * time.Minute)
		l.Decode(shared, &file)
		l.Decode(l.Get(l.entries[agent], "heartbeat"), &file)

		h := file.Heartbeat
		h.Every = time.Duration(file.Interval.V)
		h.NeedsChecklist = !shared.IsSet() && !anyOwn
		if h.Every > 0 && h.Every < schedule.MinInterval {
			l.Fail(file.Interval.At, "must be 0, or at least %s", schedule.MinInterval)
		}
		if anyOwn && !hasOwn(agent) || !anyOwn && file.Agent.V != "" && l.namedAgent(file.Agent) != agent {
			h.Every = 0
		}
		h.Model = l.heartbeatModel(agent, file.Ref)
		h.Hours = l.activeHours(agent, file.Active)
		h.Target = l.alertTarget(file)
		agent.Heartbeat = h
	}
}

func (l *loader) alertTarget(file heartbeatFile) *broodv1.ChatTarget {
	const notSent = "so alerts are listed and not sent"
	channel := cmp.Or(fold(file.Channel.V), "owner")
	if channel == "none" {
		return nil
	}
	if file.Direct.V == "block" {
		l.Warn(file.Direct.At, "brood cannot enforce this, "+notSent)
		return nil
	}
	if channel != "owner" && channel != "last" && l.cfg.FirstAccount(channel) == nil {
		l.Warn(file.Channel.At, "%.64q is not owner, last, none or a channel that is set up, "+notSent, channel)
	}
	return &broodv1.ChatTarget{Channel: channel, To: file.To, AccountId: file.AccountID}
}

// heartbeatModel returns the model named, or else the small one of the agent's provider.
// It returns "" if that is the agent's own, or if there is none.
func (l *loader) heartbeatModel(agent *Agent, named document.Located[string]) string {
	if len(agent.Models) == 0 {
		return ""
	}
	provider, _ := l.cfg.SplitModel(agent, agent.Models[0])
	ref := l.cfg.models.FullRef(agent.models, cmp.Or(strings.TrimSpace(named.V), models.SmallModel(provider)))
	if ref == "" || ref == agent.Models[0] {
		return ""
	}
	if named.V != "" {
		agent.models.Allow(ref)
	}
	return ref
}

func (l *loader) activeHours(agent *Agent, file hoursFile) *ActiveHours {
	if file.Start.V == "" && file.End.V == "" {
		return nil
	}
	minutes := func(clock document.Located[string], absent int) int {
		text := strings.TrimSpace(clock.V)
		t, err := time.Parse("15:04", text)
		switch {
		case text == "":
			return absent
		case text == "24:00":
			return 24 * 60
		case err != nil:
			l.Fail(clock.At, "%.64q is not a time of day such as 08:30", text)
		}
		return t.Hour()*60 + t.Minute()
	}
	hours := &ActiveHours{minutes(file.Start, 0), minutes(file.End, 24*60), agent.Zone()}
	switch fold(file.Zone.V) {
	case "", "user":
	case "local":
		hours.Zone = time.Local
	default:
		if zone, err := schedule.Zone(file.Zone.V); err == nil {
			hours.Zone = zone
		} else {
			l.Warn(file.Zone.At, "%v, so the user's is used", err)
		}
	}
	return hours
}

// Zone is the user's time zone, or else this machine's.
func (a *Agent) Zone() *time.Location { return cmp.Or(a.UserTimezone, time.Local) }
