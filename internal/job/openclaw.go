package job

import (
	"cmp"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/schedule"
)

// Written is a job in OpenClaw's form, as its list of jobs and its cron tool have it.
type Written struct {
	ID, JobID, Name, AgentID, SessionKey, SessionTarget string
	Enabled, DeleteAfterRun                             *bool
	Schedule                                            *struct {
		Kind, Expr, TZ    string
		Timezone          string `json:",omitempty"` // another name for TZ
		At, AtMs          loose
		EveryMs, AnchorMs float64
	}
	Payload *struct {
		Kind, Text, Message, Model, Thinking string
		TimeoutSeconds                       float64
		ToolsAllow                           []string
		// Before there was delivery.
		Deliver bool
		Channel string
		To      loose
	}
	Delivery *struct {
		Mode, Channel, AccountID string
		To, ThreadID             loose
		FailureDestination       *writtenDestination `json:",omitempty"`
	}
	FailureAlert *writtenAlert `json:",omitempty"`
	// EffectiveAgentID is the agent that OpenClaw runs a job as, whether or not the job names it.
	EffectiveAgentID string `json:",omitempty"`
	DeclarationKey   string `json:",omitempty"`
}

// IsOpenClawsOwn reports whether OpenClaw has made a job for a part of itself, and no person has.
func (w *Written) IsOpenClawsOwn() bool {
	if w.Payload == nil {
		return false
	}
	return fold(w.Payload.Kind) == "heartbeat" || strings.HasPrefix(w.DeclarationKey, "skill-collection-review:") ||
		strings.HasPrefix(cmp.Or(w.Payload.Text, w.Payload.Message), "__openclaw_")
}

// Dropped lists the keys of a job in OpenClaw's form that Written has no place for, as dotted paths.
// It leaves out those that are null or ask for what brood does anyway, and OpenClaw's own bookkeeping.
func Dropped(entry *json5.Node) []string {
	return slices.DeleteFunc(keysBeyond(reflect.TypeFor[Written](), entry), func(key string) bool {
		isBookkeeping := slices.Contains(bookkeeping, fold(key)) || strings.HasPrefix(fold(key), "last")
		return isBookkeeping || isAsInBrood(key, entry.Get(strings.Split(key, ".")...))
	})
}

var bookkeeping = []string{
	"state", "status", "createdatms", "updatedatms", "nextrunatms", "configrevision", "deliverysuppressionreason",
	"owner", "payload.toolsallowisdefault",
}

func isAsInBrood(key string, value *json5.Node) bool {
	switch fold(key) {
	case "wakemode":
		return fold(value.Text) == "now"
	case "schedule.staggerms":
		return value.Number == 0
	case "delivery.besteffort":
		return value.Bool
	case "scheduledtoolpolicy":
		mode := value.Get("mode")
		return mode != nil && mode.Text == "trusted"
	}
	return false
}

func keysBeyond(shape reflect.Type, node *json5.Node) []string {
	var keys []string
	for _, member := range node.Members {
		field, known := shape.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, member.Key) })
		switch {
		case member.Value.Kind == json5.Null:
		case !known:
			keys = append(keys, member.Key)
		case field.Type.Kind() == reflect.Pointer && field.Type.Elem().Kind() == reflect.Struct:
			for _, inner := range keysBeyond(field.Type.Elem(), member.Value) {
				keys = append(keys, member.Key+"."+inner)
			}
		}
	}
	return keys
}

// loose is a string that may be written as a number.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	return json.Unmarshal(data, (*json.Number)(l))
}

func fold(word string) string { return strings.ToLower(strings.TrimSpace(word)) }

// Apply puts what is written over a job. Its errors are refusals.
func (w *Written) Apply(job *broodv1.Job) error {
	job.Name = cmp.Or(strings.Join(strings.Fields(w.Name), " "), job.GetName())
	if w.Enabled != nil {
		job.Disabled = !*w.Enabled
	}
	if w.DeleteAfterRun != nil {
		job.Keep = !*w.DeleteAfterRun
	}
	steps := []func(*broodv1.Job) error{w.applySchedule, w.applyPayload, w.applySession, w.applyDelivery, w.applyAlert}
	for _, apply := range steps {
		if err := apply(job); err != nil {
			return err
		}
	}
	return nil
}

