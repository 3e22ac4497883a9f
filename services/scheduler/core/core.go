// Package core is the scheduler's state machine. It does no I/O and has no
// clock or randomness of its own.
//
// Its caller works in batches: Recall what Needs names, Apply each command,
// Flush, commit the Output's Changes, and only then send its Orders and the
// answers. Outputs and answers point into the core's state, so they must be
// encoded before the next batch. After a failed commit the core is worthless,
// and a new one is loaded from the store.
//
// The core knows runs, waits, pools and budgets. How one kind of run differs from
// another it learns from package trait, where deliveries go from package address,
// and the words that a model reads are in package outcome.
package core

import (
	"bytes"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// Limits are the settings that the core enforces. They may change between batches.
type Limits struct {
	Lanes  map[broodv1.Lane]int
	Agents map[string]AgentLimits
	// Subscribers names those whom the config tells of each event.
	Subscribers map[storev1.Event][]string
	// Providers holds the configured limits on model calls, by provider.
	Providers map[string]*broodv1.RateLimits
	// Patience is how long a run waits for a provider in trouble.
	Patience time.Duration
	// User and Project bound each tenant of their kind.
	User, Project TenantLimits
}

// AgentLimits apply to the runs of one agent.
type AgentLimits struct {
	MaxDepth     int
	MaxChildren  int     // live children of one session
	DailyCostUSD float64 // 0 sets no limit
}

// Core holds the live runs and the pending deliveries, and nothing that has ended.
type Core struct {
	limits  Limits
	now     time.Time
	stamp   *timestamppb.Timestamp // now; shared by many records, so never changed in place
	version uint64                 // of the batch being built
	tickets uint64

	runs       map[string]*run
	sessions   map[record.SessionName]*session
	dormant    dormancy
	lanes      []lane         // by number; the first is unused
	longCalls  map[string]int // by owner
	folders    map[string]*folderLease
	holders    []*holder       // oldest first
	date       time.Time       // of days
	days       map[string]*day // by account
	loads      map[Tenant]load
	full       map[Tenant]bool
	erased     map[string]bool // users whose ids were retired lately
	outbox     outbox
	timers     timers
	inboxBytes int
	lastQueued *storev1.RunRecord // for Share

	queues     map[string]*queue
	waiting    []*queue // those that are not empty
	queueKey   []byte   // a buffer for queueFor
	pass       uint64   // counts the calls of admit
	admitTimer timer

	gates     map[string]*gate
	providers map[string]*limiter
	claims    []*limiter
	prefixes  map[string]*prefix

	batch batch
	focus string // the root of the tree being handled; see Panic
}

// SetLimits replaces the limits. Work above a lowered limit finishes.
func (c *Core) SetLimits(limits Limits) {
	c.limits = limits
	c.configureProviders()
}

func (c *Core) setClock(now time.Time) {
	if c.stamp == nil || !now.Equal(c.now) {
		c.now = now
		c.stamp = timestamppb.New(now)
	}
}

func (c *Core) ticket() uint64 {
	c.tickets++
	return c.tickets
}

// Apply carries out one command. A refused command changes nothing.
func (c *Core) Apply(cmd *busv1.Command, now time.Time) *busv1.Answer {
	defer c.namePanic()
	c.setClock(now)
	answer, err := c.applyOnce(cmd)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return &busv1.Answer{Refusal: &busv1.Refusal{Reason: refused.Reason, Message: refused.Message}}
	}
	return answer
}

func (c *Core) applyOnce(cmd *busv1.Command) (*busv1.Answer, error) {
	if receipt, used := c.batch.receipts[cmd.GetKey()]; used {
		if !bytes.Equal(receipt.Digest, cmd.GetDigest()) {
			return nil, refusal.New(refusal.KeyReused, "this key was already used for another request")
		}
		return &busv1.Answer{Repeated: true, Run: c.viewOf(receipt.RunID)}, nil
	}
	answer, err := c.apply(cmd)
	if err == nil && cmd.GetKey() != "" {
		c.addReceipt(Receipt{Key: cmd.GetKey(), Digest: cmd.GetDigest(), RunID: answer.GetRun().GetId()})
	}
	return answer, err
}

func (c *Core) addReceipt(receipt Receipt) {
	if _, used := c.batch.receipts[receipt.Key]; !used {
		c.batch.receipts[receipt.Key] = receipt
		c.batch.out.Receipts = append(c.batch.out.Receipts, receipt)
	}
}

func (c *Core) apply(cmd *busv1.Command) (*busv1.Answer, error) {
	answer := &busv1.Answer{}
	var err error
	switch kind := cmd.GetKind().(type) {
	case *busv1.Command_Submit:
		answer.Run, err = c.submit(kind.Submit)
	case *busv1.Command_Step:
		answer.Turn, err = c.step(kind.Step)
	case *busv1.Command_Progress:
		c.progress(kind.Progress)
	case *busv1.Command_Cancel:
		answer.Run = c.cancel(kind.Cancel)
	case *busv1.Command_Steer:
		answer.Run, err = c.steer(kind.Steer)
	case *busv1.Command_Resolve:
		answer.Run, err = c.resolve(kind.Resolve)
	case *busv1.Command_Patch:
		err = c.patch(kind.Patch)
	case *busv1.Command_Expire:
		c.expire(kind.Expire)
	case *busv1.Command_Erase:
		err = c.erase(kind.Erase.GetUserId())
	case *busv1.Command_Post:
		answer.Delivery, err = c.post(kind.Post)
	case *busv1.Command_DeliveryReport:
		c.report(kind.DeliveryReport)
	case *busv1.Command_Resend:
		answer.Delivery, err = c.resend(kind.Resend.GetId())
	case *busv1.Command_Renewal:
		c.renew(kind.Renewal)
	case *busv1.Command_Tick:
		c.tick()
	case *busv1.Command_Inspect:
		answer.Lanes = c.Load()
	default:
		err = refusal.New(refusal.Invalid, "this scheduler does not know the command; it may be older than its sender")
	}
	return answer, err
}

// viewOf returns a live run, or only the id of one that has left memory.
func (c *Core) viewOf(id string) *broodv1.Run {
	if r := c.liveRun(id); r != nil {
		return r.view
	}
	if id == "" {
		return nil
	}
	return &broodv1.Run{Id: id}
}

// Flush fires the timers that are due, admits what has room, and ends the batch.
func (c *Core) Flush(now time.Time) *Output {
	defer c.namePanic()
	c.setClock(now)
	c.timers.fire(now)
	c.admit()
	c.focus = ""
	c.dispatchDeliveries()
	return c.endBatch()
}

// NextTimer is when Flush should be called if no command comes first.
func (c *Core) NextTimer() (time.Time, bool) { return c.timers.next() }
