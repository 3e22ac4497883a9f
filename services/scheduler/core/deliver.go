package core

import (
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/trait"
)

func (c *Core) post(post *busv1.Post) (*broodv1.Delivery, error) {
	if err := c.checkUser(post.GetRights()); err != nil {
		return nil, err
	}
	rec := &storev1.DeliveryRecord{Address: post.GetAddress(), Event: storev1.Event_EVENT_TEXT, Run: post.GetRun()}
	return c.deliver(post.GetId(), rec, post.GetRights(), post.GetText()), nil
}

// publish tells the config's subscribers of an event in a sub-agent's life.
func (c *Core) publish(event storev1.Event, r *run) {
	if r.view.GetDepth() == 0 || r.isPeer() {
		return
	}
	for _, name := range c.limits.Subscribers[event] {
		to := &storev1.Address{Kind: &storev1.Address_Subscriber{Subscriber: name}}
		c.deliverAbout(r, r.eventID(record.Word(event)+":"+name), event, to, "")
	}
}

// stopWorkElsewhere tells whoever works for r outside brood that r ends. The delivery holds
// only ids, and is the operator's, so that it goes out even if r's user is being erased.
func (c *Core) stopWorkElsewhere(r *run) {
	if to := trait.WorkElsewhere(r.rec); to != nil {
		ids := &broodv1.Run{Id: r.view.GetId(), TraceId: r.view.GetTraceId()}
		rec := &storev1.DeliveryRecord{Address: to, Event: storev1.Event_EVENT_RUN_ENDED, Run: ids}
		c.deliver("cancel:"+ids.GetId(), rec, rights.Operator(), "")
	}
}

// deliverAbout tells an address of an event in r's life.
func (c *Core) deliverAbout(r *run, id string, event storev1.Event, to *storev1.Address, text string) {
	c.deliver(id, r.deliveryAbout(event, to), r.rec.GetSpec().GetRights(), text)
}

func (r *run) deliveryAbout(event storev1.Event, to *storev1.Address) *storev1.DeliveryRecord {
	rec := &storev1.DeliveryRecord{Address: to, Event: event, Run: r.view}
	if !record.Ended(r.view) {
		rec.Run = proto.CloneOf(r.view)
	}
	// What goes to the root's address must arrive ahead of the root's result.
	if root := r.root(); root != r && to == root.rec.GetSpec().GetReplyTo() {
		rec.SessionKey = root.view.GetSessionKey()
	}
	return rec
}

// deliver completes a record and makes it pending, unless a delivery with that id is.
func (c *Core) deliver(id string, rec *storev1.DeliveryRecord, owner *storev1.Rights, text string) *broodv1.Delivery {
	if d := c.outbox.pending[id]; d != nil {
		return d.view
	}
	rec.Project = owner.GetProject()
	rec.UserId = owner.GetUserId()
	rec.Delivery = &broodv1.Delivery{
		Id:          id,
		RunId:       rec.GetRun().GetId(),
		Destination: address.Shown(rec.GetAddress()),
		CreatedAt:   c.stamp,
		Text:        text,
	}
	return c.enqueue(rec)
}

func (c *Core) resend(id string) (*broodv1.Delivery, error) {
	if d := c.outbox.pending[id]; d != nil {
		return d.view, nil
	}
	rec := c.batch.givenUp[id]
	if rec == nil || c.erased[rec.GetUserId()] {
		return nil, refusal.New(refusal.NotFound, "no given-up delivery has the id %q", id)
	}
	delete(c.batch.givenUp, id)
	rec.Refusals = 0
	rec.Delivery.Attempts = 0
	rec.Delivery.FirstTriedAt = nil
	return c.enqueue(rec), nil
}
