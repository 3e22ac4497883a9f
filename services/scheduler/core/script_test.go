package core

import (
	"cmp"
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
	"github.com/brood-agents/brood/internal/record"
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
