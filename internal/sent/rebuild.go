// Package sent keeps what models were sent, without a second copy of any text. A call's row says which
// stretch of the transcript its request was made of, and how. Prompts are stored once, by their digests.
package sent

import (
	"context"
	"encoding/json"
	"errors"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/window"
)

func gone(because string) error {
	return refusal.New(refusal.NotFound, "the request is gone: %s", because)
}

var errMessagesGone = gone("its messages have been deleted or taken back")

// Body returns exactly what one of a run's calls sent, or else a refusal that says why it cannot.
func Body(
	ctx context.Context, db *store.Store, run *storev1.RunRecord, request *storev1.StoredRequest,
) (string, error) {
	if request == nil {
		return "", refusal.New(refusal.NotFound,
			"the call has no stored request: an outside agent made it, or it was cut off as it began")
	}
	transcript, err := transcriptOf(ctx, db, run, request.GetView())
	if err != nil {
		return "", err
	}
	var preamble model.Parts[[]byte]
	for i, digest := range model.DigestsIn(request.GetForm()) {
		if digest == "" {
			continue
		}
		preamble[i], err = db.Prompt(ctx, []byte(digest))
		if err != nil {
			return "", err
		}
		if preamble[i] == nil {
			return "", gone("its prompt is no longer stored")
		}
	}
	body, err := Rebuild(request, run.GetSpec(), preamble, transcript)
	if err != nil {
		return "", errMessagesGone
	}
	return body, nil
}

// Rebuild is Body for what has been read from the store.
func Rebuild(
	request *storev1.StoredRequest, spec *storev1.Spec, preamble model.Parts[[]byte], transcript []*broodv1.Message,
) (string, error) {
	if callID := request.GetView().GetSearchCall(); callID != "" {
		return model.RebuildSearch(request.GetForm(), queryOf(transcript, callID))
	}
	view, err := window.Rebuild(transcript, request.GetView(), spec.GetSummaryGuidance())
	if err != nil {
		return "", err
	}
	return model.Rebuild(request.GetForm(), preamble, view.Messages(), spec.GetOutputSchema())
}

// queryOf returns what a tool call of the last message searched for, or "" if it is no longer there.
func queryOf(transcript []*broodv1.Message, callID string) string {
	var arguments struct{ Query string }
	for _, m := range transcript[max(len(transcript)-1, 0):] {
		for _, call := range record.Calls(m) {
			if call.GetId() == callID {
				_ = json.Unmarshal([]byte(call.GetArguments()), &arguments) // the checksum tells
			}
		}
	}
	return arguments.Query
}

func transcriptOf(
	ctx context.Context, db *store.Store, run *storev1.RunRecord, view *storev1.RequestView,
) ([]*broodv1.Message, error) {
	session, err := db.Session(ctx, record.SessionOf(run))
	if refusal.Reason(err) == refusal.NotFound {
		return nil, errMessagesGone
	}
	if err != nil {
		return nil, err
	}
	transcript, err := db.Messages(ctx, session.GetId(), view.GetFromSeq(), view.GetToSeq())
	return transcript, errors.Join(err, db.LoadImages(ctx, session.GetRights(), window.ShownImages(transcript)))
}
