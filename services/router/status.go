package router

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

func codeOf(reason broodv1.ErrorReason) codes.Code {
	switch reason {
	case refusal.Invalid:
		return codes.InvalidArgument
	case refusal.Unauthenticated:
		return codes.Unauthenticated
	case refusal.NotFound:
		return codes.NotFound
	case refusal.KeyReused:
		return codes.AlreadyExists
	case refusal.RunEnded, refusal.WrongState, refusal.DepthLimit, refusal.Busy:
		return codes.FailedPrecondition
	case refusal.Forbidden:
		return codes.PermissionDenied
	case refusal.ChildrenLimit, refusal.Budget, refusal.QueueFull, refusal.TooLarge:
		return codes.ResourceExhausted
	case refusal.Unavailable:
		return codes.Unavailable
	default:
		return codes.Internal
	}
}

// statusOf turns any error into what a caller is told. The text of one that is not a refusal goes only to the log.
func (r *Router) statusOf(ctx context.Context, err error) error {
	_, isStatus := status.FromError(err)
	if isStatus { // nil is one too
		return err
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	switch {
	case isRefusal:
		return statusWithReason(refused.Reason, refused.Message)
	case ctx.Err() != nil:
		return status.FromContextError(err).Err()
	default:
		r.Log.Error("a call failed", "error", err)
		return statusWithReason(refusal.Unavailable, "the database could not answer; the router's log has the cause")
	}
}

func statusWithReason(reason broodv1.ErrorReason, message string) error {
	plain := status.New(codeOf(reason), message)
	info := &errdetails.ErrorInfo{Domain: "brood", Reason: strings.TrimPrefix(reason.String(), "ERROR_REASON_")}
	detailed, err := plain.WithDetails(info)
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

func (r *Router) unaryStatus(
	ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	resp, err := handle(ctx, req)
	return resp, r.statusOf(ctx, err)
}

func (r *Router) streamStatus(
	server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	return r.statusOf(stream.Context(), handle(server, stream))
}
