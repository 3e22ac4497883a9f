package worker

import (
	"context"
	"math"
	"strconv"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/worker/runtime/workflow"
)

const (
	maxCachedBytes = 32 << 20
	// messageOverhead is about what a message takes in memory beyond its encoding.
	messageOverhead = 1024
)

// A transcript is an unbroken stretch of a session's committed messages, from its start.
type transcript struct {
	messages []*broodv1.Message
	bytes    int
	whole    int              // how many of the messages have their images
	workflow *workflow.Memory // of these messages, if they are a workflow's
}

func (tr *transcript) add(messages []*broodv1.Message, next int32) int32 {
	for _, m := range messages {
		if m.GetSeq() == next {
			tr.messages, tr.bytes, next = append(tr.messages, m), tr.bytes+proto.Size(m)+messageOverhead, next+1
		}
	}
	return next
}

// extend takes from a turn's tail what follows on, and returns the first seq that is still missing.
func (tr *transcript) extend(turn *busv1.Turn) int32 {
	start := turn.GetSession().GetStart()
	if old := tr.messages; len(old) > 0 && old[0].GetSeq() != start {
		*tr = transcript{}
		tr.add(old, start)
	}
	return tr.add(turn.GetTail(), start+int32(len(tr.messages)))
}

// complete reads from the store whatever a turn's tail leaves out, and the images that messages name.
func (tr *transcript) complete(ctx context.Context, db *store.Store, turn *busv1.Turn) error {
	next, session := tr.extend(turn), turn.GetSession()
	if next < session.GetLength() {
		stored, err := db.Messages(ctx, session.GetId(), next, session.GetLength())
		if err != nil {
			return err
		}
		tr.add(stored, next)
	}
	fresh := tr.messages[tr.whole:]
	if err := db.LoadImages(ctx, session.GetRights(), fresh...); err != nil {
		return err
	}
	for part := range record.ImageParts(fresh...) {
		tr.bytes += len(part.GetImage().GetData())
	}
	tr.whole = len(tr.messages)
	return nil
}

// cacheKey names a transcript for as long as it only grows.
func cacheKey(session *storev1.SessionRecord) string {
	return session.GetId() + "/" + strconv.FormatInt(session.GetRewinds(), 10)
}

// transcripts keeps transcripts between turns, by cacheKey, so a cached one can be short but never wrong.
type transcripts struct {
	mu    sync.Mutex
	cache *simplelru.LRU[string, transcript]
	bytes int
}

func newTranscripts() *transcripts {
	ts := &transcripts{}
	// It fails only for a size below 1.
	ts.cache, _ = simplelru.NewLRU(math.MaxInt, func(_ string, tr transcript) { ts.bytes -= tr.bytes })
	return ts
}

// take removes a transcript from the cache, for one turn's sole use.
func (ts *transcripts) take(key string) transcript {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	tr, _ := ts.cache.Peek(key)
	ts.cache.Remove(key)
	return tr
}

func (ts *transcripts) put(key string, tr transcript) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.cache.Remove(key)
	ts.cache.Add(key, tr)
	for ts.bytes += tr.bytes; ts.bytes > maxCachedBytes; {
		ts.cache.RemoveOldest()
	}
}
