package confine

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

// The test binary plays these parts when its first argument names one.
const (
	asClient = "client"
	asParent = "parent"
)

func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case asClient:
		_, _ = io.WriteString(os.Stdout, playClient(os.Args[2], os.Args[3]))
	case asParent:
		cmd := exec.Command("sh", "-c", scatter)
		cmd.Stdout = os.Stdout
		if Wrap(cmd, Options{}) != nil || cmd.Run() != nil {
			os.Exit(1)
		}
	default:
		m.Run()
	}
}

// eachMode tests with Landlock alone, as in a container, and with namespaces where there are any.
func eachMode(t *testing.T, test func(t *testing.T, k Kernel)) {
	require.True(t, Probe().Files, "these tests need Landlock")
	require.True(t, Probe().Guard, "these tests need Landlock ABI 4 and seccomp notifications")
	inContainer := Probe()
	inContainer.Namespaces = false
	t.Run("landlock", func(t *testing.T) { test(t, inContainer) })
	oldest := Kernel{LandlockABI: abiTCP, Files: true, Guard: true}
	t.Run("old landlock", func(t *testing.T) { test(t, oldest) })
	if Probe().Namespaces {
		t.Run("namespaces", func(t *testing.T) { test(t, Probe()) })
	}
}

func TestHiddenFilesInAWritableFolder(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		dir := t.TempDir()
		for _, name := range []string{"conf/secret", "data/secret", "src/code"} {
			require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
		}
		limits := &Limits{
			Write:  []string{dir},
			Hidden: []string{dir + "/conf/secret", dir + "/data", dir + "/data/secret"},
		}
		works := func(line string) bool {
			cmd := exec.Command("sh", "-c", line)
			cmd.Dir = dir
			require.NoError(t, wrap(cmd, Options{Limits: limits}, k))
			return cmd.Run() == nil
		}
		assert.True(t, works("ls && cat src/code && mkdir src/d && ln src/code src/d/code"))
		assert.Equal(t, k.Namespaces, works("touch new"))
		assert.Equal(t, k.Namespaces, works("mktemp -p /dev/shm"))
		for _, line := range []string{
			"cat conf/secret", "cat data/secret", "echo > conf/secret", "touch data/new",
			"rm conf/secret", "mv conf src/", "mv conf other", "ln conf/secret src/",
		} {
			assert.False(t, works(line), line)
		}
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		pid := strconv.Itoa(os.Getpid())
		other := "/proc/" + pid
		secret := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(secret, nil, 0o600))
		for _, line := range []string{
			"kill -0 " + pid,
			"cat " + other + "/environ",
			"cat " + other + "/cmdline",
			"cat " + other + "/task/" + pid + "/cmdline",
			"cat /proc/self/../" + pid + "/cmdline",
			"cat /proc/self/root" + other + "/cmdline",
			"cat /proc/self/root" + secret,
			"cd " + other + " && cat cmdline",
			"grep -r . " + other + "/task --include cmdline -qs",
		} {
			cmd := exec.Command("sh", "-c", line)
			require.NoError(t, wrap(cmd, Options{Limits: &Limits{}}, k))
			assert.Error(t, cmd.Run(), line)
			assert.NoError(t, exec.Command("sh", "-c", line).Run(), "unconfined: "+line)
		}
	})
}

func TestACommandSeesItsOwnProcessesAndTheMachine(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		for line, want := range map[string]string{
			"cat /proc/self/cmdline":                        "cat\x00/proc/self/cmdline",
			"cat /proc/thread-self/comm":                    "cat",
			"cat /proc/$$/comm; true":                       "sh",
			"sleep 600 & cat /proc/$!/status":               "PPid",
			"grep -rs . /proc/$$/task --include comm; true": "comm:sh",
			"ls /proc/self/fd":                              "2",
			"echo piped | cat /proc/self/fd/0":              "piped",
			"cat /proc/meminfo":                             "MemTotal",
			"cat /proc/sys/kernel/ostype":                   "Linux",
			"cat /proc/mounts":                              "proc",
			"cat /proc/net/tcp":                             "local_address",
		} {
			cmd := exec.Command("sh", "-c", line)
			require.NoError(t, wrap(cmd, Options{Limits: &Limits{}}, k))
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s: %s", line, out)
			assert.Contains(t, string(out), want, line)
		}
	})
}

const scatter = "(setsid sh -c 'sleep 600 & echo ready; wait' &); sleep 600"

// endsAll calls end once scatter runs, and returns when no process holds its output open.
func endsAll(t *testing.T, cmd *exec.Cmd, end func()) {
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ready\n", line)
	end()
	_, err = io.ReadAll(out)
	require.NoError(t, err)
	assert.Error(t, cmd.Wait())
}

func TestDescendantsEndWithTheContext(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		ctx, cancel := context.WithCancel(t.Context())
		cmd := exec.CommandContext(ctx, "sh", "-c", scatter)
		require.NoError(t, wrap(cmd, Options{Limits: &Limits{}}, k))
		endsAll(t, cmd, cancel)
	})
}

func TestDescendantsEndWithTheirKilledParent(t *testing.T) {
	parent := exec.Command("/proc/self/exe", asParent)
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	endsAll(t, parent, func() { require.NoError(t, syscall.Kill(-parent.Process.Pid, syscall.SIGKILL)) })
}

