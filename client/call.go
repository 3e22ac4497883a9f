package client

import (
	"context"
	"crypto/rand"
	"errors"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A caller is what the generated clients send their calls through: a grpc.ClientConnInterface that rides out outages.
type caller struct {
	dialer   *dialer
	patience time.Duration
	onOutage func(cause error)
}

// Invoke makes a call that has one answer.
func (c caller) Invoke(ctx context.Context, method string, request, answer any, options ...grpc.CallOption) error {
	keyed, key := withIdempotencyKey(request.(proto.Message))
	repeatable := key != "" || repeatChangesNothing(method)
	outage := &outage{caller: c}
	defer outage.end()
	uncertain := false
	for {
		began := time.Now()
		sent, err := c.invokeOnce(ctx, method, keyed, answer, options)
		if err == nil {
			return nil
		}
		uncertain = uncertain || sent && isUnanswered(err)
		if sent && time.Since(began) > servedAfter {
			outage.end()
		}
		if repeatable || !sent {
			err = outage.wait(ctx, err)
		}
		if err != nil {
			return withOutcome(err, uncertain, key)
		}
	}
}

// invokeOnce reports as sent a request that may have reached a server.
func (c caller) invokeOnce(
	ctx context.Context, method string, request, answer any, options []grpc.CallOption,
) (sent bool, err error) {
	conn, err := c.dialer.acquire()
	if err != nil {
		return false, err
	}
	var server peer.Peer
	options = append([]grpc.CallOption{grpc.Peer(&server)}, options...)
	err = conn.Invoke(conn.authorize(ctx), method, request, answer, options...)
	sent = server.Addr != nil
	if sent {
		c.dialer.serverExists.Store(true)
	}
	err = newError(ctx, err, conn.server, sent)
	c.dialer.release(conn, err)
	return sent, err
}

// NewStream opens a stream once. Resuming one takes knowledge of its messages, which Client.Events has.
func (c caller) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	conn, err := c.dialer.acquire()
	if err != nil {
		return nil, err
	}
	opened, err := conn.NewStream(conn.authorize(ctx), desc, method, options...)
	if err != nil {
		err = newError(ctx, err, conn.server, false)
		c.dialer.release(conn, err)
		return nil, err
	}
	c.dialer.serverExists.Store(true)
	return newStream(ctx, opened, c.dialer, conn), nil
}

// withIdempotencyKey returns the request to send and its key, which is "" if the request has no such field.
// A key that it makes up goes into a copy, so that sending the caller's request again starts new work.
func withIdempotencyKey(request proto.Message) (proto.Message, string) {
	fields := request.ProtoReflect()
	field := fields.Descriptor().Fields().ByName("idempotency_key")
	if field == nil || !fields.IsValid() {
		return request, ""
	}
	if fields.Has(field) {
		return request, fields.Get(field).String()
	}
	key := rand.Text()
	return withField(request, field.Name(), key), key
}

// withField returns a copy of a message with one text field set.
func withField[M proto.Message](message M, name protoreflect.Name, value string) M {
	fields := message.ProtoReflect().New()
	proto.Merge(fields.Interface(), message)
	fields.Set(fields.Descriptor().Fields().ByName(name), protoreflect.ValueOfString(value))
	return fields.Interface().(M)
}

// repeatChangesNothing reports whether a call may be made twice although it has no idempotency key.
func repeatChangesNothing(method string) bool {
	switch method {
	case broodv1.BroodService_Cancel_FullMethodName,
		broodv1.BroodService_Decide_FullMethodName,
		broodv1.BroodService_AnswerCall_FullMethodName,
		broodv1.BroodService_Retry_FullMethodName,
		broodv1.BroodService_RetryFailed_FullMethodName,
		broodv1.JobService_EditJob_FullMethodName,
		broodv1.JobService_SwitchJob_FullMethodName,
		broodv1.KeyService_RevokeKey_FullMethodName,
		broodv1.UserService_EraseUser_FullMethodName,
		broodv1.ModelService_RefreshCatalog_FullMethodName:
		return true
	}
	name := path.Base(method)
	return strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "List")
}

func isUnanswered(err error) bool {
	contextEnded := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	return contextEnded || errors.Is(err, ErrUnavailable)
}

// withOutcome adds to a call's last error what its caller needs to try again safely.
func withOutcome(err error, uncertain bool, key string) error {
	failure := Error{Message: err.Error(), cause: err}
	known, ok := errors.AsType[*Error](err)
	if ok {
		failure = *known
	}
	failure.Uncertain = uncertain
	failure.IdempotencyKey = key
	return &failure
}
