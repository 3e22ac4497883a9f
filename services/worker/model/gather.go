package model

import (
	"io"
	"time"
)

const (
	// gatherTime is the least between two reads of a long stream that has come in small pieces.
	gatherTime = 25 * time.Millisecond
	// readsBeforeGathering lets a short reply, and the start of any, through at once.
	readsBeforeGathering = 16
	// smallRead is a size that a stream with a backlog would exceed.
	smallRead = 1 << 10
)

// A gatherer reads a stream that trickles several events at a time, since waking for each costs more than
// decoding it. An event that comes after a pause is read at once.
type gatherer struct {
	stream   io.Reader
	reads    int
	nextRead time.Time
}

func (g *gatherer) Read(into []byte) (int, error) {
	time.Sleep(time.Until(g.nextRead))
	n, err := g.stream.Read(into)
	g.reads++
	if g.reads >= readsBeforeGathering && n < len(into)-smallRead {
		g.nextRead = time.Now().Add(gatherTime)
	}
	return n, err
}
