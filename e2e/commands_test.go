//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/node"
)

func TestACommandReachesOnlyWhatItsNetworkAllows(t *testing.T) {
	t.Parallel()
	listed := greeter(t, "tcp", "127.0.0.1:0")
	other := greeter(t, "tcp", "127.0.0.1:0")
	c := startRelay(t, rig.Options{Config: fmt.Sprintf(`agents: {list: [{id: "usual"},
		{id: "list", tools: {exec: {network: ["public", %q]}}},
		{id: "all", tools: {exec: {network: "all"}}}, {id: "none", tools: {exec: {network: "none"}}}]}`,
		listed.Listener.Addr())})
	line := fmt.Sprintf("for url in %s %s %s/healthz; do curl -s $url || printf refused; printf ' '; done",
		listed.URL, other.URL, c.URL)
	for agent, want := range map[string]string{
		"usual": "refused refused refused",
		"list":  "greetings refused refused",
		"all":   "greetings greetings refused",
		"none":  "refused refused refused",
	} {
		assert.Equal(t, want, strings.TrimSpace(c.as(agent, "").sh(line)), agent)
	}
	assert.Contains(t, c.sh("curl -s "+other.URL), other.Listener.Addr().String()+" was not allowed")
	assert.Contains(t, c.call("web_fetch", `{"url":"`+listed.URL+`"}`), "is refused")
	assert.Contains(t, c.call("lobster", `{"pipeline":"exec curl -sS `+listed.URL+`"}`), "the command failed (7)")
}

func TestCommandsKeepToTheProxy(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "by the proxy")
	}))
	defer proxy.Close()
	// No proxy is used for 127.0.0.1, so the server is named by another address of this machine.
	server := strings.Replace(greeter(t, "tcp", "127.0.0.1:0").URL, "http://127.0.0.1", "0.0.0.0", 1)
	c := startRelay(t, rig.Options{
		Config: fmt.Sprintf(`proxy: {enabled: true, proxyUrl: %q}, tools: {exec: {network: [%q]}}`, proxy.URL, server),
	})
	assert.Equal(t, "by the proxy", c.sh("curl -sS "+server))
}

func TestCommandsNeedApprovalWhereTheirNetworkCannotBeGuarded(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Idle: true, Config: `agents: {list: [{id: "usual"}, {id: "none", tools: {exec: {network: "none"}}}]}`,
	})
	c.Serve(node.Router)
	c.Serve(node.Scheduler)
	withoutCall(t, unix.SYS_SOCKETPAIR) // over which a supervisor would get its seccomp listener
	c.Serve(node.Worker)
	run := c.beginSh("echo ran")
	assert.Contains(t, c.asked(run).GetDetail(), "cannot guard its network")
	c.denied(run)
	assert.Equal(t, "ran\n", c.as("none", "").sh("echo ran"))
}

// This is how a worker runs in a container.
func TestCommandsWithoutNamespaces(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Idle: true})
	c.Serve(node.Router)
	c.Serve(node.Scheduler)
	withoutCall(t, unix.SYS_MOUNT)
	c.Serve(node.Worker)
	assert.Contains(t, c.sh("curl -sS "+greeter(t, "tcp", "127.0.0.1:0").URL), "exit code 7")
	assert.Equal(t, "two\nlines\n", c.sh("cat <<END\ntwo\nlines\nEND"))
	seen := c.sh("cat /proc/$$/cmdline /proc/$PPID/cmdline; env # MARK")
	assert.Regexp(t, `(?s)bash.*cmdline: Permission denied`, seen)
	assert.NotContains(t, seen, "MARK")
	assert.Equal(t, "[No output.]", c.sh("git init -q && git remote add origin https://example.invalid/r"))
}

// Each command is small and ends by itself, should its limit fail.
func TestTheModelIsToldWhichLimitACommandMet(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Config: `tools: {exec: {limits: {memoryMiB: 32, processes: 16, fileMiB: 1}}}`})
	assert.Contains(t, c.sh(`perl -e '$x = "x"; $x x= 64 << 20; sleep 30'`), "tools.exec.limits.memoryMiB")
	assert.Contains(t, c.sh("for i in $(seq 24); do sleep 30 & done; wait"), "tools.exec.limits.processes")
	assert.Contains(t, c.sh("trap '' XFSZ; head -c 2000000 /dev/zero > big"), "tools.exec.limits.fileMiB")
	assert.Len(t, c.onDisk("workspace/big"), 1<<20)
	assert.Contains(t, c.sh("chmod 4755 big"), "Operation not permitted")
}

func (c caller) operatorsGit(args ...string) string {
	c.T.Helper()
	output, err := exec.Command("git", append([]string{"-C", c.path("workspace")}, args...)...).CombinedOutput()
	require.NoError(c.T, err, "%s", output)
	return string(output)
}

func TestARunLeavesNothingForGitToRun(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Files: map[string]string{"workspace/file": ""}})
	c.operatorsGit("init")
	c.operatorsGit("config", "include.path", "../included")
	monitor := "touch " + c.path("outside") + "; false"

	assert.Contains(t, c.sh("git config core.fsmonitor '"+monitor+"'"), `has undone these: "core.fsmonitor"`)
	assert.Contains(t, c.write(".git/hooks/post-commit", monitor), "only git may change")
	assert.Contains(t, c.write("included", "[core]\nfsmonitor = \""+monitor+"\"\n"), "has undone these")
	c.operatorsGit("status")
	assert.NoFileExists(t, c.path("outside"))

	// The command ends only once its setting has been taken out.
	assert.Contains(t, c.sh("git config core.pager x; while git config core.pager; do sleep 0.1; done"), "undone")
	assert.Equal(t, "[No output.]", c.sh("git checkout -qb topic && git remote add origin https://example.invalid/r"))
	assert.Equal(t, "origin\n", c.operatorsGit("remote"))
}

func TestAHookIsDisarmedThoughTheWorkerDies(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Processes: rig.OneOfEach()})
	c.beginSh("git init -q; cp /bin/true .git/hooks/pre-commit; " + scatter + "sleep 600")
	c.awaitScattered()
	c.Live(node.Worker)[0].Kill()
	c.Eventually("the hook cannot run", func() bool {
		return unix.Access(c.path("workspace/.git/hooks/pre-commit"), unix.X_OK) != nil
	})
}

func TestHomeIsPrivateToAUserAndAnAgent(t *testing.T) {
	t.Parallel()
	realHome := t.TempDir()
	c := startRelay(t, rig.Options{
		Processes: rig.OneOfEach(),
		Env:       []string{"HOME=" + realHome},
		Config:    fmt.Sprintf(`agents: {list: [{id: "a", workspace: "%s/in/workspace"}, {id: "b"}]}`, realHome),
	})
	home := c.sh("echo kept > ~/note; printf %s $HOME")
	assert.True(t, strings.HasPrefix(home, c.path("user-folders")), home)
	assert.Equal(t, "kept\n", c.as("a", "other").sh("cat ~/note"))
	assert.Equal(t, "kept\n", c.read("~/note"))
	assert.Contains(t, c.as("b", "").sh("cat ~/note "+filepath.Join(home, "note")), "Permission denied")
	assert.NotContains(t, c.result(c.beginAs("alice", "exec", `{"command":"cat ~/note `+home+`/note"}`)), "kept")

	// The workspace is where the config would name it from the real home.
	c.write("~/in/workspace/plan", "plan")
	assert.Equal(t, "plan", c.sh("cat ~/in/workspace/plan"))
	entries, err := os.ReadDir(realHome + "/in/workspace")
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}
