package e2e

import (
	"net/http"
	"strings"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/e2e/rig"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
)

const hookSecret = "the-secret-of-a-webhook"

func assertSigned(c *rig.Cluster, call hookCall) {
	c.T.Helper()
	verifier, err := webhooks.NewWebhookRaw([]byte(hookSecret))
	require.NoError(c.T, err)
	assert.NoError(c.T, verifier.Verify(call.body, call.header))
}

func TestAWebhooksSecretIsNotStoredAndSignsAfterTheTokenHasChanged(t *testing.T) {
	t.Parallel()
	url, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	services := rig.OneOfEach()
	services[node.Heartbeat] = 1
	c := rig.Start(t, rig.Options{Processes: services})
	hook := &broodv1.Webhook{Url: url, Secret: hookSecret}
	c.Submit(&broodv1.SendRequest{Text: "hello", Webhook: hook})
	assertSigned(c, receive(c, calls))
	admin := holderOf(c, rig.Token)
	job := hourlyJob("hooked", "hello")
	job.Webhook = hook
	assert.Empty(t, admin.addJob(&broodv1.AddJobRequest{Job: job}).GetWebhook().GetSecret())
	assertNotStored(c, hookSecret)
	assert.Zero(t, countRows(c, "vault_keys WHERE opener = 'none'"))

	c.Live(node.Announcer)[0].Kill()
	announcer := c.Command("serve", "announcer")
	announcer.Env = append(announcer.Env, "BROOD_TOKEN=another-token-0123456789")
	c.Launch(announcer)
	admin.fire("hooked")
	assertSigned(c, receive(c, calls))
	assertNotStored(c, hookSecret)
}

func TestAKeysWebhookReachesNoPrivateAddress(t *testing.T) {
	t.Parallel()
	url, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := rig.Start(t, rig.Options{})
	app := appOf(c, "shop")
	byName := &broodv1.Webhook{Url: strings.Replace(url, "127.0.0.1", "localhost", 1)}
	app.send(&broodv1.SendRequest{Text: "hello", Webhook: byName})
	job := hourlyJob("hooked", "hello")
	job.Webhook = byName
	app.addJob(&broodv1.AddJobRequest{Job: job})
	app.fire("hooked")
	const refused = "deliveries WHERE last_error ~ 'not public'"
	c.Eventually("both are refused", func() bool { return countRows(c, refused) == 2 })
	assert.Empty(t, calls)

	own, err := app.GetWebhookSecret(c.Ctx, nil)
	require.NoError(t, err)
	assert.Equal(t, webhookSecret(c, "shop"), own.GetSecret())
	assert.NotEqual(t, webhookSecret(c, ""), own.GetSecret())
}

func TestSecretsThatFormat1StoredInPlainAreEncryptedAndStillSign(t *testing.T) {
	t.Parallel()
	url, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := openFormat1(t).Cluster
	hook := &broodv1.Webhook{Url: url, Secret: hookSecret}
	to := &storev1.Address{Kind: &storev1.Address_Webhook{Webhook: hook}}
	// These fields have the same numbers in both formats, and bytes that are appended to a record are laid over it.
	for rows, fields := range map[string]proto.Message{
		"runs WHERE session_key = 'agent:main:open'": &storev1.RunRecord{Spec: &storev1.Spec{ReplyTo: to}},
		"deliveries WHERE state = 1":                 &storev1.DeliveryRecord{Address: to},
		"jobs WHERE place IS NULL":                   &storev1.JobRecord{Job: &broodv1.Job{Webhook: hook}},
	} {
		encoded, err := proto.Marshal(fields)
		require.NoError(t, err)
		require.NotZero(t, countRows(c, rows), rows)
		runSQL(c, "UPDATE "+strings.Replace(rows, " WHERE", " SET body = body || $1 WHERE", 1), encoded)
	}
	// The scheduler, which is given no key, is the one that migrates.
	require.NoError(t, c.Serve(node.Scheduler).Log.Await(c.Ctx, "brood is ready"))
	assertNotStored(c, hookSecret)
	for _, service := range []node.Service{node.Announcer, node.Worker} {
		c.Serve(service)
	}
	for range 2 { // the pending delivery, and the result of the open run
		assertSigned(c, receive(c, calls))
	}
	assertNotStored(c, hookSecret)
	assert.Zero(t, countRows(c, "vault_keys WHERE opener = 'none'"))
}
