// Package refusal is the error for a request that brood will not carry out.
// Its text is safe to show to a user or a model; any other error's may not be.
package refusal

import (
	"errors"
	"fmt"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// The reasons, by shorter names.
const (
	Invalid         = broodv1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT
	Unauthenticated = broodv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED
	NotFound        = broodv1.ErrorReason_ERROR_REASON_NOT_FOUND
	KeyReused       = broodv1.ErrorReason_ERROR_REASON_KEY_REUSED
	RunEnded        = broodv1.ErrorReason_ERROR_REASON_RUN_ENDED
	WrongState      = broodv1.ErrorReason_ERROR_REASON_WRONG_STATE
	DepthLimit      = broodv1.ErrorReason_ERROR_REASON_DEPTH_LIMIT
	ChildrenLimit   = broodv1.ErrorReason_ERROR_REASON_CHILDREN_LIMIT
	Forbidden       = broodv1.ErrorReason_ERROR_REASON_FORBIDDEN
	Budget          = broodv1.ErrorReason_ERROR_REASON_BUDGET
	QueueFull       = broodv1.ErrorReason_ERROR_REASON_QUEUE_FULL
	Busy            = broodv1.ErrorReason_ERROR_REASON_BUSY
	TooLarge        = broodv1.ErrorReason_ERROR_REASON_TOO_LARGE
	Unavailable     = broodv1.ErrorReason_ERROR_REASON_UNAVAILABLE
	Internal        = broodv1.ErrorReason_ERROR_REASON_INTERNAL
)

// Error is a refusal with a stable reason.
type Error struct {
	Reason  broodv1.ErrorReason
	Message string
}

func (e *Error) Error() string { return e.Message }

// New formats a refusal.
func New(reason broodv1.ErrorReason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Reason returns the reason of the refusal in err's chain, or the unspecified one.
func Reason(err error) broodv1.ErrorReason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return broodv1.ErrorReason_ERROR_REASON_UNSPECIFIED
}