func TestTiePassesEverythingThrough(t *testing.T) {
	cmd := exec.Command("sh", "-c", `cat; echo " $0 $K $BROOD_ORDERS"; exit 7`, "name")
	cmd.Env, cmd.Stdin = []string{"K=v", "PATH=/usr/bin:/bin"}, strings.NewReader("input")
	require.NoError(t, Tie(cmd))
	out, _ := cmd.Output()
	assert.Equal(t, "input name v \n", string(out))
	assert.Equal(t, 7, cmd.ProcessState.ExitCode())
}

// shell runs a line in a folder of its own, and returns all that it wrote and its exit code.
func shell(t *testing.T, k Kernel, o Options, line string) (output string, exitCode int) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "bash", "-c", line, self)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	limits := *cmp.Or(o.Limits, &Limits{})
	limits.Read = append(limits.Read, self)
	limits.Write = append(limits.Write, cmd.Dir)
	o.Limits = &limits
	require.NoError(t, wrap(cmd, o, k))
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestWhatIsGrantedInAHiddenFolder(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		dir := t.TempDir()
		for _, name := range []string{"users/mine/note", "users/mine/secret", "users/theirs/note", "users/lent"} {
			require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		limits := &Limits{
			Read:   []string{dir + "/users/lent"},
			Write:  []string{dir, dir + "/users/mine"},
			Hidden: []string{dir + "/users", dir + "/users/mine/secret"},
		}
		for line, works := range map[string]bool{
			"cat users/lent && echo >> users/mine/note": true,
			"touch new users/mine/new":                  k.Namespaces,
			"cat users/theirs/note":                     false,
			"cat users/mine/secret":                     false,
			"touch users/new":                           false,
		} {
			output, code := shell(t, k, Options{Limits: limits}, "cd "+dir+" && "+line)
			assert.Equal(t, works, code == 0, "%s: %s", line, output)
		}
	})
}

func TestNoFileBecomesSetuidOrSetgid(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		output, _ := shell(t, k, Options{}, `exec 2> /dev/null
			touch a b; chmod 4755 a; chmod g+s b; install -m 6755 a c
			perl -e 'use Fcntl; sysopen(F, "d", O_CREAT | O_WRONLY, 04755); open(G, "b"); chmod(02755, *G)'
			mkdir shared && chmod g+s shared && chmod o+w shared && chmod 750 a && echo changed
			find . -perm /6000`)
		assert.Equal(t, "changed\n./shared\n", output)
	})
}

// Each of these commands is small and ends by itself, should its limit fail.
func TestResourceLimits(t *testing.T) {
	limits := config.ExecLimits{MemoryMiB: 48, Processes: 20, FileMiB: 1}
	const hold = `perl -e '$x = "x"; $x x= %d << 20; sleep %d'`
	eachMode(t, func(t *testing.T, k Kernel) {
		run := func(line string) (string, int) { return shell(t, k, Options{Resources: limits}, line) }
		output, code := run(fmt.Sprintf("for i in 1 2 3; do setsid "+hold+" & done; wait", 24, 30))
		assert.Equal(t, 137, code)
		assert.Contains(t, output, "more than 48 MiB of memory (tools.exec.limits.memoryMiB)")

		output, _ = run("for i in $(seq 30); do (setsid sleep 30 &); done; sleep 30")
		assert.Contains(t, output, "more than 20 processes and threads (tools.exec.limits.processes)")

		output, code = run("head -c 2000000 /dev/zero > f")
		assert.Contains(t, FileLimitNote(limits, code, output), "at most 1 MiB (tools.exec.limits.fileMiB)")

		// Pages that processes share count once.
		output, code = run(`perl -e '$x = "x"; $x x= 20 << 20; fork; fork; sleep 1'; cat /proc/self/oom_score_adj`)
		assert.Equal(t, "1000\n", output)
		assert.Empty(t, FileLimitNote(limits, code, output))
	})
}

func TestModesChangeOnlyWhereACommandMayWrite(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		outside := t.TempDir()
		require.NoError(t, os.Chmod(outside, 0o700))
		output, _ := shell(t, k, Options{}, `ln -s `+outside+` link; chmod 777 link `+outside+` 2> /dev/null
			mkdir d; touch d/f; chmod -R 751 d; cp -a d e; tar c e | tar xp -C d; stat -c %a d/e/f link/`)
		assert.Equal(t, "751\n700\n", output)
	})
}

func TestACommandSignalsItsOwnProcesses(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		output, _ := shell(t, k, Options{}, `exec 2> /dev/null; sleep 30 & kill $!; wait $!; echo $?
			timeout 0.01 sleep 30; echo $?; set -m; sleep 30 & kill -- -$!; wait $!; echo $?
			kill -0 $PPID || kill -0 -- -$PPID || echo "not its supervisor"`)
		assert.Equal(t, "143\n124\n143\nnot its supervisor\n", output)
	})
}

func TestACommandCannotLimitItsWorker(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		output, _ := shell(t, k, Options{}, "ulimit -n 2000 && prlimit --pid $PPID --msgqueue=0")
		assert.Contains(t, output, "Operation not permitted")
	})
}
