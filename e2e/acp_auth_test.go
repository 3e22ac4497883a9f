package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/record"
)

func TestAnOutsideAgentIsAuthenticatedWhenItAsks(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	c := rig.Start(t, rig.Options{Config: fmt.Sprintf(`acp: {enabled: true, agents: {
		keyed: {command: %q, env: {AS_OUTSIDE_AGENT: "locked", ITS_API_KEY: "key-of-the-outsider"}},
		named: {command: %[1]q, env: {AS_OUTSIDE_AGENT: "locked"}, authMethod: "its-api-key"},
		wrong: {command: %[1]q, env: {AS_OUTSIDE_AGENT: "locked"}, authMethod: "browser"},
		bare: {command: %[1]q, env: {AS_OUTSIDE_AGENT: "locked"}}}}`, self)})
	for _, name := range []string{"keyed", "named"} {
		run := c.Wait(spawnOutsider(c, name, "hello"))
		assert.Equal(t, record.OK, run.GetState(), run.GetError())
	}
	assert.Contains(t, c.Wait(spawnOutsider(c, "wrong", "hello")).GetError(), "authenticating by browser")
	assert.Contains(t, c.Wait(spawnOutsider(c, "bare", "hello")).GetError(),
		"set acp.agents.bare.authMethod to one of: browser, its-api-key")
}
