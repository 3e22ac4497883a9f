package core

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
)

// TestScripts plays testdata/*.txt. A script is a list of directives, each with
// the output that it must give; `go test -rewrite` writes that output anew.
//
//	limits [main=N] [subagent=N] [depth=N] [children=N] [daily=USD] [subscribers=(NAME,...)]
//	       [patience=DURATION] [concurrent=N] [rpm=N]   the last two for provider p
//	batch               one command a line, committed together; see command
//	ticks N [silent=(HOLDER,...)]   the others send a true renewal before each
//	advance DURATION
//	takeover
//	set-aside ROOT
//	transcript SESSION
//	gates
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &script{t: t, holders: map[string]*busv1.Renewal{}, steps: map[string]*busv1.Command{}}
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string { return s.play(d) })
	})
}

type script struct {
	t *testing.T
	*world
	holders map[string]*busv1.Renewal
	steps   map[string]*busv1.Command // each run's last
	calls   int
}

// args are a line's words: bare ones, then key=value or key=(a,b).
type args []datadriven.CmdArg

func (a args) list(key string) []string {
	if i := slices.IndexFunc(a, func(arg datadriven.CmdArg) bool { return arg.Key == key }); i >= 0 {
		return append([]string{}, a[i].Vals...)
	}
	return nil
}
func (a args) has(key string) bool    { return a.list(key) != nil }
func (a args) text(key string) string { return strings.Join(a.list(key), ",") }

func (a args) number(key string, absent float64) float64 {
	if n, err := strconv.ParseFloat(a.text(key), 64); err == nil {
		return n
	}
	return absent
}

func (a args) duration(key string) *durationpb.Duration {
	if d, err := time.ParseDuration(a.text(key)); err == nil {
		return durationpb.New(d)
	}
	return nil
}

func (s *script) play(d *datadriven.TestData) string {
	a := args(d.CmdArgs)
	switch d.Cmd {
	case "limits":
		s.world = newWorld(Limits{
			Lanes: map[broodv1.Lane]int{
				broodv1.Lane_LANE_MAIN:     int(a.number("main", 4)),
				broodv1.Lane_LANE_SUBAGENT: int(a.number("subagent", 8)),
			},
			Patience: cmp.Or(a.duration("patience").AsDuration(), 6*time.Hour),
			Providers: map[string]*broodv1.RateLimits{
				"p": {Concurrent: int32(a.number("concurrent", 0)), RequestsPerMinute: a.number("rpm", 0)},
			},
			Subscribers: map[storev1.Event][]string{
				storev1.Event_EVENT_SUBAGENT_SPAWNED: a.list("subscribers"),
				storev1.Event_EVENT_SUBAGENT_ENDED:   a.list("subscribers"),
			},
			Agents: map[string]AgentLimits{
				"b": {MaxDepth: 1, MaxChildren: 5},
				"a": {
					MaxDepth:     int(a.number("depth", 1)),
					MaxChildren:  int(a.number("children", 5)),
					DailyCostUSD: a.number("daily", 0),
				},
			},
			User:    TenantLimits{Trees: int(a.number("usertrees", 0))},
			Project: TenantLimits{Trees: int(a.number("projecttrees", 0))},
		})
		return ""
	case "batch":
		var commands []*busv1.Command
		for line := range strings.Lines(d.Input) {
			verb, words, err := datadriven.ParseLine(strings.TrimSpace(line))
			require.NoError(s.t, err)
			commands = append(commands, s.command(verb, words))
		}
		return s.commit(commands...)
	case "ticks":
		var out string
		count, _ := strconv.Atoi(a[0].Key)
		for range count {
			var commands []*busv1.Command
			for _, id := range slices.Sorted(maps.Keys(s.holders)) {
				if !slices.Contains(a.list("silent"), id) {
					commands = append(commands, s.command("renew", args{{Key: id}}))
				}
			}
			out += s.commit(append(commands, &busv1.Command{Kind: &busv1.Command_Tick{Tick: &busv1.Tick{}}})...)
		}
		return out
	case "advance":
		by, err := time.ParseDuration(a[0].Key)
		require.NoError(s.t, err)
		s.now = s.now.Add(by)
		return s.commit()
	case "gates":
		return s.describeGates()
	case "set-aside":
		s.core.SetAside(a[0].Key, s.now)
		return s.commit()
	case "takeover":
		s.takeOver()
		return ""
	case "transcript":
		var out string
		for _, m := range s.transcripts[s.sessions[record.SessionNamed(userOf(a), a[0].Key)].GetId()] {
			out += fmt.Sprintf("%d %s %s: %s\n", m.GetSeq(), m.GetRunId(), record.Word(m.GetRole()), narrate(m))
		}
		return cmp.Or(out, "none")
	default:
		return "unknown directive"
	}
}

