//go:build external

package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
)

func TestTheOfficialOpenAIClientGetsATreesAnswer(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: narratedTree})
	cmd := exec.CommandContext(c.Ctx, "node", "external/openai.js")
	cmd.Env = append(os.Environ(), "OPENAI_BASE_URL="+c.URL+"/v1", "OPENAI_API_KEY="+rig.Token)
	out, _ := exits(t, 0, cmd)
	assert.JSONEq(t,
		`{"models": ["brood", "brood/main", "brood-plain"], "plain": "2 parts", "streamed": "fine", "assembled": "fine",
		"failed": "424 model", "failedStream": "undefined model"}`, out)
	assert.Equal(t, 5, countRoots(c), "a failed run is not retried")
}
