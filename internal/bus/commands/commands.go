// Package commands carries commands to the leading scheduler, and its answers back.
//
// The bus may lose either, and the leader may change at any time. So every command is
// safe to repeat, and a Client repeats it until it is answered.
package commands

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	subject = bus.SubjectPrefix + "commands"

	// A command is sent again after this long without an answer,
	repeatAfter = 1500 * time.Millisecond
	// and this soon if it could not be sent or no scheduler leads.
	retrySoon = 100 * time.Millisecond
)

// A Client sends commands. It is safe for concurrent use, and lasts as long as its bus.
type Client struct {
	bus *bus.Bus
	// All repeats of a command share one reply subject, so a slow answer to the first still counts.
	replyPrefix string
	sent        atomic.Uint64
	waiting     sync.Map // from a reply subject to a chan *nats.Msg
}

// NewClient starts to listen for answers.
func NewClient(b *bus.Bus) (*Client, error) {
	c := &Client{bus: b, replyPrefix: nats.NewInbox() + "."}
	_, err := b.SubscribeRaw(c.replyPrefix+"*", c.passOn)
	return c, err
}

func (c *Client) passOn(answer *nats.Msg) {
	answers, ok := c.waiting.Load(answer.Subject)
	if !ok {
		return
	}
	select {
	case answers.(chan *nats.Msg) <- answer:
	default:
	}
}

// Notify sends a command once, and asks for no answer.
func (c *Client) Notify(ctx context.Context, cmd *busv1.Command) error {
	return c.bus.Publish(ctx, subject, cmd)
}

// Do sends a command until the scheduler answers or ctx ends. A refusal comes
// back as a *refusal.Error. A command that is not safe to repeat by itself needs a key.
func (c *Client) Do(ctx context.Context, cmd *busv1.Command) (*busv1.Answer, error) {
	data, err := proto.Marshal(cmd) // unlike MarshalVT, it refuses broken text
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the request cannot be encoded: %v", err)
	}
	replyTo := c.replyPrefix + strconv.FormatUint(c.sent.Add(1), 36)
	answers := make(chan *nats.Msg, 2)
	c.waiting.Store(replyTo, answers)
	defer c.waiting.Delete(replyTo)

	request := &nats.Msg{Subject: subject, Reply: replyTo, Data: data}
	wait, err := c.send(ctx, request)
	if err != nil {
		return nil, err
	}
	nextTry := time.NewTimer(wait)
	defer nextTry.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-nextTry.C:
			wait, err = c.send(ctx, request)
			if err != nil {
				return nil, err
			}
			nextTry.Reset(wait)
		case msg := <-answers:
			answer := c.read(msg)
			if refused := answer.GetRefusal(); refused != nil {
				return nil, &refusal.Error{Reason: refused.GetReason(), Message: refused.GetMessage()}
			}
			if answer != nil {
				return answer, nil
			}
			nextTry.Reset(retrySoon)
		}
	}
}

// send returns how long to wait before the next try, or an error if no try can work.
func (c *Client) send(ctx context.Context, request *nats.Msg) (time.Duration, error) {
	err := c.bus.PublishRaw(ctx, request)
	switch {
	case err == nil:
		return repeatAfter, nil
	case errors.Is(err, bus.ErrCannotStore):
		return 0, refusal.New(refusal.Internal, "%v", err)
	default:
		return retrySoon, nil
	}
}

// read returns nil for a message that is not an answer. NATS sends a status in its place if nobody listens.
func (c *Client) read(msg *nats.Msg) *busv1.Answer {
	if msg.Header.Get("Status") != "" {
		return nil
	}
	answer := &busv1.Answer{}
	if !c.bus.Decode(msg, answer) {
		return nil
	}
	return answer
}
