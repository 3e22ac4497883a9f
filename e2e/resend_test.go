package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// An outage is a webhook that refuses every delivery until it is mended.
type outage struct {
	mended atomic.Bool
	taken  atomic.Int32
}

// giveUpDeliveries returns once the results of the runs "order 0", "order 1" and so on have been given up.
func giveUpDeliveries(c *rig.Cluster, count int) *outage {
	o := &outage{}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !o.mended.Load() {
			w.WriteHeader(http.StatusGone)
			return
		}
		o.taken.Add(1)
	}))
	c.T.Cleanup(hook.Close)
	for i := range count {
		text := fmt.Sprint("order ", i)
		c.Submit(&broodv1.SendRequest{
			Text: text, SessionKey: fmt.Sprint("s", i), Wait: true, Webhook: &broodv1.Webhook{Url: hook.URL},
		})
	}
	c.Eventually("all are given up", func() bool {
		return countRows(c, "deliveries WHERE state = 'retry-limit'") == count
	})
	return o
}

func TestResendAllSendsWhatWasGivenUpOldestFirst(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	hook := giveUpDeliveries(c, 5)
	assert.Contains(t, prints(c, "deliveries"), "run_ended")
	ofOthers, err := appOf(c, "shop").ResendAll(c.Ctx, &broodv1.ResendAllRequest{})
	require.NoError(t, err)
	assert.Empty(t, ofOthers.GetDeliveries(), "they are not that project's")

	hook.mended.Store(true)
	page, err := c.ResendAll(c.Ctx, &broodv1.ResendAllRequest{PageSize: 2})
	require.NoError(t, err)
	var resent []string
	for _, delivery := range page.GetDeliveries() {
		resent = append(resent, delivery.GetEvent()+" "+delivery.GetRunTitle())
	}
	assert.Equal(t, []string{"run_ended order 0", "run_ended order 1"}, resent)
	assert.NotEmpty(t, page.GetNextPageToken())

	exits(t, 2, c.Command("deliveries", "resend", "--all", "3f9a1c07"))
	assert.Contains(t, prints(c, "deliveries", "resend", "--all"), "again: 3.")
	c.Eventually("all are delivered", func() bool { return len(deliveries(c)) == 0 })
	assert.EqualValues(t, 5, hook.taken.Load())
}
