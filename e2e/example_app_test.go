//go:build external

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

// deskThatReads is orderDesk, but it reads out an attached receipt.
func deskThatReads(call *scripted.Call) scripted.Response {
	switch last := call.Messages[len(call.Messages)-1]; {
	case strings.Contains(last.Text, "inbox/receipt.txt"):
		return scripted.Use(scripted.Tool("read", `{"path": "inbox/receipt.txt"}`))
	case last.Role == scripted.RoleTool && strings.Contains(last.Text, "receipt"):
		return paced(scripted.Response{}, "It says: "+last.Text)
	default:
		return orderDesk(call)
	}
}

func TestTheExampleAppServesAndErasesItsUsers(t *testing.T) {
	t.Parallel()
	for script, program := range map[string]string{"app.ts": installed(t, ".bin/node"), "app.py": sdkPython(t)} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Script: deskThatReads})
			dir, env := t.TempDir(), sdkEnv(c)
			source, err := os.ReadFile("../examples/app/" + script)
			require.NoError(t, err)
			const receipt = "the receipt of a private purchase"
			files := map[string]string{
				script: string(source), "receipt.txt": receipt, "package.json": `{"type": "module"}`,
			}
			for name, text := range files {
				require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			}
			modules := filepath.Dir(filepath.Dir(installed(t, "openai/package.json")))
			require.NoError(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
			app := func(args ...string) (stdout, stderr string) {
				cmd := exec.CommandContext(c.Ctx, program, append([]string{script}, args...)...)
				cmd.Dir = dir
				cmd.Env = env
				return exits(t, 0, cmd)
			}

			answer, progress := app("ask", "ann", "Where is order 4711?")
			assert.JSONEq(t, `{"status": "shipped on Monday"}`, answer)
			assert.Contains(t, progress, "(Finished: look up 4711)")
			answer, _ = app("ask", "bob", "Where is order 4711?")
			assert.JSONEq(t, `{"status": "no such order"}`, answer)
			answer, _ = app("ask", "ann", "What is in this file?", "receipt.txt")
			assert.Contains(t, answer, receipt)
			assert.Contains(t, latestCall(c).Text(), "shipped on Monday", "her conversation goes on")
			assert.Equal(t, 3, countRoots(c))

			app("erase", "ann")
			kept := everythingKept(c)
			assert.False(t, holdsText(kept, receipt) || holdsText(kept, "shipped on Monday"))
			assert.True(t, holdsText(kept, "no such order"))
		})
	}
}