func (s *script) command(verb string, a args) *busv1.Command {
	id, cmd := a[0].Key, &busv1.Command{Key: a.text("key"), Digest: []byte(a.text("digest"))}
	switch verb {
	case "worker", "announcer", "renew":
		if verb != "renew" {
			s.holders[id] = &busv1.Renewal{
				Holder:   id,
				Kind:     map[string]busv1.HolderKind{"worker": worker, "announcer": announcer}[verb],
				Capacity: 100,
			}
		}
		renewal := s.holders[id]
		renewal.Number++
		renewal.MemoryBytes = int64(a.number("memory", float64(renewal.GetMemoryBytes())))
		renewal.Capacity = int32(a.number("room", float64(renewal.GetCapacity())))
		if a.has("brokeoff") {
			renewal.BrokeOffAt = renewal.GetSerial()
		}
		renewal.Leases = slices.DeleteFunc(renewal.Leases, func(l *busv1.Lease) bool {
			return slices.Contains(a.list("without"), l.GetId())
		})
		cmd.Kind = &busv1.Command_Renewal{Renewal: proto.CloneOf(renewal)}
	case "submit":
		cmd.Kind = &busv1.Command_Submit{Submit: submitOf(id, broodv1.Lane_LANE_MAIN, a)}
	case "step":
		cmd.Kind = &busv1.Command_Step{Step: s.step(id, a)}
		s.steps[id] = cmd
	case "progress":
		cmd.Kind = &busv1.Command_Progress{Progress: s.progress(id, a)}
	case "retry":
		cmd.Kind = &busv1.Command_Submit{Submit: s.retry(id, a)}
	case "repeat":
		return s.steps[id]
	case "cancel":
		cmd.Kind = &busv1.Command_Cancel{Cancel: &busv1.Cancel{Target: id, UserId: userOf(a).GetUserId()}}
	case "erase":
		cmd.Kind = &busv1.Command_Erase{Erase: &busv1.Erase{UserId: id}}
	case "steer":
		cmd.Kind = &busv1.Command_Steer{Steer: &busv1.Steer{Target: id, Text: a.text("text")}}
	case "approve":
		cmd.Kind = approve(id, a.text("id"))
	case "report", "resend":
		delivery := record.AnnounceID(s.runs[id].GetRun())
		if a.has("step") {
			delivery += ":" + a.text("step")
		}
		cmd.Kind = &busv1.Command_Resend{Resend: &busv1.Resend{Id: delivery}}
		if verb == "report" {
			lease := &busv1.Lease{
				Id: delivery, Attempt: int32(a.number("attempt", float64(s.deliveries[delivery].GetAttempt()))),
			}
			cmd.Kind = &busv1.Command_DeliveryReport{
				DeliveryReport: &busv1.DeliveryReport{
					Lease: lease, Error: a.text("error"), Passing: a.has("passing"), RetryAfter: a.duration("after"),
				},
			}
			s.letGo(lease)
		}
	}
	return cmd
}

func pendingWait(runID, callID, waitID string) *storev1.Wait {
	wait := record.PendingCallWait(&broodv1.PendingCall{Id: waitID, RunId: runID})
	wait.CallId = callID
	return wait
}

func approve(runID, waitID string) *busv1.Command_Resolve {
	resolution := &storev1.Resolution{Decision: broodv1.Decision_DECISION_ALLOW_ONCE}
	return &busv1.Command_Resolve{Resolve: &busv1.Resolve{RunId: runID, WaitId: waitID, Resolution: resolution}}
}

// userOf returns the user whose id is the argument from, or else the operator.
func userOf(a args) *storev1.Rights {
	if !a.has("from") {
		return rights.Operator()
	}
	user := rights.User{Project: cmp.Or(a.text("project"), rights.DefaultProject), Kind: rights.KindNamed}
	return user.Rights(a.text("from"))
}

