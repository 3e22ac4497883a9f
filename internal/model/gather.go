package model

import (
	"io"
	"net"
	"syscall"
	"time"
)

const (
	// gatherTime is the time between two reads of a stream whose events come faster than that.
	gatherTime = 25 * time.Millisecond
	// readsBeforeGathering lets a short reply, and the start of any, through at once.
	readsBeforeGathering = 16
	// gatherBytes is more than a fast model writes in gatherTime.
	gatherBytes = 8 << 10
)

// A gatherer reads a stream that trickles several events at a time, since waking for each costs more than
// decoding it. It shows their text as one piece. A stream that pauses between events is read at once.
type gatherer struct {
	stream io.Reader // a read that does not fill its buffer has taken all that has come
	conn   net.Conn  // nil if it carries other streams too
	onText func(string)

	reads    int
	lastRead time.Time // when it returned
	nextRead time.Time
	// buffer is nil until gathering begins. The last read left unread in it, and ended with err.
	buffer, unread []byte
	err            error
	heldText       []byte
}

func (g *gatherer) Read(into []byte) (int, error) {
	if g.reads < readsBeforeGathering {
		g.reads++
		return g.stream.Read(into)
	}
	if len(g.unread) == 0 && g.err == nil {
		g.showHeld()
		g.fill()
	}
	n := copy(into, g.unread)
	g.unread = g.unread[n:]
	if len(g.unread) > 0 {
		return n, nil
	}
	return n, g.err
}

func (g *gatherer) fill() {
	if g.buffer == nil {
		g.buffer = make([]byte, gatherBytes)
	}
	g.awaitNextRead()
	n, err := g.stream.Read(g.buffer)
	g.unread, g.err = g.buffer[:n], err

	now := time.Now()
	isTrickling := now.Sub(g.lastRead) < 2*gatherTime && n < len(g.buffer)
	g.lastRead = now
	if isTrickling {
		// All streams are read at the same moments, so that the process wakes once for them all.
		sinceTick := time.Duration(now.UnixNano()) % gatherTime
		g.nextRead = now.Add(gatherTime - sinceTick)
	}
}

// awaitNextRead also keeps the socket quiet meanwhile. Go's poller wakes for each packet, even with no reader waiting.
func (g *gatherer) awaitNextRead() {
	if !time.Now().Before(g.nextRead) {
		return
	}
	if conn, isSocket := g.conn.(syscall.Conn); isSocket {
		setLowWater(conn, gatherBytes)
		defer setLowWater(conn, 1)
	}
	time.Sleep(time.Until(g.nextRead))
}

// show passes on a reply's text. While it gathers, that waits until all that was read has been decoded.
func (g *gatherer) show(text string) {
	if g.buffer == nil {
		g.onText(text)
		return
	}
	g.heldText = append(g.heldText, text...)
}

func (g *gatherer) showHeld() {
	if len(g.heldText) > 0 {
		g.onText(string(g.heldText))
		g.heldText = g.heldText[:0]
	}
}

// stop shows the text that is held. Any more is shown at once.
func (g *gatherer) stop() {
	g.showHeld()
	g.buffer = nil
}
