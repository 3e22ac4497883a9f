package openai

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/trees"
)

// storeRetryPause is the time between attempts while the database is away.
const storeRetryPause = 250 * time.Millisecond

// A form is how one of the two APIs writes a response.
type form interface {
	// whole gives the body of an unstreamed answer.
	whole(rec *storev1.Response) any
	stream(out *wire) streamForm
}

// A streamForm is told of a response's items in order, one at a time.
type streamForm interface {
	begin(rec *storev1.Response)
	openText(itemID string)
	addText(text string)
	// closeText ends the open message, which is whole unless its model was cut off or started again.
	closeText(item *storev1.Item, whole bool)
	addProgress(item *storev1.Item)
	addCall(item *storev1.Item)
	end(rec *storev1.Response)
	// fail ends a stream that this router cannot go on with.
	fail(failure)
}

// answer serves a request to create a response or a completion.
func (s *Server) answer(w http.ResponseWriter, req *http.Request, in *request, form form) error {
	x, err := s.newExchange(req, in)
	if err != nil {
		return err
	}
	err = x.open(req.Context())
	if err != nil {
		return err
	}
	w.Header().Set("X-Request-Id", x.rec.GetRunId())
	if in.stream {
		return x.answerAsStream(w, req, form)
	}
	return x.answerWhole(req.Context(), w, form)
}

func (x *exchange) answerWhole(ctx context.Context, w http.ResponseWriter, form form) error {
	out := openJSON(w)
	err := x.await(ctx)
	statusIsSent := out.close()
	if err != nil && statusIsSent {
		panic(http.ErrAbortHandler) // a client would take any body for the answer
	}
	if err != nil {
		return err
	}
	body := form.whole(x.rec)
	if hasFailed(x.rec) && !statusIsSent && !x.in.Options.GetBackground() {
		body = runFailure(x.rec.GetEnd())
		w.Header().Set("X-Should-Retry", "false")
		w.WriteHeader(http.StatusFailedDependency)
	}
	x.deliver(ctx, func() error { return json.NewEncoder(w).Encode(body) })
	return nil
}

// await begins the response, and returns once it has settled. One in the background it only begins.
func (x *exchange) await(ctx context.Context) error {
	inBackground := x.in.Options.GetBackground()
	root, err := x.begin(ctx, !inBackground)
	if err != nil || inBackground {
		return err
	}
	for x.rec.GetEnd() == nil {
		err = outwait(ctx, func() (err error) {
			x.rec, err = x.advance(ctx, x.rec, root)
			return err
		})
		if err != nil || x.rec.GetEnd() != nil {
			return err
		}
		// The calls that ended the wait have been withdrawn.
		root = &broodv1.Run{Id: root.GetId(), RootRunId: root.GetId()}
		root, err = x.Trees.Wait(ctx, root)
		if err != nil {
			return err
		}
	}
	return nil
}

// outwait repeats what fails because the database is away, for as long as the caller waits.
func outwait(ctx context.Context, do func() error) error {
	for {
		err := do()
		if err == nil || trees.IsFinalRefusal(err) || !store.IsAway(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(storeRetryPause):
		}
	}
}

func (x *exchange) answerAsStream(w http.ResponseWriter, req *http.Request, form form) error {
	ctx := req.Context()
	feed, err := x.Trees.Follow(x.rec.GetRunId())
	if err != nil {
		return err
	}
	defer feed.Close()
	_, err = x.begin(ctx, false)
	if err != nil {
		return err
	}
	out := openEvents(w)
	defer out.close()
	stream := form.stream(out)
	stream.begin(x.rec)
	if x.in.Options.GetBackground() {
		x.deliver(ctx, out.flush) // the caller has the id, and can come back for the rest
		x.streamStored(req, x.rec, feed, stream, out)
		return nil
	}
	if x.rec.GetEnd() == nil {
		x.rec, err = newLiveStream(x.Server, x.rec, stream).run(ctx, feed, out)
	} else {
		sendItems(stream, x.rec.GetOutput())
	}
	if err != nil {
		x.breakOff(req, stream, err)
		return nil
	}
	x.deliver(ctx, func() error {
		stream.end(x.rec)
		return out.flush()
	})
	return nil
}

// streamStored sends a response's items only once they are stored, and each in one piece. So every
// stream of it has the same events, whichever router sends it, and whatever has been killed meanwhile.
func (s *Server) streamStored(
	req *http.Request, rec *storev1.Response, feed *trees.Feed, stream streamForm, out *wire,
) {
	ctx := req.Context()
	for sent := 0; !rec.GetDeleted(); {
		sendItems(stream, rec.GetOutput()[sent:])
		sent = len(rec.GetOutput())
		if rec.GetEnd() != nil {
			stream.end(rec)
			return
		}
		err := awaitChange(ctx, feed, out)
		if err == nil {
			err = outwait(ctx, func() (err error) {
				rec, err = s.refresh(ctx, rec)
				return err
			})
		}
		if err != nil {
			s.breakOff(req, stream, err)
			return
		}
	}
	s.breakOff(req, stream, notFound("response", responseID.show(rec.GetId())))
}

func awaitChange(ctx context.Context, feed *trees.Feed, out *wire) error {
	_ = out.flush() // a caller that is gone also ends ctx
	for {
		delta, err := feed.Next(ctx)
		if delta == nil {
			return err
		}
	}
}

func (s *Server) breakOff(req *http.Request, stream streamForm, err error) {
	_, body := s.failureFor(req, err)
	stream.fail(body)
}

func sendItems(stream streamForm, items []*storev1.Item) {
	for _, item := range items {
		switch item.GetType() {
		case reasoningItem:
			stream.addProgress(item)
		case callItem:
			stream.addCall(item)
		default:
			stream.openText(item.GetId())
			stream.addText(textOfItem(item))
			stream.closeText(item, true)
		}
	}
}
