package e2e

import (
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestTheGoClientRidesOutARestartOfTheRouter(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			latch := rig.NewLatch()
			c := rig.Start(t, rig.Options{
				Processes: rig.OneOfEach(),
				Script: func(call *scripted.Call) scripted.Response {
					return latch.Then(call, scripted.Say("done"))
				},
			})
			api, err := client.New(client.Server{URL: c.URL, Token: rig.Token})
			require.NoError(t, err)
			defer api.Close()

			var sending sync.WaitGroup
			defer sending.Wait()
			sending.Go(func() {
				answer, err := api.Send(c.Ctx, &broodv1.SendRequest{Text: "go", Wait: true})
				assert.NoError(t, err)
				assert.Equal(t, "done", answer.GetRun().GetReply())
			})
			c.AwaitOpen(1)
			restart := sync.OnceFunc(func() {
				router := c.Live(node.Router)[0]
				router.Signal(signal)
				<-router.Done
				c.Serve(node.Router)
				latch.Open()
			})
			listed, err := api.ListRuns(c.Ctx, &broodv1.ListRunsRequest{})
			require.NoError(t, err)
			var texts []string
			watch := &broodv1.WatchRequest{Id: listed.GetRuns()[0].GetId(), Messages: true}
			for event, err := range api.Events(c.Ctx, watch) {
				require.NoError(t, err)
				for _, message := range event.GetMessages() {
					texts = append(texts, record.Text(message))
				}
				restart()
			}
			assert.Equal(t, []string{"go", "done"}, texts)

			sending.Wait()
			listed, err = api.ListRuns(c.Ctx, &broodv1.ListRunsRequest{})
			require.NoError(t, err)
			assert.Len(t, listed.GetRuns(), 1)
		})
	}
}
