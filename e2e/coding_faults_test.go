//go:build linux

package e2e

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestTheCodingExampleOutlivesItsWorkersAndTheirDisks(t *testing.T) {
	t.Parallel()
	runCodingUnderFaults(t, inPostgres, nil)
}

// runCodingUnderFaults runs the example on three workers. After every few replies of the
// model, while its call is under way, it kills some of the workers or wipes the disks of all.
func runCodingUnderFaults(t *testing.T, storeKeys string, env []string) {
	const repliesBetweenFaults = 4
	replied := make(chan struct{})
	o := codingExample(t, storeKeys)
	o.Env = env
	o.Patience = 5 * time.Minute
	o.Script = func(call *scripted.Call) scripted.Response {
		select {
		case replied <- struct{}{}:
		default:
		}
		return codingTeam(call)
	}
	c := startOnPrivateDisks(t, 3, o).Cluster
	run := c.Post(codingRequest)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		c.Wait(run)
	}()

	chance := rand.New(rand.NewPCG(*chaosSeed, 0))
	faults := 0
	for replies := 1; awaitEither(replied, ended); replies++ {
		if replies%repliesBetweenFaults == 0 {
			time.Sleep(time.Duration(chance.IntN(150)) * time.Millisecond) // to land anywhere in the call
			strikeWorkers(c, faults, chance)
			faults++
		}
	}
	checkCodingResult(c, run)
	interrupted := 0
	for _, call := range c.Model.Calls() {
		if strings.HasPrefix(call.Last(), "Error: interrupted") {
			interrupted++
		}
	}
	assert.GreaterOrEqual(t, faults, 4)
	t.Logf("%d faults interrupted %d calls", faults, interrupted)
}

// awaitEither reports whether the first came before the second.
func awaitEither(first, second <-chan struct{}) bool {
	select {
	case <-first:
		return true
	case <-second:
		return false
	}
}

func strikeWorkers(c *rig.Cluster, fault int, chance *rand.Rand) {
	workers := c.Live(node.Worker)
	if fault%2 == 1 {
		for _, worker := range workers {
			c.WipeDisk(worker)
		}
		return
	}
	for _, i := range chance.Perm(len(workers))[chance.IntN(2):] {
		workers[i].Kill()
		c.ServeOnPrivateDisk()
	}
}
