package openai

import (
	"context"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/router/trees"
)

// A liveStream sends a response while it is being written. What it has sent becomes the response's output.
type liveStream struct {
	*Server
	stored *storev1.Response // as it was when the stream began
	rec    *storev1.Response // with what has been sent
	stream streamForm
	draft  draft
	// calls are sent only once they are stored, since their results must find the tree.
	calls []*storev1.Item

	// These are as the tree was last read.
	replySeq    int32
	hasChildren bool // live ones
}

func newLiveStream(s *Server, stored *storev1.Response, stream streamForm) *liveStream {
	rec := proto.CloneOf(stored)
	return &liveStream{Server: s, stored: stored, rec: rec, stream: stream, draft: draft{rec: rec, stream: stream}}
}

// run returns the response once it has settled, and all but its end has been sent.
func (l *liveStream) run(ctx context.Context, feed *trees.Feed, out *wire) (*storev1.Response, error) {
	ctx = unscoped(ctx)
	sendItems(l.stream, l.rec.GetOutput())
	for l.rec.GetEnd() == nil {
		_ = out.flush() // a caller that is gone also ends ctx
		delta, err := feed.Next(ctx)
		if err != nil {
			return l.stored, err
		}
		beginsMessage := delta.GetSeq() > l.draft.seq
		if delta == nil || beginsMessage && (feed.IsBehind() || l.hasChildren || l.draft.isOpen()) {
			err = outwait(ctx, func() error { return l.read(ctx, delta.GetSeq()) })
		}
		if err != nil {
			return l.stored, err
		}
		if delta != nil && l.rec.GetEnd() == nil {
			l.addDelta(delta)
		}
	}
	err := l.store(ctx)
	if err == nil {
		sendItems(l.stream, l.calls)
	}
	return l.rec, err
}

func (l *liveStream) addDelta(delta *broodv1.TextDelta) {
	if delta.GetSeq() > l.draft.seq {
		// A run cannot end while it has children, so what it writes then is not its reply. And a reply
		// that must fit a schema may yet be refused and written again.
		isStructured := len(l.rec.GetTerms().GetSchemaDigest()) > 0
		l.draft.begin(delta.GetSeq(), l.hasChildren || isStructured || delta.GetSeq() <= l.replySeq)
	}
	l.draft.add(delta)
}

// read sends what has been committed. Messages before nextSeq are known to be. It is safe to repeat.
func (l *liveStream) read(ctx context.Context, nextSeq int32) error {
	root, err := l.DB.Run(ctx, l.rec.GetRunId())
	if err != nil {
		return err
	}
	l.replySeq = root.GetReplySeq()
	err = l.readDraft(ctx, root, nextSeq)
	if err != nil {
		return err
	}
	run, err := l.rootToSettleOn(ctx, l.rec, root.GetRun())
	if err != nil {
		return err
	}
	if root.GetDescendants() > 0 {
		err = l.readChildren(ctx)
	}
	if err == nil && isDue(l.rec, run) {
		l.settle(run)
	}
	return err
}

// readDraft completes the open message, if it has been committed and is not the reply.
func (l *liveStream) readDraft(ctx context.Context, root *storev1.RunRecord, nextSeq int32) error {
	seq := l.draft.seq
	_, hasReply := replyOf(l.rec, root.GetRun())
	isCommitted := seq <= root.GetReplySeq() || seq < nextSeq
	isReply := hasReply && seq == root.GetReplySeq()
	if !l.draft.awaitsCommit() || !isCommitted || isReply {
		return nil
	}
	message, err := l.messageOf(ctx, root, seq)
	if message != nil {
		l.draft.commit(message)
	}
	return err
}

func (l *liveStream) readChildren(ctx context.Context) error {
	activity, err := l.DB.TreeActivity(ctx, l.rec.GetRunId())
	if err != nil {
		return err
	}
	l.hasChildren = activity.Children > 0
	if l.draft.isOpen() { // items are sent one at a time
		return nil
	}
	progress, err := l.addProgress(ctx, l.rec)
	if progress != nil {
		l.stream.addProgress(progress)
	}
	return err
}

func (l *liveStream) settle(root *broodv1.Run) {
	reply, hasReply := replyOf(l.rec, root)
	switch {
	case hasReply:
		l.draft.finish(reply)
	case l.draft.continued && !record.Ended(root):
		l.draft.close(true)
	default:
		l.draft.abandon()
	}
	l.calls = callsOf(l.rec, root)
	l.rec.Output = append(l.rec.Output, l.calls...)
	l.rec.End = endOf(l.rec, root)
}

// store replaces what any other reader has made of the response, since the caller knows the items by these ids.
func (l *liveStream) store(ctx context.Context) error {
	return outwait(ctx, func() error {
		_, err := l.update(ctx, l.stored, func(next *storev1.Response) (bool, error) {
			next.Output = l.rec.GetOutput()
			next.ToldUntil = l.rec.GetToldUntil()
			next.End = l.rec.GetEnd()
			return !next.GetDeleted(), nil
		})
		return err
	})
}
