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
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/record"
)

// pieceTime is the least that must be left of an attempt to begin a piece. One that is cut off may be sent twice.
const pieceTime = attemptTimeout / 2

func (a *Announcer) postChat(ctx context.Context, to *storev1.ChatAddress, rec *storev1.DeliveryRecord) *busv1.DeliveryReport {
	err := a.sendPieces(ctx, to, rec)
	if err == nil {
		err = a.tellSession(ctx, to, rec)
	}
	if err == nil {
		return &busv1.DeliveryReport{}
	}
	fault := channel.AsError(err)
	return &busv1.DeliveryReport{Error: fault.Message, Passing: fault.Temporary, RetryAfter: durationpb.New(fault.RetryAfter)}
}

// sendPieces goes on after the last piece that any attempt has sent.
func (a *Announcer) sendPieces(ctx context.Context, to *storev1.ChatAddress, rec *storev1.DeliveryRecord) error {
	account := a.Config.Current().Account(to.GetChannel(), to.GetAccountId())
	if account == nil {
		return &channel.Error{Message: fmt.Sprintf("the config has no account %s:%s that is switched on", to.GetChannel(), to.GetAccountId())}
	}
	id, platform, text := rec.GetDelivery().GetId(), platforms.Open(account.Connection), chatText(rec)
	pieces := platform.Style().Render(text)
	if len(pieces) == 0 { // all of it was Markdown that shows nothing
		pieces = platform.Style().Render(markup.Quoted(text))
	}
	sent, err := a.DB.PiecesSent(ctx, id)
	for deadline, _ := ctx.Deadline(); err == nil && sent < len(pieces); sent++ {
		if until, _ := a.limited.Load(account.Name()); until != nil && time.Until(until.(time.Time)) > 0 {
			return &channel.Error{Message: "the account is at its rate limit", Temporary: true, RetryAfter: time.Until(until.(time.Time))}
		}
		if time.Until(deadline) < pieceTime {
			return fmt.Errorf("%d of %d pieces are sent so far", sent, len(pieces))
		}
		if err := platform.Send(ctx, to, pieces[sent], fmt.Sprint(id, "#", sent)); err != nil {
			if wait := channel.AsError(err).RetryAfter; wait > 0 {
				a.limited.Store(account.Name(), time.Now().Add(wait))
			}
			return err
		}
		// Once the last piece is out, failing would only send it again.
		if err = a.DB.NotePieces(ctx, id, sent+1); sent+1 == len(pieces) {
			err = nil
		}
	}
	return err
}

// chatText is a delivery in Markdown. It is the same on every attempt.
func chatText(rec *storev1.DeliveryRecord) string {
	switch run := rec.GetRun(); {
	case rec.GetEvent() == storev1.Event_EVENT_APPROVAL_REQUESTED:
		ask := run.GetApproval()
		return fmt.Sprintf("This needs approval:\n\n%s\n\nAn owner can answer `/approve %s allow-once`, or with `allow-always` or `deny`.",
			markup.Quoted(strings.TrimSpace(ask.GetPrompt()+"\n\n"+ask.GetDetail())), ask.GetId())
	case rec.GetEvent() == storev1.Event_EVENT_PROVIDER_TROUBLE:
		return "The model's provider is down or busy. Your message is kept, and will be answered once it is back."
	case rec.GetEvent() != storev1.Event_EVENT_RUN_ENDED:
		return rec.GetDelivery().GetText()
	case run.GetState() == record.OK:
		return cmp.Or(rec.GetDelivery().GetText(), run.GetReply())
	default:
		return fmt.Sprintf("Run %s failed: %s", record.ShortID(run.GetId()), record.Clip(strings.Join(strings.Fields(run.GetError()), " "), 400))
	}
}
