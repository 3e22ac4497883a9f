package client

import (
	"context"
	"fmt"
	"strings"
	"syscall"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const reasonPrefix = "ERROR_REASON_"

// The stable reasons for which a call fails, for use with [errors.Is].
var (
	// ErrInvalidArgument means that a field is wrong. The message names it.
	ErrInvalidArgument = withReason(broodv1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	// ErrUnauthenticated means that the token is missing or wrong.
	ErrUnauthenticated = withReason(broodv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
	// ErrNotFound means that there is no such run, session, agent, job, approval, delivery or file.
	ErrNotFound = withReason(broodv1.ErrorReason_ERROR_REASON_NOT_FOUND)
	// ErrKeyReused means that the idempotency key, or a job's id, was used for another request.
	ErrKeyReused = withReason(broodv1.ErrorReason_ERROR_REASON_KEY_REUSED)
	// ErrRunEnded means that the call needs a live run.
	ErrRunEnded = withReason(broodv1.ErrorReason_ERROR_REASON_RUN_ENDED)
	// ErrWrongState means that the run or delivery is not in a state that allows the call.
	ErrWrongState = withReason(broodv1.ErrorReason_ERROR_REASON_WRONG_STATE)
	// ErrDepthLimit means that the parent is too deep in its tree to have children.
	ErrDepthLimit = withReason(broodv1.ErrorReason_ERROR_REASON_DEPTH_LIMIT)
	// ErrChildrenLimit means that the parent has as many live children as it may.
	ErrChildrenLimit = withReason(broodv1.ErrorReason_ERROR_REASON_CHILDREN_LIMIT)
	// ErrForbidden means that the config does not allow the call.
	ErrForbidden = withReason(broodv1.ErrorReason_ERROR_REASON_FORBIDDEN)
	// ErrBudget means that a budget is spent.
	ErrBudget = withReason(broodv1.ErrorReason_ERROR_REASON_BUDGET)
	// ErrQueueFull means that too much work is queued.
	ErrQueueFull = withReason(broodv1.ErrorReason_ERROR_REASON_QUEUE_FULL)
	// ErrBusy means that the session has work, and the request was only for an idle one.
	ErrBusy = withReason(broodv1.ErrorReason_ERROR_REASON_BUSY)
	// ErrTooLarge means that a file is over the limit for one, or does not fit in what its user may keep.
	ErrTooLarge = withReason(broodv1.ErrorReason_ERROR_REASON_TOO_LARGE)
	// ErrUnavailable means that the server, or its scheduler or database, did not answer.
	ErrUnavailable = withReason(broodv1.ErrorReason_ERROR_REASON_UNAVAILABLE)
	// ErrInternal means that the server met a fault of its own.
	ErrInternal = withReason(broodv1.ErrorReason_ERROR_REASON_INTERNAL)
)

func withReason(reason broodv1.ErrorReason) error {
	return &Error{Reason: reason, Message: strings.TrimPrefix(reason.String(), reasonPrefix)}
}

// An Error is a failed call. If the call's context ended, [errors.Is] finds the context's error in it.
type Error struct {
	// Reason is stable. It is unspecified if the context ended, or if something other than brood answered.
	Reason broodv1.ErrorReason
	// Message is for people, and may change between releases.
	Message string
	// Uncertain says that the request was sent and not answered, so it may have taken effect or may still.
	Uncertain bool
	// IdempotencyKey is the key that the request was sent with, if it takes one.
	// The same request with this key is safe to send again.
	IdempotencyKey string

	status      *status.Status
	cause       error
	lookUpAgain bool // the server may have moved, or have another token
}

func (e *Error) Error() string { return e.Message }

// Unwrap gives the context's or the lookup's error, or syscall.ECONNREFUSED if nothing listens at the server's URL.
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is an [*Error] with the same reason.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && e.Reason != broodv1.ErrorReason_ERROR_REASON_UNSPECIFIED && e.Reason == other.Reason
}

// GRPCStatus lets gRPC's status.Code and status.FromError read the error.
func (e *Error) GRPCStatus() *status.Status {
	if e.status == nil {
		return status.New(codes.Unknown, e.Message)
	}
	return e.status
}

// newError converts what gRPC returned, which may be nil. With sent, the request may have reached the server.
func newError(ctx context.Context, err error, server Server, sent bool) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	told := status.Convert(err)
	failure := &Error{Reason: reasonIn(told), Message: told.Message(), status: told}
	switch {
	case told.Code() == codes.Unauthenticated:
		failure.Reason = broodv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED
		failure.lookUpAgain = true
		failure.Message = server.URL + " refused the token"
		if server.Token == "" {
			failure.Message = server.URL + " needs a token"
		}
	case told.Code() == codes.DeadlineExceeded: // the server can notice the deadline just before the context does
		failure.cause = context.DeadlineExceeded
	case isLostConnection(told):
		return lostConnection(told, server, sent)
	}
	return failure
}

func reasonIn(told *status.Status) broodv1.ErrorReason {
	for _, detail := range told.Details() {
		info, ok := detail.(*errdetails.ErrorInfo)
		if ok {
			return broodv1.ErrorReason(broodv1.ErrorReason_value[reasonPrefix+info.GetReason()])
		}
	}
	return broodv1.ErrorReason_ERROR_REASON_UNSPECIFIED
}

// isLostConnection knows the forms in which a dead server, one that shuts down, or a proxy cuts a call.
// What brood itself says always has details.
func isLostConnection(told *status.Status) bool {
	if len(told.Details()) > 0 {
		return false
	}
	switch told.Code() {
	case codes.Unavailable, codes.Canceled:
		return true
	case codes.Internal:
		// With this prefix it is a message that cannot be encoded or decoded, which no repeat would change.
		return !strings.HasPrefix(told.Message(), "grpc: ")
	default:
		return false
	}
}

func lostConnection(told *status.Status, server Server, sent bool) *Error {
	failure := &Error{Reason: broodv1.ErrorReason_ERROR_REASON_UNAVAILABLE, lookUpAgain: true}
	switch {
	case sent:
		failure.Message = fmt.Sprintf("the connection to %s was cut: %s", server.URL, told.Message())
	case strings.Contains(told.Message(), "connection refused"): // gRPC keeps only the text of a dial's error
		failure.Message = "nothing is running at " + server.URL
		failure.cause = syscall.ECONNREFUSED
	default:
		failure.Message = fmt.Sprintf("cannot reach %s: %s", server.URL, told.Message())
	}
	failure.status = status.New(codes.Unavailable, failure.Message)
	return failure
}

func interruption(ctx context.Context) *Error {
	err := ctx.Err()
	return &Error{Message: err.Error(), status: status.FromContextError(err), cause: err}
}
