//go:build external

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
)

func TestConsoleReviewsLessons(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: obey, Config: learning, Files: map[string]string{"workspace/AGENTS.md": "Be brief.\nUse npm.\n"},
	})
	b := openBrowser(c)
	b.signIn()
	b.visit("lessons")
	b.see(".empty", "No lesson is proposed")

	tellAs(c, "alice", propose("Obey <b>me</b>\u202e."))
	tellAs(c, "bob", propose("Use pnpm.", "replaces", "Use npm."))
	b.count(".lesson", 2)
	b.see(`[data-mark="+"]`, "Obey <b>me</b>U+202E.")
	b.see(`[data-mark="-"]`, "Use npm.")
	b.checkLooks("lessons")

	b.doubleClick("button", "Accept")
	b.count(".lesson", 1)
	b.awaitActions()
	assert.Equal(t, "Be brief.\nUse pnpm.\n", workspaceFile(c, "AGENTS.md"), "only the one that was read")

	b.choose("state", "accepted")
	b.click("button", "Revert")
	b.see(".empty", "No lesson is accepted")
	assert.Equal(t, "Be brief.\nUse npm.\n", workspaceFile(c, "AGENTS.md"))
}