func submitOf(id string, lane broodv1.Lane, a args) *busv1.Submit {
	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id:          id,
			SessionKey:  cmp.Or(a.text("session"), "s"+id),
			AgentId:     cmp.Or(a.text("agent"), "a"),
			Lane:        lane,
			Label:       id,
			ParentRunId: a.text("parent"),
		},
		Spec: &storev1.Spec{
			TimeoutSeconds: int32(a.number("timeout", 0)), DeleteSession: a.has("delete"), Rights: userOf(a),
		},
		Input: []*broodv1.Message{record.NewMessage(record.User, "do "+id)},
		Mode:  busv1.QueueMode(busv1.QueueMode_value["QUEUE_MODE_"+strings.ToUpper(a.text("mode"))]),
		Fork:  a.has("fork"), QueueCap: int32(a.number("cap", 0)),
	}
	submit.ModelRoutes = planOf(a)
	submit.Prompt = promptOf(a)
	submit.Spec.Rights.Sandboxed = a.has("sandboxed")
	if a.has("nobody") {
		submit.Spec.Rights = nil
	}
	if a.has("job") {
		submit.Spec.Scheduled = &storev1.Scheduled{}
	}
	if a.has("account") {
		budget := &storev1.DailyBudget{Account: a.text("account"), Owner: "the key's", Usd: a.number("daily", 0)}
		submit.Spec.Rights.DailyBudgets = []*storev1.DailyBudget{budget}
	}
	if a.has("budget") || a.has("runs") {
		submit.Run.Budget = &broodv1.Budget{MaxCostUsd: a.number("budget", 0), MaxRuns: int32(a.number("runs", 0))}
	}
	if a.has("beat") {
		submit.Spec.Scheduled = &storev1.Scheduled{Heartbeat: true}
	}
	if a.has("acp") {
		submit.Spec.Runtime = storev1.Runtime_RUNTIME_ACP
	}
	if a.has("map") {
		submit.Spec.Runtime = storev1.Runtime_RUNTIME_MAP
	}
	if a.has("uncounted") {
		submit.Spec.MapItem = &storev1.MapItem{Uncounted: true}
	}
	if a.has("want") {
		submit.Needed = &storev1.Amount{Usd: a.number("want", 0)}
	}
	if a.has("least") {
		submit.Needed.Least = &storev1.Amount{Usd: a.number("least", 0)}
	}
	if a.has("chat") {
		submit.Spec.ReplyTo = &storev1.Address{
			Kind: &storev1.Address_Chat{
				Chat: &storev1.ChatAddress{Channel: "c", AccountId: "a", PeerId: a.text("chat")},
			},
		}
	}
	if a.has("hook") {
		submit.Spec.ReplyTo = &storev1.Address{
			Kind: &storev1.Address_Webhook{Webhook: &broodv1.Webhook{Url: "http://" + a.text("hook") + "/secret"}},
		}
	}
	return submit
}

