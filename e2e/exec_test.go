//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/confine"
)

func TestExecRunsCommands(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Files: map[string]string{"workspace/sub/file": "content"}})
	assert.Equal(t, "content v",
		c.call("exec", `{"command":"cat file; printf ' %s' $K > /dev/stderr","workdir":"sub","env":{"K":"v"}}`))
	assert.Equal(t, "Error: exit code 3\nso far", c.sh("echo so far; exit 3"))
	assert.Equal(t, "[No output.]", c.sh("cat"))
	assert.Contains(t, c.call("exec", `{"command":"true","workdir":".."}`), "outside the workspace")
	assert.Contains(t, c.call("exec", `{"command":"true","workdir":"none"}`), "not a folder")
	assert.Equal(t, "first\n", c.sh(`git init -q r && cd r && mkdir d && touch f && ln f d/f && git add . &&
		git -c user.name=n -c user.email=e commit -qm first && git log --format=%s`))

	temp := c.sh(`touch $TMPDIR/f && mv $TMPDIR/f . && printf kept > $TMPDIR/g && printf %s $TMPDIR`)
	assert.NotContains(t, temp, c.path("workspace"))
	assert.Equal(t, "kept", c.sh("cat $TMPDIR/g"))
	assert.Equal(t, "kept", c.read(temp+"/g"))

	flood := c.sh("echo first; yes | head -c 50000000; echo last")
	assert.Regexp(t, `(?s)^first\n.*\[\.\.\. 499\d+ bytes left out \.\.\.\].*last\n$`, flood)
}

func TestBrokenBytesInOutput(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{})
	run := c.beginSh(`printf 'a\0b\377c\344\270'`)
	assert.Equal(t, "a\x00b\uFFFDc\uFFFD", c.result(run))
	assert.True(t, utf8.ValidString(c.sh("printf x; yes 中文 | head -c 200000")))
	for _, path := range []string{"/v1/runs", "/v1/sessions"} {
		status, _ := c.HTTP(http.MethodGet, path, "")
		assert.Equal(t, http.StatusOK, status, path)
	}
	assert.Contains(t, prints(c.Cluster, "history", run.GetId()), "exec")
}

func TestCommandsStayInTheWorkspace(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `tools: {fs: {readPaths: ["library"], writePaths: ["out"]}}`,
		Files:  map[string]string{"elsewhere/file": "theirs", "library/book": "words", "out/old": ""},
	})
	require.NoError(t, os.Chmod(c.Dir, 0o700))
	for _, command := range []string{
		"cat ../elsewhere/file", "ls ../elsewhere", "ln -s ../elsewhere/file link && cat link",
		"ln ../elsewhere/file hard",
		"echo x > ../elsewhere/file", "touch ../elsewhere/new", "rm ../elsewhere/file", "echo x > ../library/book",
	} {
		assert.Contains(t, c.sh(command), "Error: exit code", command)
	}
	assert.Equal(t, "theirs", c.onDisk("elsewhere/file"))
	assert.Equal(t, "words", c.sh("cp ../library/book ../out/ && cat ../out/book"))
	assert.Regexp(t, `^CapPrm:\s0+\nCapEff:\s0+\n$`, c.sh("grep -E 'Cap(Prm|Eff)' /proc/self/status"))
	assert.Contains(t, c.sh("chmod 777 ../elsewhere/file"), "Error")
}

func TestCommandsReadSkillsAndNothingHiddenBesideThem(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Config: `agents: {list: [{id: "a"}, {id: "b", tools: {fs: {readPaths: ["."]}}}]}`,
		Files: map[string]string{
			"skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets\n---\n",
			"skills/greet/run.sh":   "echo greetings",
			"data/classified":       "",
		}})
	script := c.path("skills/greet/run.sh")
	assert.Equal(t, "echo greetings", c.read(script))
	assert.Equal(t, "greetings\n", c.sh("sh "+script))
	assert.Contains(t, c.sh("rm "+script), "Error")
	assert.Contains(t, c.as("b", "").sh("cat "+c.path("brood.json5")), "Permission denied")
	assert.Equal(t, confine.Probe().Namespaces, !strings.Contains(c.as("b", "").sh("ls "+c.path("data")), "classified"))
}

func TestCommandsSeeNoSecrets(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Processes: rig.OneOfEach(),
		Env:       []string{"UNSHARED=classified", "SHARED=passed"},
		Config:    `tools: {exec: {passEnv: ["SHARED"], network: "all"}}`,
	})
	env := c.sh("env")
	assert.Contains(t, env, "SHARED=passed")
	assert.NotContains(t, env, "classified")
	assert.NotContains(t, env, "BROOD_")
	worker := c.Live(node.Worker)[0].Cmd.Process.Pid
	assert.Contains(t, c.sh(fmt.Sprintf("cat /proc/%d/environ", worker)), "Error: exit code")
	assert.Contains(t, c.sh("cat /proc/$PPID/environ"), "Permission denied")

	bystander := c.Launch(exec.Command("sleep", "600"))
	assert.Contains(t, c.sh(fmt.Sprint("kill -0 ", bystander.Cmd.Process.Pid)), "Error")

	// Here the router is a process of its own, so the worker must have learnt its port.
	for _, address := range []string{c.URL, c.DatabaseURL, c.NATS.URL} {
		parsed, err := url.Parse(address)
		require.NoError(t, err)
		assert.Contains(t, c.sh(": < /dev/tcp/127.0.0.1/"+parsed.Port()), "Permission denied", parsed.Scheme)
	}
}

