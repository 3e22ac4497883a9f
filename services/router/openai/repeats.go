package openai

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
)

const (
	// retryHeader is how the official clients count their own repeats of a request.
	retryHeader = "X-Stainless-Retry-Count"
	// retryWindow is how long after a tree's end a repeat can still be meant for it.
	retryWindow = 2 * time.Minute
	// maxTwins is how many equal requests are looked at for one whose caller has left.
	maxTwins = 64
	// askRouterWithin is how long a router has to say that it is answering a request.
	askRouterWithin = time.Second
)

// findRepeated returns the response to an earlier request that this one repeats, or nil.
//
// A client that has lost its connection sends the same bytes again, and so does a second person who happens to say
// the same. Without a key or a header they differ only in this: in the first case an equal request has not been
// answered, and nobody is waiting for that answer any more.
func (x *exchange) findRepeated(ctx context.Context) (*storev1.Response, error) {
	if x.idempotencyKey != "" {
		return x.findByKey(ctx)
	}
	if x.retries == "0" {
		return nil, nil
	}
	filter := store.RequestFilter{
		UserID:      x.held.GetUserId(),
		Fingerprint: x.fingerprint(),
		EndedSince:  time.Now().Add(-retryWindow),
		Latest:      maxTwins,
	}
	twins, err := x.DB.ResponsesToRequest(ctx, filter)
	if err != nil {
		return nil, err
	}
	for _, twin := range x.visits.unattended(ctx, twins) {
		rec, err := x.DB.TakeUpResponse(ctx, twin, x.visits.routerID)
		if err != nil || rec != nil && !rec.GetDeleted() {
			return rec, err
		}
	}
	if x.retries == "" {
		return nil, nil
	}
	// The client says that it repeats. So a proxy still holds the first connection, or the answer was lost on its way.
	if len(twins) == 0 {
		filter.Delivered = true
		filter.Latest = 1
		twins, err = x.DB.ResponsesToRequest(ctx, filter)
	}
	if len(twins) == 0 {
		return nil, err
	}
	rec, err := x.DB.Response(ctx, twins[0].ResponseID)
	if rec.GetDeleted() {
		return nil, err
	}
	return rec, err
}

func (x *exchange) findByKey(ctx context.Context) (*storev1.Response, error) {
	rec, err := x.DB.ResponseWithKey(ctx, x.held.GetUserId(), x.idempotencyKey)
	switch {
	case rec == nil:
		return nil, err
	case !bytes.Equal(rec.GetDigest(), x.digest):
		return nil, errKeyReused
	case rec.GetDeleted():
		return nil, refusal.New(refusal.NotFound, "the response with this %s has been deleted", keyHeader)
	default:
		return rec, err
	}
}

var errKeyReused = refusal.New(refusal.KeyReused, "this %s has been used for another request", keyHeader)

func (x *exchange) fingerprint() []byte {
	return digestOf(slices.Concat(x.digest, []byte(strings.Join(x.held.GetKeyIds(), " "))))
}

// visits counts, for each response, the requests at this router whose callers are waiting for it.
type visits struct {
	bus      *bus.Bus
	routerID string

	mu      sync.Mutex
	waiting map[string]int
}

func (v *visits) listen(ctx context.Context, on *bus.Bus) error {
	v.bus = on
	v.routerID = uid.New()
	v.waiting = map[string]int{}
	stop, err := on.SubscribeRaw(bus.Attending(v.routerID), func(question *nats.Msg) {
		attended := v.attendedHere(strings.Fields(string(question.Data)))
		_ = question.Respond([]byte(strings.Join(attended, " "))) // without it the asker times out
	})
	if err == nil {
		context.AfterFunc(ctx, stop)
	}
	return err
}

func (v *visits) attendedHere(ids []string) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool { return v.waiting[id] == 0 })
}

func (v *visits) count(id string, change int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.waiting[id] += change
	if v.waiting[id] == 0 {
		delete(v.waiting, id)
	}
}

// unattended returns those of some responses that no caller is waiting for. A router that is silent has no callers.
func (v *visits) unattended(ctx context.Context, all []store.Attendance) []store.Attendance {
	byRouter := map[string][]string{}
	for _, one := range all {
		byRouter[one.Router] = append(byRouter[one.Router], one.ResponseID)
	}
	var attended []string
	for router, ids := range byRouter {
		attended = append(attended, v.attendedAt(ctx, router, ids)...)
	}
	return slices.DeleteFunc(slices.Clone(all), func(one store.Attendance) bool {
		return slices.Contains(attended, one.ResponseID)
	})
}

func (v *visits) attendedAt(ctx context.Context, router string, ids []string) []string {
	if router == v.routerID {
		return v.attendedHere(ids)
	}
	ctx, cancel := context.WithTimeout(ctx, askRouterWithin)
	defer cancel()
	answer, _ := v.bus.Request(ctx, bus.Attending(router), []byte(strings.Join(ids, " ")))
	return strings.Fields(string(answer))
}

// A visit is one caller's wait for a response. It ends with the request's context.
type visit struct {
	// outlast keeps the visit from ending with that context. It reports false if it has ended already.
	outlast func() bool
	leave   func()
}

func (v *visits) enter(ctx context.Context, responseID string) visit {
	v.count(responseID, 1)
	leave := sync.OnceFunc(func() { v.count(responseID, -1) })
	return visit{outlast: context.AfterFunc(ctx, leave), leave: leave}
}

// deliver sends what makes a repeat needless, and then notes that. The visit lasts until the note is stored,
// so that a caller who asks the same again at once, on purpose, gets a new answer.
func (x *exchange) deliver(ctx context.Context, send func() error) {
	callerIsHere := x.visit.outlast()
	err := send()
	if err != nil || !callerIsHere {
		x.visit.leave()
		return
	}
	id := x.rec.GetId()
	go func() {
		defer x.visit.leave()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryWindow)
		defer cancel()
		_ = x.DB.MarkResponseDelivered(ctx, id) // at worst the next equal request gets the same answer
	}()
}