// step makes a run's next step. Each action, and each name in call=(...), is a call of one new reply.
func (s *script) step(id string, a args) *busv1.Step {
	rec := s.runs[id]
	step := &busv1.Step{
		Lease:  &busv1.Lease{Id: id, Attempt: int32(a.number("attempt", float64(rec.GetAttempt())))},
		Number: rec.GetStep() + 1,
	}
	reply := &broodv1.Message{Role: record.Assistant}
	call := func(id string) {
		reply.Parts = append(reply.Parts, &broodv1.Part{
			Kind: &broodv1.Part_ToolCall{ToolCall: &broodv1.ToolCall{Id: id}},
		})
	}
	act := func(action *busv1.Action) {
		s.calls++
		action.CallId = fmt.Sprint("c", s.calls)
		call(action.GetCallId())
		step.Actions = append(step.Actions, action)
	}
	if text := a.text("say") + a.text("finish"); text != "" {
		reply.Parts = append(reply.Parts, record.TextPart(text))
	}
	for _, id := range a.list("call") {
		call(id)
	}
	for _, child := range a.list("spawn") {
		act(&busv1.Action{Kind: &busv1.Action_Spawn{Spawn: submitOf(child, broodv1.Lane_LANE_SUBAGENT, a)}})
	}
	if a.has("kill") {
		act(&busv1.Action{Kind: &busv1.Action_Kill{Kill: &busv1.Cancel{Target: a.text("kill")}}})
	}
	if a.has("yield") {
		act(&busv1.Action{
			Kind: &busv1.Action_Yield{
				Yield: storev1.Wake(storev1.Wake_value["WAKE_"+strings.ToUpper(a.text("yield"))]),
			},
		})
	}
	if a.has("send") {
		submit := submitOf(a.text("send"), broodv1.Lane_LANE_MAIN, a)
		submit.Spec.SenderSessionKey = rec.GetRun().GetSessionKey()
		act(&busv1.Action{Kind: &busv1.Action_Send{Send: &busv1.Send{Submit: submit, Wait: a.duration("wait")}}})
	}
	if len(reply.GetParts()) > 0 {
		step.Message = reply
		step.Usage = &broodv1.Usage{CostUsd: a.number("cost", 0)}
	}
	s.reportCache(step, a)
	reportCall(step, rec, a)
	step.Command = a.has("command")
	if a.has("remote") {
		step.Checkpoint = &storev1.Checkpoint{Remote: &storev1.RemoteProgress{TaskId: a.text("remote")}}
	}
	step.SaveId = int64(a.number("save", 0))
	for _, id := range a.list("result") {
		step.Results = append(step.Results, &broodv1.ToolResult{CallId: id, Text: "done"})
	}
	switch {
	case a.has("finish"):
		step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: a.text("finish"), Silent: a.has("silent")}}
	case a.has("fail"):
		step.Next = &busv1.Step_Fail{
			Fail: &busv1.Fail{Reason: broodv1.EndReason_END_REASON_MODEL, Message: a.text("fail")},
		}
	case a.has("start"):
		step.Next = &busv1.Step_StartCall{StartCall: a.text("start")}
	case a.has("claim"):
		step.Next = &busv1.Step_ClaimFolder{ClaimFolder: a.text("claim")}
	case a.has("sleep"):
		step.Next = &busv1.Step_Sleep{Sleep: a.duration("sleep")}
	case a.has("ask"), a.has("pend"):
		request := &busv1.WaitFor{ExpiresAfter: a.duration("expires"), KeepTurn: a.has("keep")}
		for _, id := range a.list("ask") {
			request.Waits = append(request.Waits, record.ApprovalWait(id, &broodv1.Approval{Id: id}))
		}
		for _, callID := range a.list("pend") {
			request.Waits = append(request.Waits, pendingWait(id, callID, callID))
		}
		for _, peer := range a.list("tell") {
			chat := &storev1.Address_Chat{Chat: &storev1.ChatAddress{Channel: "chat", AccountId: "a", PeerId: peer}}
			request.AlsoTell = append(request.AlsoTell, &storev1.Address{Kind: chat})
		}
		step.Next = &busv1.Step_WaitFor{WaitFor: request}
	}
	return step
}

func (s *script) letGo(lease *busv1.Lease) {
	for _, renewal := range s.holders {
		renewal.Leases = slices.DeleteFunc(renewal.Leases, func(l *busv1.Lease) bool { return proto.Equal(l, lease) })
	}
}

// commit runs a batch and tells what came of it.
func (s *script) commit(commands ...*busv1.Command) string {
	answers, out := s.apply(commands...)
	require.NoError(s.t, errors.Join(s.store(&out.Changes), s.check()))
	var b strings.Builder
	for i, answer := range answers {
		step, turn := commands[i].GetStep(), answer.GetTurn().GetRecord()
		switch {
		case answer.GetRefusal() != nil:
			fmt.Fprintln(&b, "refused:", record.Word(answer.GetRefusal().GetReason()))
		case answer.GetRepeated():
			fmt.Fprintln(&b, "repeat of", answer.GetRun().GetId())
		case step != nil &&
			(turn.GetRun().GetState() != record.Running || turn.GetAttempt() != step.GetLease().GetAttempt()):
			s.letGo(step.GetLease())
		}
	}
	for _, rec := range slices.SortedFunc(slices.Values(out.Runs), func(a, b *storev1.RunRecord) int {
		return cmp.Compare(a.GetRun().GetId(), b.GetRun().GetId())
	}) {
		fmt.Fprintln(&b, strings.TrimSpace(describeRun(rec)+" "+describeModelCall(rec, s.now)))
	}
	for _, id := range out.Saves {
		fmt.Fprintln(&b, "save", id, "is committed")
	}
	for _, rec := range out.Deliveries {
		d := rec.GetDelivery()
		fmt.Fprintf(&b, "delivery of %s to %s: %s", d.GetRunId(), d.GetDestination(), record.Word(d.GetState()))
		if rec.GetHolder() != "" {
			fmt.Fprintf(&b, " on %s, try %d", rec.GetHolder(), d.GetAttempts())
		} else if at := d.GetNextTryAt(); at != nil {
			fmt.Fprint(&b, ", again in ", at.AsTime().Sub(s.now))
		}
		b.WriteString("\n")
	}
	for _, id := range slices.Sorted(maps.Keys(out.Orders)) {
		orders, renewal := out.Orders[id], s.holders[id]
		renewal.Serial = orders.GetSerial()
		for _, turn := range orders.GetTurns() {
			renewal.Leases = append(renewal.Leases, &busv1.Lease{
				Id: turn.GetRecord().GetRun().GetId(), Attempt: turn.GetRecord().GetAttempt(),
			})
		}
		for _, rec := range orders.GetDeliveries() {
			renewal.Leases = append(renewal.Leases, &busv1.Lease{
				Id: rec.GetDelivery().GetId(), Attempt: rec.GetAttempt(),
			})
		}
		for _, lease := range orders.GetWake() {
			fmt.Fprintf(&b, "%s has news for %s\n", id, lease.GetId())
		}
		for _, lease := range orders.GetDrop() {
			fmt.Fprintf(&b, "%s must drop %s#%d\n", id, lease.GetId(), lease.GetAttempt())
			s.letGo(lease)
		}
	}
	return b.String()
}

