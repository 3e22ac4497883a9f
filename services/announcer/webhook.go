package announcer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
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
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/egress"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/retryafter"
	"github.com/brood-agents/brood/internal/rights"
)

// An event is a webhook's body. It is the same on every attempt.
type event struct {
	Type       string          `json:"type"`
	AnnounceID string          `json:"announceId"`
	Timestamp  time.Time       `json:"timestamp"`
	Run        json.RawMessage `json:"run"`
	Text       string          `json:"text,omitempty"` // of a job's failure alert
}

var errPrivateAddress = errors.New("the address is not public, and only an admin's webhook may lead there")

// refuseRedirect keeps a run from being carried to an address that nobody has named.
func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

var (
	webhookClient = &http.Client{CheckRedirect: refuseRedirect}
	// publicClient shares no connection with the other client, and takes no proxy, which would hide the address.
	publicClient = &http.Client{
		CheckRedirect: refuseRedirect,
		Transport: &http.Transport{
			DialContext:       (&net.Dialer{Control: egress.OnlyPublic(errPrivateAddress)}).DialContext,
			ForceAttemptHTTP2: true,
			MaxIdleConns:      capacity,
			IdleConnTimeout:   time.Minute,
		},
	}
)

// lacksSecret reports an attempt that could not be signed. It is made again, as the operator may yet help.
func (a *Announcer) lacksSecret(err error) *busv1.DeliveryReport {
	a.Log.Error("a webhook cannot be signed", "error", err)
	return &busv1.DeliveryReport{Error: "its secret cannot be read; the announcer's log has the cause", Passing: true}
}

// signingProject names the project whose secret signs a webhook that has none. The config's are the operator's.
func signingProject(rec *storev1.DeliveryRecord) string {
	if address.IsSubscriber(rec.GetAddress()) {
		return rights.DefaultProject
	}
	return rec.GetProject()
}

// postWebhook takes a hook whose secret is in the clear.
func (a *Announcer) postWebhook(
	ctx context.Context, hook *broodv1.Webhook, rec *storev1.DeliveryRecord,
) *busv1.DeliveryReport {
	if hook.GetSecret() == "" {
		secret, err := a.Vault.SigningSecret(ctx, signingProject(rec))
		if err != nil {
			return a.lacksSecret(err)
		}
		hook = &broodv1.Webhook{Url: hook.GetUrl(), Secret: secret}
	}
	req, err := webhookRequest(ctx, hook, rec)
	if err != nil {
		return &busv1.DeliveryReport{Error: record.Clean(err.Error())}
	}
	client := webhookClient
	if rec.GetAddress().GetPublicOnly() {
		client = publicClient
	}
	resp, err := client.Do(req)
	if errors.Is(err, errPrivateAddress) { // the whole error would tell what the name leads to
		return &busv1.DeliveryReport{Error: errPrivateAddress.Error()}
	}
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

func webhookRequest(ctx context.Context, hook *broodv1.Webhook, rec *storev1.DeliveryRecord) (*http.Request, error) {
	id := rec.GetDelivery().GetId()
	run, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(rec.GetRun())
	if err != nil {
		return nil, err
	}
	told := event{
		Type:       record.EventName(rec.GetEvent()),
		AnnounceID: id,
		Timestamp:  rec.GetDelivery().GetCreatedAt().AsTime(),
		Run:        run,
	}
	if rec.GetEvent() == storev1.Event_EVENT_TEXT {
		told.Text = rec.GetDelivery().GetText()
	}
	body, err := json.Marshal(told)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := sign(hook.GetSecret(), id, now, body)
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
