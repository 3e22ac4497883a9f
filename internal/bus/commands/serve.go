package commands

import (
	"github.com/nats-io/nats.go"

	"github.com/brood-agents/brood/internal/bus"
)

// maxLargeReads is how many large commands are read from Postgres at once.
const maxLargeReads = 8

// A Request is a command as the scheduler receives it.
type Request struct {
	Data    []byte // an encoded busv1.Command
	ReplyTo string // the subject for its answer; empty if none is wanted
}

// Serve calls handle for each command until stop is called. Commands come in the order of
// their arrival, except that a large one comes once it has been read, from another goroutine.
func Serve(b *bus.Bus, handle func(Request)) (stop func(), err error) {
	reading := make(chan struct{}, maxLargeReads)
	handleLarge := func(msg *nats.Msg) {
		reading <- struct{}{}
		defer func() { <-reading }()
		data, err := b.Body(msg)
		if err == nil { // else its sender repeats it
			handle(Request{Data: data, ReplyTo: msg.Reply})
		}
	}
	return b.SubscribeRaw(subject, func(msg *nats.Msg) {
		if bus.IsLarge(msg) {
			go handleLarge(msg)
		} else {
			handle(Request{Data: msg.Data, ReplyTo: msg.Reply})
		}
	})
}