func (w *Written) applySchedule(job *broodv1.Job) error {
	s := w.Schedule
	if s == nil {
		return nil
	}
	job.Schedule = &broodv1.Schedule{}
	kind := fold(s.Kind)
	zoneName := strings.TrimSpace(cmp.Or(s.TZ, s.Timezone))
	if kind != "" && kind != "at" && kind != "every" && kind != "cron" {
		return refusal.New(refusal.Invalid, "schedule.kind %.64q is not at, every or cron", s.Kind)
	}
	if text := cmp.Or(s.At, s.AtMs); kind == "at" || kind == "" && text != "" {
		zone, err := time.LoadLocation(zoneName) // UTC if there is none
		if err != nil {
			return refusal.New(refusal.Invalid, `schedule.tz %.64q is not a time zone such as "Europe/Paris"`, zoneName)
		}
		at, err := schedule.ParseTime(string(text), zone)
		if err != nil {
			return err
		}
		job.Schedule.At = timestamppb.New(at)
	}
	if kind == "every" || kind == "" && s.EveryMs != 0 {
		job.Schedule.Every = durationpb.New(time.Duration(max(min(s.EveryMs, 1e12), 0)) * time.Millisecond)
		if s.AnchorMs != 0 {
			job.Schedule.Anchor = timestamppb.New(time.UnixMilli(int64(s.AnchorMs)))
		}
	}
	if kind == "cron" || kind == "" && s.Expr != "" {
		job.Schedule.Cron = strings.TrimSpace(s.Expr)
		job.Schedule.Timezone = zoneName
	}
	return nil
}

func (w *Written) applyPayload(job *broodv1.Job) error {
	p := w.Payload
	if p == nil {
		return nil
	}
	switch fold(p.Kind) {
	case "systemevent":
		job.SessionKey = "main"
		job.Chat = cmp.Or(job.GetChat(), &broodv1.ChatTarget{Channel: Owner})
	case "", "agentturn":
	default:
		return refusal.New(refusal.Invalid, "payload.kind %.64q is not systemEvent or agentTurn", p.Kind)
	}
	job.Message = cmp.Or(p.Message, p.Text, job.GetMessage())
	job.Model = cmp.Or(p.Model, job.GetModel())
	job.Thinking = cmp.Or(p.Thinking, job.GetThinking())
	timeout := int32(max(min(math.Ceil(p.TimeoutSeconds), math.MaxInt32), -1))
	job.TimeoutSeconds = cmp.Or(timeout, job.GetTimeoutSeconds())
	job.Tools = append(job.Tools, p.ToolsAllow...)
	if p.ToolsAllow != nil && len(job.GetTools()) == 0 {
		job.Tools = []string{"none"} // an empty list allows nothing there, and so does an unknown name here
	}
	if p.Deliver {
		job.Chat = &broodv1.ChatTarget{Channel: cmp.Or(fold(p.Channel), Last), To: string(p.To)}
	}
	return nil
}

func (w *Written) applySession(job *broodv1.Job) error {
	switch target := fold(w.SessionTarget); {
	case target == "":
	case target == "isolated":
		job.SessionKey = ""
	case target == "main":
		job.SessionKey = "main"
	case target == "current":
		job.SessionKey = w.SessionKey
	case strings.HasPrefix(target, "session:"):
		_, job.SessionKey, _ = strings.Cut(w.SessionTarget, ":")
	default:
		const format = "sessionTarget %.64q is not main, isolated, current or session:NAME"
		return refusal.New(refusal.Invalid, format, w.SessionTarget)
	}
	return nil
}

func (w *Written) applyDelivery(job *broodv1.Job) error {
	d := w.Delivery
	if d == nil {
		return nil
	}
	job.Chat, job.Webhook = nil, nil
	switch fold(d.Mode) {
	case "none":
	case "webhook":
		if d.To == "" {
			return refusal.New(refusal.Invalid, "delivery.to must hold the webhook's URL")
		}
		job.Webhook = &broodv1.Webhook{Url: string(d.To)}
	case "", "announce":
		job.Chat = &broodv1.ChatTarget{
			Channel:   cmp.Or(fold(d.Channel), Last),
			To:        string(d.To),
			AccountId: d.AccountID,
			ThreadId:  string(d.ThreadID),
		}
	default:
		return refusal.New(refusal.Invalid, "delivery.mode %.64q is not none, announce or webhook", d.Mode)
	}
	return nil
}