func greeter(t *testing.T, network, address string) *httptest.Server {
	t.Helper()
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener,
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "greetings")
		})}}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func TestCommandsReachTheirOwnServerButNoUnixSocket(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{})
	host, port, _ := net.SplitHostPort(rig.FreeAddress(t))
	assert.Contains(t,
		c.sh(fmt.Sprintf(`git init -q --bare served; git daemon --export-all --base-path=. --listen=%s --port=%s &
		until git ls-remote git://%[1]s:%[2]s/served 2> /dev/null; do kill -0 $! || exit; done; echo own server`,
			host, port)), "own server")

	greeter(t, "unix", c.path("s"))
	assert.Contains(t, c.sh("curl -sS --unix-socket ../s http://localhost/"), "exit code 7")
	name := "brood-test-" + port
	greeter(t, "unix", "@"+name)
	assert.Contains(t, c.sh("curl -sS --abstract-unix-socket "+name+" http://localhost/"), "exit code 7")
}

func TestSandbox(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Files: map[string]string{"w/file": "shared", "library/book": "words"},
		Config: `tools: {fs: {readPaths: ["library"]}, exec: {network: ["127.0.0.1"]}},
		agents: {list: [
			{id: "none", workspace: "w", sandbox: {mode: "non-main"}},
			{id: "ro", workspace: "w", sandbox: {mode: "all", workspaceAccess: "ro"}},
			{id: "rw", workspace: "w", sandbox: {mode: "all", workspaceAccess: "rw"}}]}`})
	main := c.as("none", "")
	none := c.as("none", "one")
	ro := c.as("ro", "")
	rw := c.as("rw", "")
	fetch := "curl -sS " + greeter(t, "tcp", "127.0.0.1:0").URL
	assert.Equal(t, "greetings", main.sh(fetch))
	for _, boxed := range []caller{none, ro, rw} {
		assert.Contains(t, boxed.sh(fetch), "exit code 7")
		assert.Contains(t, boxed.sh(": > /dev/udp/127.0.0.1/"+strings.Split(rig.FreeAddress(t), ":")[1]),
			"Permission denied")
		assert.Contains(t, boxed.sh("cat "+c.path("library/book")), "Permission denied")
	}

	assert.Contains(t, none.read(c.path("w/file")), "out of reach")
	assert.Contains(t, none.sh("cat "+c.path("w/file")), "Permission denied")
	none.write("note", "scratch")
	c.Restart()
	assert.Equal(t, "scratch", none.sh("cat note && touch more"))
	assert.Equal(t, "[No output.]", c.as("none", "two").sh("ls"))

	assert.Equal(t, "shared", ro.sh("cat file"))
	assert.Contains(t, ro.sh("touch new"), "Error")
	assert.Contains(t, ro.write("new", "x"), "read-only")
	assert.NoFileExists(t, c.path("w/new"))
	rw.sh("touch new")
	assert.FileExists(t, c.path("w/new"))
}

// withoutCall makes this thread, and the processes that it starts, see a kernel that lacks a system call.
// The thread ends with the test.
func withoutCall(t *testing.T, number uint32) {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	require.Zero(t, errno)
}

func TestCommandsNeedApprovalWithoutLandlock(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Idle: true, Config: `agents: {defaults: {sandbox: {mode: "non-main"}}}`})
	c.Serve(node.Router)
	c.Serve(node.Scheduler)
	withoutCall(t, unix.SYS_LANDLOCK_CREATE_RULESET)
	c.Serve(node.Worker)
	run := c.beginSh(scatter + "echo done")
	approval := c.asked(run)
	assert.Contains(t, approval.GetDetail(), "NOT confined")
	prints(c.Cluster, "approvals", "approve", approval.GetId())
	assert.Equal(t, "done\n", c.result(run))
	assert.True(t, c.allEnded())
	assert.Contains(t, c.as("", "boxed").sh("true"), "cannot confine")
}

// scatter starts processes in and out of the command's group.
// All inherit a lock, which is free once the last has ended.
const scatter = "exec 9> lock; flock 9; echo ran >> runs; sleep 600 & (setsid sleep 600 &); touch ready; "

func (c caller) awaitScattered() {
	c.Eventually("the command has started", func() bool {
		_, err := os.Stat(c.path("workspace/ready"))
		return err == nil
	})
	require.False(c.T, c.allEnded())
}

func (c caller) allEnded() bool {
	lock, err := os.Open(c.path("workspace/lock"))
	require.NoError(c.T, err)
	defer lock.Close()
	// Unlocking is explicit, since a fork elsewhere in this process may hold a copy.
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil &&
		syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) == nil
}

func TestProcessesEndWithTheCall(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{})
	assert.Equal(t, "done\n", c.sh(scatter+"echo done"))
	assert.True(t, c.allEnded())
	assert.Contains(t, c.call("exec", `{"timeout":0.5,"command":"`+scatter+`sleep 600"}`),
		"killed at its timeout of 500ms")
	assert.True(t, c.allEnded())
}

func TestProcessesEndWithAStop(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{})
	run := c.beginSh(scatter + "trap '' TERM; sleep 600")
	c.awaitScattered()
	c.Stop(run)
	assert.Equal(t, record.Cancelled, c.Wait(run).GetState())
	c.Eventually("every process has ended", c.allEnded)
	assert.Len(t, c.Model.Calls(), 1)
}

func TestWorkerKilledDuringACommand(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Processes: rig.OneOfEach(), Env: []string{"TMPDIR=" + t.TempDir()}})
	run := c.beginSh(scatter + "sleep 600")
	c.awaitScattered()
	c.Live(node.Worker)[0].Kill()
	c.Eventually("every process has ended", c.allEnded)
	c.Serve(node.Worker)
	assert.Contains(t, c.result(run), "interrupted")
	assert.Equal(t, "ran\n", c.onDisk("workspace/runs"))
}
