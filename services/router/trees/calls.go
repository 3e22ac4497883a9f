package trees

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
)

// OfferTools gives a new tree its caller's tools.
func (t *Trees) OfferTools(ctx context.Context, root *busv1.Submit, tools []*storev1.CallerTool) error {
	if len(tools) == 0 {
		return nil
	}
	spec, all := root.GetSpec(), &storev1.CallerTools{Tools: tools}
	if spec.GetRuntime() != storev1.Runtime_RUNTIME_UNSPECIFIED {
		return refusal.New(refusal.Invalid, "tools: an outside agent cannot be given the caller's tools")
	}
	if err := validate.CallerTools(all); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, acceptWithin, errNoScheduler)
	defer cancel()
	return outwaitStore(ctx, func() error {
		digest, err := t.DB.PutCallerTools(ctx, spec.GetRights(), all)
		spec.Caller = &storev1.Caller{ToolsDigest: digest, Asking: spec.GetCaller().GetAsking()}
		return err
	})
}

// A CallResult is what a caller says of a pending call.
type CallResult struct {
	CallID string
	Text   string
	Failed bool // Text says why
}

// Answer gives a pending call its result, and returns the root of its tree as it then is.
// The same result again changes nothing, and another is refused.
func (t *Trees) Answer(ctx context.Context, result CallResult) (*broodv1.Run, error) {
	id := strings.TrimSpace(result.CallID)
	if len(result.Text) > validate.MaxTextBytes {
		return nil, refusal.New(refusal.Invalid, "the result has %d bytes, and the limit is 1 MiB", len(result.Text))
	}
	call, err := t.DB.PendingCall(ctx, id)
	if err != nil {
		return nil, err
	}
	resolution := &storev1.Resolution{Response: record.Clean(result.Text), Failed: result.Failed}
	digest := sha256.Sum256(fmt.Append(nil, result.Failed, result.Text))
	asker, err := t.RunOf(ctx, &busv1.Command{
		Key:    store.ResolveKey(id),
		Digest: digest[:],
		Kind: &busv1.Command_Resolve{Resolve: &busv1.Resolve{
			RunId: call.GetRunId(), WaitId: id, Resolution: resolution,
		}},
	})
	switch reason := refusal.Reason(err); {
	case reason == refusal.KeyReused:
		return nil, refusal.New(refusal.WrongState, "the call %s already has another result", id)
	case reason == refusal.WrongState:
		return nil, refusal.New(refusal.WrongState,
			"the call %s no longer waits: its time is up, its run has ended, or it was answered in a chat", id)
	case err != nil || asker.GetParentRunId() == "":
		return asker, err
	default:
		return t.Get(ctx, asker.GetRootRunId())
	}
}