func describeRun(rec *storev1.RunRecord) string {
	run := rec.GetRun()
	words := []string{
		run.GetId(), record.Word(run.GetState()), record.Word(run.GetWaitReason()), record.Word(run.GetEndReason()),
		run.GetReply(),
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	note(run.GetState() == record.Running, "on %s#%d", rec.GetHolder(), rec.GetAttempt())
	note(rec.GetFolder() != "", "in=%s", rec.GetFolder())
	note(len(rec.GetOpenCalls()) > 0, "open=%v", openCallIDs(rec))
	for _, call := range run.GetPendingCalls() {
		words = append(words, "pending="+call.GetId())
	}
	note(rec.GetStartedCall() != "", "started=%s", rec.GetStartedCall())
	for _, wait := range rec.GetWaits() {
		note(record.DecisionOf(wait) != 0, "decision=%s", record.Word(record.DecisionOf(wait)))
	}
	note(rec.GetSpec().GetRights().GetSandboxed(), "sandboxed")
	note(rec.GetLostWorkers() > 0, "lost=%d", rec.GetLostWorkers())
	note(rec.GetReservation() != nil, "reserved=$%.4g", rec.GetReservation().GetUsd())
	note(rec.GetShortOf() != "", "(%s)", rec.GetShortOf())
	note(run.GetTreeUsage().GetCostUsd() > 0, "spent=$%g", run.GetTreeUsage().GetCostUsd())
	note(run.GetTreeUsage().GetEstimatedCostUsd() > 0, "estimated=$%g", run.GetTreeUsage().GetEstimatedCostUsd())
	note(rec.GetSlotless(), "slotless")
	note(record.Ended(run) && run.GetPartial() != "", "partial=%s", run.GetPartial())
	note(len(rec.GetUnread()) > 0, "unread=%d", len(rec.GetUnread()))
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func openCallIDs(rec *storev1.RunRecord) (ids []string) {
	for _, call := range rec.GetOpenCalls() {
		ids = append(ids, call.GetId())
	}
	return ids
}

func narrate(m *broodv1.Message) string {
	var parts []string
	for _, part := range m.GetParts() {
		text := part.GetText()
		switch kind := part.GetKind().(type) {
		case *broodv1.Part_ToolCall:
			text = "call " + kind.ToolCall.GetId()
		case *broodv1.Part_ToolResult:
			var out outcome.Outcome
			text, _, _ = strings.Cut(kind.ToolResult.GetText(), ":")
			if json.Unmarshal([]byte(kind.ToolResult.GetText()), &out) == nil {
				text = strings.TrimSpace(string(out.Status) + " " + out.Reply)
			}
			text = kind.ToolResult.GetCallId() + "=" + text
		case *broodv1.Part_ChildResult:
			run := kind.ChildResult.GetRun()
			text = strings.TrimSpace(fmt.Sprint(run.GetId(), " is ", record.Word(run.GetState()), " ", run.GetReply()))
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}
