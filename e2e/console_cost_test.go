//go:build external

package e2e

import (
	"testing"

	"github.com/brood-agents/brood/e2e/rig"
)

func TestConsoleMarksEstimatedAndUnknownCosts(t *testing.T) {
	t.Parallel()
	script := once(usesTenThousandTokens,
		spawnWith(`{"task":"one","model":"anthropic/claude-opus-9"}`), spawnWith(`{"task":"two","model":"own/m"}`))
	b := openBrowser(rig.Start(t, rig.Options{Script: script, Config: pricedProviders}))
	root := b.Ask("go")
	b.signIn()
	b.visit("trees/" + root.GetId())
	b.see(treeRows, "~$0.0700")
	b.see(treeRows, "unknown")
	b.see(".stats", " + unknown")
}
