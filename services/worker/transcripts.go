package worker

import (
	"context"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/window"
)

const (
	maxCachedBytes = 32 << 20
	// messageOverhead is about what a message takes in memory beyond its encoding.
	messageOverhead = 1024
	// returnPatience is how long a turn waits for the one before it to give back their transcript.
	returnPatience = 200 * time.Millisecond
)

// A transcript is an unbroken stretch of a session's committed messages, from its start.
type transcript struct {
	messages   []*broodv1.Message
	userID     string // whose session it is
	bytes      int
	withImages int // how many of the messages have their images
	// derived is what a runtime has worked out from these messages. It is cached and dropped with them.
	derived any
}

// add appends those messages that follow on from the seq next, and returns the first seq that is still missing.
func (tr *transcript) add(messages []*broodv1.Message, next int32) int32 {
	for _, m := range messages {
		if m.GetSeq() == next {
			tr.messages = append(tr.messages, m)
			tr.bytes += m.SizeVT() + messageOverhead
			next++
		}
	}
	return next
}

// extend takes from a turn's tail what follows on, and returns the first seq that is still missing.
func (tr *transcript) extend(turn *busv1.Turn) int32 {
	start := turn.GetSession().GetStart()
	if old := tr.messages; len(old) > 0 && old[0].GetSeq() != start { // a summary or a reset has moved it
		*tr = transcript{userID: tr.userID}
		tr.add(old, start)
	}
	return tr.add(turn.GetTail(), start+int32(len(tr.messages)))
}

// complete reads from the store whatever a turn's tail leaves out, and the images that messages name.
func (tr *transcript) complete(ctx context.Context, db *store.Store, turn *busv1.Turn) error {
	session := turn.GetSession()
	next := tr.extend(turn)
	tr.userID = session.GetRights().GetUserId()
	if next < session.GetLength() {
		stored, err := db.Messages(ctx, session.GetId(), next, session.GetLength())
		if err != nil {
			return err
		}
		tr.add(stored, next)
	}
	if err := tr.loadImages(ctx, db, session.GetRights()); err != nil {
		return err
	}
	tr.withImages = len(tr.messages)
	return nil
}

// loadImages gives new images their data, and takes it from those that no request holds any more.
func (tr *transcript) loadImages(ctx context.Context, db *store.Store, owner *storev1.Rights) error {
	fresh := slices.Collect(record.ImageParts(tr.messages[tr.withImages:]...))
	if len(fresh) == 0 {
		return nil
	}
	old, _ := window.OldImages(tr.messages)
	for part := range old {
		tr.bytes -= len(part.GetImage().GetData())
		part.GetImage().Data = nil
	}
	fresh = slices.DeleteFunc(fresh, func(part *broodv1.Part) bool { return old[part] })
	if err := db.LoadImages(ctx, owner, &broodv1.Message{Parts: fresh}); err != nil {
		return err
	}
	for _, part := range fresh {
		tr.bytes += len(part.GetImage().GetData())
	}
	return nil
}

// cacheKey names a transcript for as long as it only grows.
func cacheKey(session *storev1.SessionRecord) string {
	return session.GetId() + "/" + strconv.FormatInt(session.GetRewinds(), 10)
}

// A transcriptCache keeps transcripts between turns, by cacheKey, so a cached one can be short but never wrong.
type transcriptCache struct {
	mu    sync.Mutex
	cache *simplelru.LRU[string, transcript]
	bytes int
	lent  map[string]chan struct{} // each is closed on return
}

func newTranscriptCache() *transcriptCache {
	c := &transcriptCache{lent: map[string]chan struct{}{}}
	// It fails only for a size below 1.
	c.cache, _ = simplelru.NewLRU(math.MaxInt, func(_ string, tr transcript) { c.bytes -= tr.bytes })
	return c
}

// take removes a transcript from the cache, for one turn's sole use until it calls release.
// On a busy worker a run's next turn can come before the last has read its final answer, and then waits for that.
func (c *transcriptCache) take(key string) transcript {
	c.mu.Lock()
	defer c.mu.Unlock()
	if returned := c.lent[key]; returned != nil {
		c.mu.Unlock()
		select {
		case <-returned:
		case <-time.After(returnPatience):
		}
		c.mu.Lock()
	}
	c.lent[key] = make(chan struct{})
	tr, _ := c.cache.Peek(key)
	c.cache.Remove(key)
	return tr
}

func (c *transcriptCache) release(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if returned := c.lent[key]; returned != nil {
		close(returned)
		delete(c.lent, key)
	}
}

func (c *transcriptCache) put(key string, tr transcript) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cache.Remove(key)
	c.cache.Add(key, tr)
	c.bytes += tr.bytes
	for c.bytes > maxCachedBytes {
		c.cache.RemoveOldest()
	}
}

func (c *transcriptCache) forgetUser(userID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.cache.Keys() {
		if tr, _ := c.cache.Peek(key); tr.userID == userID {
			c.cache.Remove(key)
		}
	}
}
