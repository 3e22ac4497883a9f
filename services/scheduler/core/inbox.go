package core

import (
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/trait"
)

// These bound the unread messages that the leader holds. Past them new messages
// are refused; children's results never are.
const (
	maxInboxBytes        = 512 << 20
	maxSessionInboxBytes = 32 << 20
	// The room above this is kept for sessions with nothing unread.
	sharedInboxBytes = maxInboxBytes / 2
)

// checkInboxRoom takes the session that a message is for, or nil for a new one.
func (c *Core) checkInboxRoom(s *session) error {
	own := 0
	if s != nil {
		own = s.inboxBytes
	}
	switch {
	case own >= maxSessionInboxBytes:
		return refusal.New(refusal.QueueFull,
			"%d MiB of messages are already queued in this session; try again later", maxSessionInboxBytes>>20)
	case c.inboxBytes >= maxInboxBytes, own > 0 && c.inboxBytes >= sharedInboxBytes:
		return refusal.New(refusal.QueueFull, "%d MiB of messages are already queued; try again later",
			c.inboxBytes>>20)
	default:
		return nil
	}
}

// tell puts messages in r's inbox, and wakes r if it waits for them.
func (c *Core) tell(r *run, messages ...*broodv1.Message) {
	for _, m := range messages {
		item := &Item{Ticket: c.ticket(), RunID: r.view.GetId(), Message: m, size: m.SizeVT()}
		item.tokens = record.EstimateTokens(m)
		c.addUnread(r, item)
		c.batch.out.Queued = append(c.batch.out.Queued, item)
	}
	r.updateShare()
	c.wake(r)
	if r.view.GetWaitReason() == forChildren && r.hasNews() {
		c.ready(r)
	}
}

func (c *Core) addUnread(r *run, item *Item) {
	r.inbox = append(r.inbox, item)
	r.unreadTokens += item.tokens
	r.session.inboxBytes += item.size
	c.inboxBytes += item.size
	c.addLoad(r, load{inboxBytes: item.size})
}

// markRead accounts for an item that its caller takes out of r's inbox.
func (c *Core) markRead(r *run, item *Item) {
	item.read = true
	r.unreadTokens -= item.tokens
	r.session.inboxBytes -= item.size
	c.inboxBytes -= item.size
	c.addLoad(r, load{inboxBytes: -item.size})
	if item.stored {
		c.batch.out.Read = append(c.batch.out.Read, item.Ticket)
	}
}

func (c *Core) dropUnread(r *run, unwanted func(*broodv1.Message) bool) {
	r.inbox = slices.DeleteFunc(r.inbox, func(item *Item) bool {
		drop := unwanted(item.unpack())
		if drop {
			c.markRead(r, item)
		}
		return drop
	})
}

// hasNews reports whether the inbox holds what r's wake asks for.
func (r *run) hasNews() bool {
	return len(r.inbox) > 0 && (r.rec.GetWake() != storev1.Wake_WAKE_ALL || len(r.children) == 0 || r.steered())
}

func (r *run) steered() bool {
	return slices.ContainsFunc(r.inbox, func(item *Item) bool { return item.unpack().GetRole() == record.User })
}

// readInbox moves the inbox into the transcript, unless that would part a call
// from its result. The move is one commit, so each message is there once.
func (c *Core) readInbox(r *run) {
	if len(r.rec.GetOpenCalls()) > 0 {
		return
	}
	r.rec.Wake = storev1.Wake_WAKE_UNSPECIFIED
	c.writePendingNotes(r)
	var results *broodv1.Message // results that come in a row share a message
	for _, m := range c.emptyInbox(r) {
		isResult := len(m.GetParts()) > 0 && m.GetParts()[0].GetChildResult() != nil
		if isResult && results != nil && len(results.GetParts()) < resultsPerMessage {
			results.Parts = append(results.Parts, m.GetParts()...)
			r.growPrompt(m)
			continue
		}
		c.write(r, m)
		results = nil
		if isResult {
			results = m
		}
	}
}

// resultsPerMessage keeps a message of the largest results below a page of the API.
const resultsPerMessage = 16

func (c *Core) emptyInbox(r *run) []*broodv1.Message {
	var messages []*broodv1.Message
	for _, item := range r.inbox {
		c.markRead(r, item)
		messages = append(messages, item.unpack())
	}
	r.inbox = nil
	return messages
}

func (c *Core) steer(steer *busv1.Steer) (*broodv1.Run, error) {
	r := c.focusOn(steer.GetTarget())
	if r == nil {
		return nil, refusal.New(refusal.RunEnded, "run %s has ended", steer.GetTarget())
	}
	if trait.Sealed(r.rec.GetSpec()) {
		return nil, errSealed
	}
	if err := c.checkInboxRoom(r.session); err != nil {
		return nil, err
	}
	if err := c.checkTenants(r.rec.GetSpec().GetRights(), 0); err != nil {
		return nil, err
	}
	r.rec.SharesTranscript = true
	c.touch(r)
	c.tell(r, record.NewMessage(record.User, steer.GetText()))
	return r.view, nil
}
