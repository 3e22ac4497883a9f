package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// Events yields what happens to a run and all below it, and stops when that run has ended. It is Watch, resumed from
// the last cursor after each outage. An error is the last thing that it yields.
//
// Each transcript message comes once. A run's state may come again after an outage, and text deltas may be missed.
func (c *Client) Events(ctx context.Context, request *broodv1.WatchRequest) iter.Seq2[*broodv1.WatchResponse, error] {
	return func(yield func(*broodv1.WatchResponse, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		reader := &eventReader{
			client:      c,
			request:     request,
			cursor:      request.GetCursor(),
			outage:      outage{caller: c.caller},
			sinceCursor: map[messageID]bool{},
		}
		defer reader.outage.end()
		for {
			err := reader.readStream(ctx, yield)
			if err == nil {
				return
			}
			err = reader.outage.wait(ctx, err)
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

type eventReader struct {
	client  *Client
	request *broodv1.WatchRequest
	cursor  string
	outage  outage
	// A large change comes in several events, of which only the last has a cursor.
	// A stream that resumes in the middle of one sends these messages again.
	sinceCursor map[messageID]bool
}

type messageID struct {
	runID string
	seq   int32
}

// readStream reads one stream from the cursor on. It returns nil if the run has ended, or if yield wants no more.
func (r *eventReader) readStream(ctx context.Context, yield func(*broodv1.WatchResponse, error) bool) error {
	stream, err := r.client.Watch(ctx, withField(r.request, "cursor", r.cursor))
	if err != nil {
		return err
	}
	r.outage.reportEnd() // a quiet tree may send nothing for a long time
	opened := time.Now()
	for {
		event, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			if time.Since(opened) > servedAfter {
				r.outage.end()
			}
			return err
		}
		r.outage.end()
		r.advance(event)
		if !yield(event, nil) {
			return nil
		}
	}
}

// advance takes the event's cursor, and removes the messages that have been yielded before.
func (r *eventReader) advance(event *broodv1.WatchResponse) {
	event.Messages = slices.DeleteFunc(event.GetMessages(), func(message *broodv1.Message) bool {
		return r.sinceCursor[messageID{message.GetRunId(), message.GetSeq()}]
	})
	if event.GetCursor() != "" {
		r.cursor = event.GetCursor()
		clear(r.sinceCursor)
		return
	}
	for _, message := range event.GetMessages() {
		r.sinceCursor[messageID{message.GetRunId(), message.GetSeq()}] = true
	}
}
