//go:build external

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

func tutorialModel(call *scripted.Call) scripted.Response {
	switch {
	case strings.Contains(call.System, "You are a sub-agent"):
		return scripted.Say("about " + call.Task())
	case !strings.HasPrefix(call.Task(), "Have one writer"):
		return scripted.Say(fmt.Sprint("answer ", call.Replies()+1))
	case call.Replies() > 0:
		return scripted.Say("joined: " + strings.Join(rig.Results(call), ", "))
	}
	var calls []scripted.ToolCall
	for _, tea := range []string{"sencha", "assam", "oolong"} {
		calls = append(calls, spawnWith(`{"agentId":"writer","task":"`+tea+`"}`))
	}
	return scripted.Use(append(calls, scripted.Yield())...)
}

// The tutorial is followed as it is written, but for its ports and the model's address.
func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Idle: true, Script: tutorialModel})
	api, receiverAddress := rig.FreeAddress(t), rig.FreeAddress(t)
	_, receiverPort, _ := strings.Cut(receiverAddress, ":")
	page := strings.NewReplacer("127.0.0.1:18790", api, "8099", receiverPort).Replace(readPage(t, "tutorial.md"))

	brood := rig.Brood(c.Ctx)
	programs := t.TempDir()
	require.NoError(t, os.Symlink(brood.Path, filepath.Join(programs, "brood")))
	require.NoError(t, os.Mkdir(filepath.Join(c.Dir, "tutorial"), 0o755))
	shell := func(script string) *exec.Cmd {
		cmd := exec.CommandContext(c.Ctx, "bash", "-e", "-c", script)
		cmd.Dir = filepath.Join(c.Dir, "tutorial")
		cmd.Env = append(brood.Environ(), "PATH="+programs+":"+os.Getenv("PATH"), "HOME="+c.Dir,
			"BROOD_DATA="+filepath.Join(c.Dir, "own"), "ANTHROPIC_BASE_URL="+c.ModelURL)
		return cmd
	}

	var up, receiver *rig.Process
	var printed string
	for _, block := range codeBlocks(page) {
		switch {
		case block.language == "python":
			c.Write("tutorial/receiver.py", block.text)
		case block.language == "json5":
			c.Write("tutorial/brood.json5", block.text)
			if up != nil {
				require.NoError(t, up.Log.Await(c.Ctx, "reloaded the config"))
			}
		case block.text == "brood up\n":
			up = launchReady(c, shell("exec brood up --listen "+api))
		case block.text == "python3 receiver.py\n":
			c.Eventually("brood tries to reach the receiver", func() bool {
				listed, _ := exits(t, 0, shell("brood deliveries"))
				return strings.Contains(listed, "connection refused")
			})
			receiver = c.Launch(shell("exec " + block.text))
			require.NoError(t, receiver.Log.Await(c.Ctx, "RUN_STATE_OK joined: "))
		default:
			stdout, _ := exits(t, 0, shell(block.text))
			printed += stdout
		}
	}
	for _, want := range []string{"answer 2", "about sencha", "about assam", "about oolong", `"sessionKey":`} {
		assert.Contains(t, printed, want)
	}
	assert.Regexp(t, `(?m)^writer +6 `, printed, "the writers' calls are in the report")
	assert.Contains(t, c.Model.Calls()[0].System, "newsletter about tea")
	require.NotNil(t, receiver)
	up.Signal(syscall.SIGINT)
	assert.Zero(t, exitCodeOf(c, up))
}
