package confine

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// The test binary plays these parts when its first argument names one.
const (
	asDialer = "dialer"
	asParent = "parent"
)

func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case asDialer:
		port, _ := strconv.Atoi(os.Args[2])
		_, _ = io.WriteString(os.Stdout, strings.Join(dialEveryWay(port), " "))
	case asParent:
		cmd := exec.Command("sh", "-c", scatter)
		cmd.Stdout = os.Stdout
		if Wrap(cmd, Options{Temp: os.Args[2]}) != nil || cmd.Run() != nil {
			os.Exit(1)
		}
	default:
		m.Run()
	}
}

// dialEveryWay names the ways that reach a loopback port.
func dialEveryWay(port int) (reached []string) {
	address := &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}
	try := func(name string, protocol int, dial func(fd int) error) {
		if fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, protocol); err == nil && dial(fd) == nil {
			reached = append(reached, name)
		}
	}
	connect := func(fd int) error { return unix.Connect(fd, address) }
	try("tcp", 0, connect)
	try("multipath", unix.IPPROTO_MPTCP, connect)
	try("fastopen", 0, func(fd int) error { return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, address) })
	return reached
}

// eachMode tests with Landlock alone, as in a container, and with namespaces where there are any.
func eachMode(t *testing.T, test func(t *testing.T, namespaces bool)) {
	require.True(t, Probe().Files, "these tests need Landlock")
	t.Run("landlock", func(t *testing.T) { test(t, false) })
	if Probe().Namespaces {
		t.Run("namespaces", func(t *testing.T) { test(t, true) })
	}
}

func TestHiddenFilesInAWritableFolder(t *testing.T) {
	eachMode(t, func(t *testing.T, namespaces bool) {
		dir := t.TempDir()
		for _, name := range []string{"conf/secret", "data/secret", "src/code"} {
			require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
		}
		limits := &Limits{
			Write:       []string{dir},
			Hidden:      []string{dir + "/conf/secret", dir + "/data", dir + "/data/secret"},
			ClosedPorts: []uint16{1},
		}
		works := func(line string) bool {
			cmd := exec.Command("sh", "-c", line)
			cmd.Dir = dir
			require.NoError(t, wrap(cmd, Options{Limits: limits}, namespaces))
			return cmd.Run() == nil
		}
		assert.True(t, works("ls && cat src/code && mkdir src/d && ln src/code src/d/code"))
		assert.Equal(t, namespaces, works("touch new"))
		assert.Equal(t, namespaces, works("mktemp -p /dev/shm"))
		for _, line := range []string{
			"cat conf/secret", "cat data/secret", "echo > conf/secret", "touch data/new",
			"rm conf/secret", "mv conf src/", "mv conf other", "ln conf/secret src/",
		} {
			assert.False(t, works(line), line)
		}
	})
}

func TestPorts(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	self, err := os.Executable()
	require.NoError(t, err)
	eachMode(t, func(t *testing.T, namespaces bool) {
		reached := func(limits Limits) string {
			limits.Read = []string{self}
			cmd := exec.Command(self, asDialer, strconv.Itoa(int(port)))
			require.NoError(t, wrap(cmd, Options{Limits: &limits}, namespaces))
			out, err := cmd.Output()
			require.NoError(t, err)
			return string(out)
		}
		assert.Equal(t, "tcp", reached(Limits{ClosedPorts: []uint16{port - 1}}))
		assert.Empty(t, reached(Limits{ClosedPorts: []uint16{port}}))
		assert.Empty(t, reached(Limits{Offline: true}))
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	eachMode(t, func(t *testing.T, namespaces bool) {
		pid := strconv.Itoa(os.Getpid())
		for line, enforced := range map[string]bool{
			"cat /proc/" + pid + "/environ": true,
			"kill -0 " + pid:                namespaces || Probe().Signals,
			"cat /proc/" + pid + "/cmdline": namespaces,
		} {
			cmd := exec.Command("sh", "-c", line)
			require.NoError(t, wrap(cmd, Options{Limits: &Limits{}}, namespaces))
			assert.Equal(t, enforced, cmd.Run() != nil, line)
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
	eachMode(t, func(t *testing.T, namespaces bool) {
		ctx, cancel := context.WithCancel(t.Context())
		cmd := exec.CommandContext(ctx, "sh", "-c", scatter)
		require.NoError(t, wrap(cmd, Options{Limits: &Limits{}}, namespaces))
		endsAll(t, cmd, cancel)
	})
}

func TestDescendantsEndWithTheirKilledParent(t *testing.T) {
	temp := t.TempDir()
	parent := exec.Command("/proc/self/exe", asParent, temp)
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	endsAll(t, parent, func() { require.NoError(t, syscall.Kill(-parent.Process.Pid, syscall.SIGKILL)) })
	assert.NoDirExists(t, temp)
}

func TestTiePassesEverythingThrough(t *testing.T) {
	cmd := exec.Command("sh", "-c", `cat; echo " $0 $K $BROOD_ORDERS"; exit 7`, "name")
	cmd.Env, cmd.Stdin = []string{"K=v", "PATH=/usr/bin:/bin"}, strings.NewReader("input")
	require.NoError(t, Tie(cmd))
	out, _ := cmd.Output()
	assert.Equal(t, "input name v \n", string(out))
	assert.Equal(t, 7, cmd.ProcessState.ExitCode())
}
