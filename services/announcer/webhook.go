package announcer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/retryafter"
)

// An event is a webhook's body. It is the same on every attempt.
type event struct {
	Type       string          `json:"type"`
	AnnounceID string          `json:"announceId"`
	Timestamp  time.Time       `json:"timestamp"`
	Run        json.RawMessage `json:"run"`
}

// webhookClient follows no redirect, which would carry a run to an address that nobody has named.
var webhookClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (a *Announcer) postWebhook(
	ctx context.Context, hook *broodv1.Webhook, rec *storev1.DeliveryRecord,
) *busv1.DeliveryReport {
	req, err := a.webhookRequest(ctx, hook, rec)
	if err != nil {
		return &busv1.DeliveryReport{Error: record.Clean(err.Error())}
	}
	resp, err := webhookClient.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// The whole error would quote the URL, which may hold a credential.
		return &busv1.DeliveryReport{Error: record.Clean(failed.Err.Error()), Passing: true}
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // so that the connection can be used again
	code := resp.StatusCode
	if code/100 == 2 {
		return &busv1.DeliveryReport{}
	}
	return &busv1.DeliveryReport{
		Error:      "HTTP " + strconv.Itoa(code) + " " + http.StatusText(code),
		Passing:    retryafter.Passing(code),
		RetryAfter: durationpb.New(retryafter.From(resp.Header)),
	}
}

func (a *Announcer) webhookRequest(
	ctx context.Context, hook *broodv1.Webhook, rec *storev1.DeliveryRecord,
) (*http.Request, error) {
	id := rec.GetDelivery().GetId()
	run, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(rec.GetRun())
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(event{
		Type:       strings.ReplaceAll(record.Word(rec.GetEvent()), "-", "_"),
		AnnounceID: id,
		Timestamp:  rec.GetDelivery().GetCreatedAt().AsTime(),
		Run:        run,
	})
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := sign(cmp.Or(hook.GetSecret(), string(a.Token)), id, now, body)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.GetUrl(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the webhook's URL is not valid")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "brood")
	req.Header.Set("Idempotency-Key", id)
	req.Header.Set(webhooks.HeaderWebhookID, id)
	req.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(webhooks.HeaderWebhookSignature, signature)
	return req, nil
}

// sign takes a secret in the standard's whsec_ form as base64, and any other as it is.
func sign(secret, id string, at time.Time, body []byte) (string, error) {
	signer, err := webhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		signer, err = webhooks.NewWebhook(secret)
	}
	if err != nil {
		return "", errors.New("the webhook's secret is empty, or starts with whsec_ and is not base64")
	}
	return signer.Sign(id, at, body)
}
