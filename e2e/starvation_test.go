package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestLongCommandsHoldUpNobody(t *testing.T) {
	t.Parallel()
	const waitForFile = `until [ -e go ]; do sleep 0.1; done`
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 2}}`,
		Script: func(call *scripted.Call) scripted.Response {
			if strings.HasPrefix(call.Task(), "m") && call.Replies() == 0 {
				return scripted.Use(scripted.Tool("exec", `{"command":"`+waitForFile+`"}`))
			}
			return scripted.Say("done")
		},
	})
	runs := append(postMany(c, 2), startWorkflow(c, "steps:\n  - id: a\n    run: "+waitForFile+"\n", ""))
	c.Eventually("all three commands run outside their lanes", func() bool {
		load, _ := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
		inLanes := int32(0)
		for _, lane := range load.GetLanes() {
			inLanes += lane.GetRunning()
		}
		return inLanes == 0 && load.GetWorkers()[0].GetRunning() == 3
	})
	assert.Equal(t, "done", c.Reply(c.Post("hello")))
	c.Write("workspace/go", "")
	for _, run := range runs {
		c.Reply(run)
	}
}

func TestOneAgentsBacklogHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	held := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 1}, list: [{id: "main"}, {id: "second"}]}`,
		Script: func(call *scripted.Call) scripted.Response { return held.Then(call, echo(call)) },
	})
	postMany(c, 30)
	other := c.Submit(&broodv1.SendRequest{Text: "other", AgentId: "second"})
	held.Open()
	c.Reply(other)
	assert.Equal(t, "other", c.Model.Calls()[1].Task())
}

func TestAFailingWebhookHoldsUpNoOtherSessions(t *testing.T) {
	t.Parallel()
	var poisoned atomic.Value
	url, posts := webhook(t, func(w http.ResponseWriter, r *http.Request) {
		if id := r.Header.Get("Webhook-Id"); poisoned.CompareAndSwap(nil, id) || poisoned.Load() == id {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	c := rig.Start(t, rig.Options{})
	send := func(i int) *broodv1.Run {
		return c.Submit(&broodv1.SendRequest{
			Text: "x", SessionKey: fmt.Sprint("s", i), Webhook: &broodv1.Webhook{Url: url},
		})
	}
	send(0)
	receive(c, posts)
	awaited := record.AnnounceID(send(1))
	for receive(c, posts).header.Get("Webhook-Id") != awaited {
		continue
	}
	assert.NotEqual(t, awaited, poisoned.Load())
}
