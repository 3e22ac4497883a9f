package announcer

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
)

const (
	maxErrorBytes = 400
	// maxAskedBytes is how much a chat is shown of what it is asked to approve.
	maxAskedBytes = 8000
)

func (a *Announcer) postChat(
	ctx context.Context, to *storev1.ChatAddress, rec *storev1.DeliveryRecord,
) *busv1.DeliveryReport {
	err := a.sendPieces(ctx, to, rec)
	if err == nil {
		err = a.tellSession(ctx, to, rec)
	}
	if err == nil {
		return &busv1.DeliveryReport{}
	}
	fault := channel.AsError(err)
	storeRefuses := !store.IsAway(err)
	return &busv1.DeliveryReport{
		Error:      fault.Message,
		Passing:    fault.Temporary && !storeRefuses,
		RetryAfter: durationpb.New(fault.RetryAfter),
	}
}

// sendPieces sends a delivery in as many messages as its platform needs.
// It goes on after the last piece that any attempt has sent.
func (a *Announcer) sendPieces(ctx context.Context, to *storev1.ChatAddress, rec *storev1.DeliveryRecord) error {
	account := a.Config.Current().Account(to.GetChannel(), to.GetAccountId())
	if account == nil {
		const missing = "the config has no account %s:%s that is switched on"
		return &channel.Error{Message: fmt.Sprintf(missing, to.GetChannel(), to.GetAccountId())}
	}
	platform := platforms.Open(account.Connection)
	pieces := a.piecesOf(platform, rec)
	id := rec.GetDelivery().GetId()
	sent, err := a.DB.PiecesSent(ctx, id)
	if err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	for sent < len(pieces) {
		if wait := a.pauses.left(to); wait > 0 {
			return &channel.Error{Message: "the platform's rate limit holds it", Temporary: true, RetryAfter: wait}
		}
		if time.Until(deadline) < pieces[sent].needs {
			return fmt.Errorf("%d of %d pieces are sent so far", sent, len(pieces))
		}
		err = pieces[sent].send(ctx, channel.PieceKey(id, sent))
		if err != nil {
			a.pauses.begin(to, channel.AsError(err))
			return err
		}
		sent++
		err = a.DB.NotePieces(ctx, id, sent)
		if err != nil && sent < len(pieces) { // once the last piece is out, failing would only send it again
			return err
		}
	}
	return nil
}

// A piece is one message on the platform.
type piece struct {
	send func(ctx context.Context, key string) error
	// needs is the least that must be left of an attempt to begin it. One that is cut off may be sent twice.
	needs time.Duration
}

// piecesOf returns a delivery's text, and then its files. They are the same on every attempt.
func (a *Announcer) piecesOf(platform channel.Channel, rec *storev1.DeliveryRecord) (pieces []piece) {
	style := platform.Style()
	text, files := textAndFiles(rec)
	if rec.GetEvent() == storev1.Event_EVENT_APPROVAL_REQUESTED {
		text = approvalText(rec.GetRun(), style)
	}
	messages := style.Render(text)
	if len(messages)+len(files) == 0 { // all of it was Markdown that shows nothing
		messages = style.Render(markup.Quoted(text))
	}
	for _, message := range messages {
		send := func(ctx context.Context, key string) error {
			return platform.Send(ctx, rec.GetAddress().GetChat(), message, key)
		}
		pieces = append(pieces, piece{send, attemptTimeout / 2})
	}
	for _, file := range files[:min(len(files), outgoing.MaxFiles+1)] { // one more, to say that there were too many
		send := func(ctx context.Context, key string) error { return a.sendFile(ctx, platform, rec, file, key) }
		pieces = append(pieces, piece{send, uploadTimeout / 2})
	}
	return pieces
}

// chatText is a delivery in Markdown. It is the same on every attempt.
func chatText(rec *storev1.DeliveryRecord) string {
	run := rec.GetRun()
	switch {
	case rec.GetEvent() == storev1.Event_EVENT_CALL_PENDING:
		return questionText(run)
	case rec.GetEvent() == storev1.Event_EVENT_PROVIDER_TROUBLE:
		return "The model's provider is down or busy. Your message is kept, and will be answered once it is back."
	case rec.GetEvent() != storev1.Event_EVENT_RUN_ENDED:
		return rec.GetDelivery().GetText()
	case run.GetState() == record.OK:
		return cmp.Or(rec.GetDelivery().GetText(), run.GetReply())
	default:
		return fmt.Sprintf("Run %s failed: %s", record.ShortID(run.GetId()), outgoing.Failure(run))
	}
}

// questionText says who asks, if that is a sub-agent, since the person has not heard of it.
func questionText(run *broodv1.Run) string {
	text := record.QuestionText(run.GetPendingCalls()[0].GetQuestion())
	if run.GetParentRunId() != "" {
		text = fmt.Sprintf("The sub-agent %s asks:\n\n%s", cmp.Or(run.GetLabel(), run.GetAgentId()), text)
	}
	return text + "\n\nYour next message is the answer."
}

func approvalText(run *broodv1.Run, style *markup.Style) string {
	const request = "This needs approval:\n\n%s\n\n" +
		"An owner can answer `%s %s allow-once`, or with `allow-always` or `deny`."
	approval := run.GetApproval()
	asked := approval.GetPrompt()
	if len(asked) > maxAskedBytes {
		asked = record.Clip(asked, maxAskedBytes) + "\n[NOT ALL IS SHOWN. Read it whole with `brood approvals`.]"
	}
	// This comes first, where the text of a model cannot stand.
	principal := record.Principal(run.GetProject(), run.GetUser())
	asker := fmt.Sprintf("The agent %s asks, for %s:", run.GetAgentId(), principal)
	subject := strings.TrimSpace(asker + "\n\n" + asked + "\n\n" + approval.GetDetail())
	return fmt.Sprintf(request, markup.Quoted(subject), style.Command("approve"), approval.GetId())
}
