package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// maxInboxBytes bounds the unread messages that the leader holds. Past it new
// messages are refused; children's results never are.
const maxInboxBytes = 512 << 20

func (c *Core) checkInboxRoom() error {
	if c.inboxBytes >= maxInboxBytes {
		return refusal.New(refusal.QueueFull, "%d MiB of messages are already queued; try again later", maxInboxBytes>>20)
	}
	return nil
}

// tell puts messages in r's inbox, and wakes r if it waits for them.
func (c *Core) tell(r *run, messages ...*broodv1.Message) {
	for _, m := range messages {
		item := &Item{Ticket: c.ticket(), RunID: r.view.GetId(), Message: m, size: proto.Size(m)}
		item.tokens = record.EstimateTokens(m)
		c.addUnread(r, item)
		c.batch.out.Queued = append(c.batch.out.Queued, item)
	}
	r.updateShare()
	if r.view.GetWaitReason() == forChildren && r.hasNews() {
		c.ready(r)
	}
}

func (c *Core) addUnread(r *run, item *Item) {
	r.inbox = append(r.inbox, item)
	r.unreadTokens += item.tokens
	c.inboxBytes += item.size
}

// markRead accounts for an item that its caller takes out of r's inbox.
func (c *Core) markRead(r *run, item *Item) {
	item.read = true
	r.unreadTokens -= item.tokens
	c.inboxBytes -= item.size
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
	return len(r.inbox) > 0 && (r.rec.GetWake() != busv1.Wake_WAKE_ALL || len(r.children) == 0 || r.steered())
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
	r.rec.Wake = busv1.Wake_WAKE_UNSPECIFIED
	c.writeSentToChat(r)
	var results *broodv1.Message // results that come in a row share a message
	for _, m := range c.emptyInbox(r) {
		isResult := len(m.GetParts()) > 0 && m.GetParts()[0].GetChildResult() != nil
		if isResult && results != nil && len(results.GetParts()) < resultsPerMessage {
			results.Parts = append(results.Parts, m.GetParts()...)
			r.growPrompt(m)
			continue
		}
		c.write(r, m)
		if results = nil; isResult {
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
	r := c.runs[steer.GetTarget()]
	if r == nil {
		return nil, refusal.New(refusal.RunEnded, "run %s has ended", steer.GetTarget())
	}
	if isWorkflow(r.rec.GetSpec()) {
		return nil, errWorkflow
	}
	if err := c.checkInboxRoom(); err != nil {
		return nil, err
	}
	r.rec.Entangled = true
	c.touch(r)
	c.tell(r, record.NewMessage(record.User, steer.GetText()))
	return r.view, nil
}
