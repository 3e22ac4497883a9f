package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
)

// A world is a core with a store in memory, as the shell and Postgres are to the real one.
type world struct {
	core   *Core
	limits Limits
	now    time.Time
	epoch  uint64
	erased []string

	sessions    map[record.SessionName]*storev1.SessionRecord
	runs        map[string]*storev1.RunRecord
	transcripts map[string][]*broodv1.Message // by session id, from the first stored seq
	inbox       map[uint64]*Item
	receipts    map[string]Receipt
	deliveries  map[string]*storev1.DeliveryRecord
	gates       map[string]*storev1.GateRecord
	waits       map[string]*storev1.Wait
	callCosts   map[string][]float64 // by run id
	spent       map[time.Time]map[string]float64
}

func newWorld(limits Limits) *world {
	w := &world{
		limits: limits, now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC),
		sessions:    map[record.SessionName]*storev1.SessionRecord{},
		runs:        map[string]*storev1.RunRecord{},
		transcripts: map[string][]*broodv1.Message{},
		inbox:       map[uint64]*Item{},
		receipts:    map[string]Receipt{},
		deliveries:  map[string]*storev1.DeliveryRecord{},
		spent:       map[time.Time]map[string]float64{}, gates: map[string]*storev1.GateRecord{},
		waits: map[string]*storev1.Wait{}, callCosts: map[string][]float64{},
	}
	w.takeOver()
	return w
}

// takeOver replaces the core by one loaded from the store.
func (w *world) takeOver() {
	w.epoch++
	w.core = w.load()
}

func (w *world) load() *Core {
	snap := Snapshot{Epoch: w.epoch, Erased: w.erased, SpentToday: w.spent[w.now.Truncate(24*time.Hour)]}
	live := map[record.SessionName]bool{}
	for _, rec := range w.runs {
		if !record.Ended(rec.GetRun()) {
			snap.Runs = append(snap.Runs, proto.CloneOf(rec))
			live[record.SessionOf(rec)] = true
		}
	}
	for key := range live {
		snap.Sessions = append(snap.Sessions, w.session(key))
	}
	for _, ticket := range slices.Sorted(maps.Keys(w.inbox)) {
		item := w.inbox[ticket]
		loaded := &Item{Ticket: ticket, RunID: item.RunID, Message: item.Message}
		loaded.Pack()
		snap.Inbox = append(snap.Inbox, loaded)
	}
	for _, rec := range w.deliveries {
		if rec.GetDelivery().GetState() == pending {
			snap.Deliveries = append(snap.Deliveries, proto.CloneOf(rec))
		}
	}
	for _, rec := range w.gates {
		snap.Gates = append(snap.Gates, proto.CloneOf(rec))
	}
	return New(w.limits, snap, w.now)
}

func (w *world) session(key record.SessionName) *storev1.SessionRecord {
	rec := proto.CloneOf(w.sessions[key])
	rec.Length = rec.GetStart()
	if transcript := w.transcripts[rec.GetId()]; len(transcript) > 0 {
		rec.Length = transcript[len(transcript)-1].GetSeq() + 1
	}
	return rec
}

// passOnRights gives what a step makes the rights of its run, as a worker does.
func (w *world) passOnRights(step *busv1.Step) {
	maker := w.runs[step.GetLease().GetId()].GetSpec().GetRights()
	for _, action := range step.GetActions() {
		if made := cmp.Or(action.GetSpawn(), action.GetSend().GetSubmit()); !rights.IsOperator(maker) && made != nil {
			made.Spec.Rights = rights.Narrow(maker, made.GetSpec().GetRights())
		}
	}
}

// apply runs one batch, and leaves it to the caller whether its changes are stored.
func (w *world) apply(commands ...*busv1.Command) ([]*busv1.Answer, *Output) {
	var needs Needs
	for _, cmd := range commands {
		w.passOnRights(cmd.GetStep())
		w.core.Need(&needs, cmd)
	}
	var found Recalled
	for _, key := range needs.Sessions {
		if w.sessions[key] != nil {
			found.Sessions = append(found.Sessions, w.session(key))
		}
	}
	for _, key := range needs.Receipts {
		if receipt, used := w.receipts[key]; used {
			found.Receipts = append(found.Receipts, receipt)
		}
	}
	for _, id := range needs.Deliveries {
		if rec := w.deliveries[id]; rec.GetDelivery().GetState() > broodv1.DeliveryState_DELIVERY_STATE_DELIVERED {
			found.Deliveries = append(found.Deliveries, proto.CloneOf(rec))
		}
	}
	w.core.Recall(found)
	answers := make([]*busv1.Answer, len(commands))
	for i, cmd := range commands {
		answers[i] = w.core.Apply(proto.CloneOf(cmd), w.now)
	}
	out := w.core.Flush(w.now)
	for i, answer := range answers {
		answers[i] = proto.CloneOf(answer)
	}
	return answers, out
}

