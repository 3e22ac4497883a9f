package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
)

type hookCall struct {
	header http.Header
	body   []byte
}

// webhook serves the statuses that answer gives, and passes on each request.
func webhook(t *testing.T, answer func(http.ResponseWriter, *http.Request)) (url string, calls chan hookCall) {
	calls = make(chan hookCall, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- hookCall{r.Header, body}
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/hook?key=private", calls
}

func receive[T any](c *rig.Cluster, from chan T) (value T) {
	c.T.Helper()
	select {
	case value = <-from:
	case <-c.Ctx.Done():
		require.FailNow(c.T, "nothing arrived")
	}
	return value
}

func deliveries(c *rig.Cluster) []*broodv1.Delivery {
	resp, err := c.ListDeliveries(c.Ctx, &broodv1.ListDeliveriesRequest{})
	require.NoError(c.T, err)
	return resp.GetDeliveries()
}

// webhookSecret returns what signs a project's webhooks that have no secret of their own.
func webhookSecret(c *rig.Cluster, project string) string {
	request := &broodv1.GetWebhookSecretRequest{Project: project}
	resp, err := broodv1.NewKeyServiceClient(c.Conn).GetWebhookSecret(c.Ctx, request)
	require.NoError(c.T, err)
	return resp.GetSecret()
}

func TestWebhookIsSignedAndRetried(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	url, calls := webhook(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	c := rig.Start(t, rig.Options{Script: echo})
	const secret = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0"
	first := c.Submit(&broodv1.SendRequest{Text: "first", Webhook: &broodv1.Webhook{Url: url, Secret: secret}})
	second := c.Submit(&broodv1.SendRequest{Text: "second", Webhook: &broodv1.Webhook{Url: url}})
	own, err := webhooks.NewWebhook(secret)
	require.NoError(t, err)
	ofProject, err := webhooks.NewWebhook(webhookSecret(c, ""))
	require.NoError(t, err)
	for i, run := range []*broodv1.Run{first, first, second} {
		call, id := receive(c, calls), "announce:v1:agent:main:main:"+run.GetId()
		assert.NoError(t, []*webhooks.Webhook{own, own, ofProject}[i].Verify(call.body, call.header))
		var event struct {
			Type, AnnounceID string
			Run              struct{ State, Reply string }
		}
		require.NoError(t, json.Unmarshal(call.body, &event))
		assert.Equal(t, []string{"run_ended", id, id, "RUN_STATE_OK", run.GetTask()},
			[]string{
				event.Type, event.AnnounceID, call.header.Get("Idempotency-Key"), event.Run.State, event.Run.Reply,
			})
	}
	c.Eventually("none is pending", func() bool { return len(deliveries(c)) == 0 })
	assert.Empty(t, calls)
}

func TestRefusedDeliveryIsKeptAndCanBeResent(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	url, calls := webhook(t, func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	c := rig.Start(t, rig.Options{})
	c.Submit(&broodv1.SendRequest{Text: "go", Webhook: &broodv1.Webhook{Url: url}})
	require.NoError(t, c.Log().Await(c.Ctx, "gave up a delivery"))
	given := deliveries(c)[0]
	assert.Equal(t, []any{broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT, int32(4), "HTTP 404 Not Found", 4},
		[]any{given.GetState(), given.GetAttempts(), given.GetLastError(), len(calls)})
	assert.NotContains(t, given.String()+c.Log().String(), "private")

	mended.Store(true)
	c.Restart()
	_, err := c.Resend(c.Ctx, &broodv1.ResendRequest{Id: given.GetId()})
	require.NoError(t, err)
	c.Eventually("it is delivered", func() bool { return len(deliveries(c)) == 0 })
	assert.Len(t, calls, 5)
}

func TestKilledAnnouncerResendsUnderTheSameID(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	url, calls := webhook(t, func(_ http.ResponseWriter, r *http.Request) {
		if tries.Add(1) == 1 {
			<-r.Context().Done()
		}
	})
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach()})
	c.Submit(&broodv1.SendRequest{Text: "go", Webhook: &broodv1.Webhook{Url: url}})
	first := receive(c, calls)
	c.Live(node.Announcer)[0].Kill()
	c.Serve(node.Announcer)
	second := receive(c, calls)
	assert.Equal(t, first.header.Get("Webhook-Id"), second.header.Get("Webhook-Id"))
	assert.Equal(t, first.body, second.body)
	assert.Len(t, c.Model.Calls(), 1)
}
