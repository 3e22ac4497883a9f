package trees

import (
	"context"

	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store"
)

// eachItem visits a list in order, and reads each further piece only when its turn has come.
func eachItem[T any](ctx context.Context, reads *singleflight.Group, list store.Pieces[T], visit func(T) error) error {
	for _, item := range list.First {
		err := visit(item)
		if err != nil {
			return err
		}
	}
	for _, later := range list.Rest {
		piece, err := sharedRead(ctx, reads, "piece "+later.ID, later.Read)
		if err != nil {
			return err
		}
		err = eachItem(ctx, reads, piece, visit)
		if err != nil {
			return err
		}
	}
	return nil
}

// An eventWriter gathers runs and messages into events of about store.PieceBytes.
type eventWriter struct {
	send  func(*broodv1.WatchResponse) error
	event *broodv1.WatchResponse
	bytes int
}

func (e *eventWriter) addMessage(message *broodv1.Message) error {
	err := e.makeRoom(proto.Size(message))
	e.event.Messages = append(e.event.Messages, message)
	return err
}

func (e *eventWriter) addRun(run *broodv1.Run) error {
	err := e.makeRoom(proto.Size(run))
	e.event.Runs = append(e.event.Runs, run)
	return err
}

// makeRoom sends the event first if an item of this size would overfill it.
func (e *eventWriter) makeRoom(size int) (err error) {
	if e.bytes > 0 && e.bytes+size > store.PieceBytes {
		err = e.flush("")
	}
	e.bytes += size
	return err
}

func (e *eventWriter) flush(cursor string) error {
	event := e.event
	event.Cursor = cursor
	e.event = &broodv1.WatchResponse{}
	e.bytes = 0
	return e.send(event)
}