// store commits changes, under the constraints that the database has too.
func (w *world) store(ch *Changes) (err error) {
	err = w.checkNothingOfErased(ch)
	for _, rec := range ch.Sessions {
		w.sessions[record.NameOf(rec)] = proto.CloneOf(rec)
	}
	for _, rec := range ch.Runs {
		id := rec.GetRun().GetId()
		if record.Ended(w.runs[id].GetRun()) {
			err = errors.Join(err, fmt.Errorf("run %s changed after its end", id))
		}
		w.runs[id] = proto.CloneOf(rec)
	}
	for _, rewind := range ch.Rewinds {
		w.transcripts[rewind.SessionID] = slices.DeleteFunc(w.transcripts[rewind.SessionID],
			func(m *broodv1.Message) bool { return m.GetSeq() >= rewind.From })
	}
	for _, entry := range ch.Entries {
		w.transcripts[entry.SessionID] = append(w.transcripts[entry.SessionID], proto.CloneOf(entry.Message))
	}
	for _, fork := range ch.Forks {
		copied := slices.DeleteFunc(slices.Clone(w.transcripts[fork.From]), func(m *broodv1.Message) bool {
			return m.GetSeq() < fork.Start || m.GetSeq() >= fork.End
		})
		w.transcripts[fork.To] = append(copied, w.transcripts[fork.To]...)
	}
	for _, key := range ch.Deleted {
		delete(w.transcripts, w.sessions[key].GetId())
		delete(w.sessions, key)
	}
	for _, item := range ch.Queued {
		if w.inbox[item.Ticket] != nil {
			err = errors.Join(err, fmt.Errorf("ticket %d is used twice", item.Ticket))
		}
		w.inbox[item.Ticket] = &Item{RunID: item.RunID, Message: proto.CloneOf(item.Message)}
	}
	for _, ticket := range ch.Read {
		delete(w.inbox, ticket)
	}
	for _, receipt := range ch.Receipts {
		if _, used := w.receipts[receipt.Key]; used {
			err = errors.Join(err, fmt.Errorf("key %s is used twice", receipt.Key))
		}
		w.receipts[receipt.Key] = receipt
	}
	for _, rec := range ch.Deliveries {
		w.deliveries[rec.GetDelivery().GetId()] = proto.CloneOf(rec)
	}
	w.erased = append(w.erased, ch.Erased...)
	maps.DeleteFunc(w.deliveries, func(_ string, rec *storev1.DeliveryRecord) bool {
		return slices.Contains(ch.Erased, rec.GetUserId())
	})
	for _, rec := range ch.Gates {
		w.gates[rec.GetId()] = proto.CloneOf(rec)
	}
	for _, changed := range ch.Waits {
		w.waits[changed.Wait.GetId()] = proto.CloneOf(changed.Wait)
	}
	for _, call := range ch.ModelCalls {
		id := call.Run.GetRun().GetId()
		w.callCosts[id] = append(w.callCosts[id], call.Usage.GetCostUsd())
		if int(call.Number) != len(w.callCosts[id]) {
			err = errors.Join(err, fmt.Errorf("model call %d of %s is out of place", call.Number, id))
		}
	}
	date := ch.Time.Truncate(24 * time.Hour)
	if w.spent[date] == nil {
		w.spent[date] = map[string]float64{}
	}
	for account, usd := range ch.DailySpend {
		w.spent[date][account] += usd
	}
	for key, spend := range ch.Spend {
		w.spent[date][key.Agent] += spend.GetCostUsd()
	}
	return err
}

// checkNothingOfErased refuses rows of a user whom an earlier commit retired, since nothing would remove them.
func (w *world) checkNothingOfErased(ch *Changes) error {
	var users []string
	for _, rec := range ch.Sessions {
		users = append(users, rec.GetRights().GetUserId())
	}
	for _, rec := range ch.Runs {
		users = append(users, rec.GetSpec().GetRights().GetUserId())
	}
	for _, rec := range ch.Deliveries {
		users = append(users, rec.GetUserId())
	}
	for _, user := range users {
		if slices.Contains(w.erased, user) {
			return fmt.Errorf("something of %s is written after their erasure", user)
		}
	}
	return nil
}
