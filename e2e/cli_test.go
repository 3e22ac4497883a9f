package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// exits runs a command, which must exit with code, and returns what it printed.
func exits(t *testing.T, code int, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	cmd.Stdout = &out
	cmd.Stderr = &log
	err := cmd.Run()
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%v: %v\n%s%s", cmd.Args[1:], err, &out, &log)
	return out.String(), log.String()
}

func prints(c *rig.Cluster, args ...string) string {
	c.T.Helper()
	stdout, _ := exits(c.T, 0, c.Command(args...))
	return stdout
}

func printsJSON[M proto.Message](c *rig.Cluster, answer M, args ...string) M {
	c.T.Helper()
	require.NoError(c.T, protojson.Unmarshal([]byte(prints(c, append(args, "--json")...)), answer))
	return answer
}

// onFolder prepares a command that knows only of the data folder, as on a user's own machine.
func onFolder(c *rig.Cluster, args ...string) *exec.Cmd {
	cmd := rig.Brood(c.Ctx, append(args, "--data", filepath.Join(c.Dir, "own"))...)
	cmd.Dir = c.T.TempDir()
	return cmd
}

func launchReady(c *rig.Cluster, cmd *exec.Cmd) *rig.Process {
	c.T.Helper()
	p := c.Launch(cmd)
	require.NoError(c.T, p.Log.Await(c.Ctx, "brood is ready"))
	return p
}

func upOnFolder(c *rig.Cluster, flags ...string) *rig.Process {
	c.T.Helper()
	return launchReady(c,
		onFolder(c, append([]string{"up", "--config", c.ConfigPath(), "--listen", "127.0.0.1:0"}, flags...)...))
}

func exitCodeOf(c *rig.Cluster, p *rig.Process) int {
	c.T.Helper()
	<-p.Done // the cluster's context kills it at the latest
	return p.Cmd.ProcessState.ExitCode()
}

// postgresIsGone relies on the lock that every process of brood's own Postgres holds on its folder.
func postgresIsGone(c *rig.Cluster) bool {
	home, err := os.Open(filepath.Join(c.Dir, "own", "postgres"))
	require.NoError(c.T, err)
	defer home.Close()
	return syscall.Flock(int(home.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

func TestSendPrintsOnlyTheReplyAndOtherCommandsShowTheWork(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(2, didPart)})
	send := c.Command("send", "--session", "s", "--idempotency-key", "k", "-")
	send.Stdin = strings.NewReader("\uFEFFgo")
	stdout, stderr := exits(t, 0, send)
	assert.Equal(t, allParts(2)+"\n", stdout)
	assert.Contains(t, stderr, "part 1  ok")
	run := printsJSON(c, &broodv1.SendResponse{}, "send", "--session", "s", "--idempotency-key", "k", "go").GetRun()
	assert.Len(t, c.Model.Calls(), 4, "the same key starts nothing")

	id := record.ShortID(run.GetId())
	assert.Regexp(t, id+` +main +ok .*\n.*├─ part 0 +ok .*\n.*└─ part 1 +ok .*\n3 runs: 3 ok`, prints(c, "tree"))
	assert.Len(t, printsJSON(c, &broodv1.GetTreeResponse{}, "tree", id).GetRuns(), 3)
	assert.Empty(t, prints(c, "ps"))
	assert.Contains(t, prints(c, "ps", "--all", "--session", "s"), id)
	assert.Len(t, printsJSON(c, &broodv1.ListRunsResponse{}, "ps", "--state", "ok", "--limit", "2").GetRuns(), 2)
	for _, args := range [][]string{{"history"}, {"history", id}, {"history", "--session", "s"}} {
		assert.Regexp(t, `(?s)user .*\n  go\n.*→ sessions_spawn.*Result of part 0 .*did part 0`, prints(c, args...))
	}
	assert.Regexp(t, `mock/m +4 `, prints(c, "usage", "--by", "model", "--since", "1d"))
	sessions := printsJSON(c, &broodv1.GetUsageResponse{}, "usage", "--by", "session", "--limit", "2")
	assert.Equal(t, []int{2, 4}, []int{
		len(sessions.GetRows()), int(sessions.GetTotal().GetModelCalls()),
	}, "the total covers the rows left out")
	assert.Regexp(t, `subagent +0 +8 +0`, prints(c, "lanes"))
	assert.Empty(t, printsJSON(c, &broodv1.ListApprovalsResponse{}, "approvals").GetRuns())

	_, stderr = exits(t, 1, c.Command("approvals", "approve", "0badf00d"))
	assert.Contains(t, stderr, "0badf00d")
	_, stderr = exits(t, 1, c.Command("ps", "--token", "wrong"))
	assert.Contains(t, stderr, "refused the token")
}

func TestListsJoinTheirPages(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(*scripted.Call) scripted.Response { return scripted.Say("ok") }})
	// Together these are more than a page holds.
	for i := range 4 {
		c.Submit(&broodv1.SendRequest{
			Text: fmt.Sprint(i, strings.Repeat("x", 1<<20-1)), Budget: &broodv1.Budget{MaxTokens: 1}, Wait: true,
		})
	}
	first, err := c.GetHistory(c.Ctx, &broodv1.GetHistoryRequest{})
	require.NoError(t, err)
	require.NotEmpty(t, first.GetNextPageToken())
	all := printsJSON(c, &broodv1.GetHistoryResponse{}, "history")
	assert.Len(t, all.GetMessages(), 4+4+3, "a note gives each its limits, and one follows each that was not answered")
	assert.Empty(t, all.GetNextPageToken())
}

func TestSendFailsWithTheErrorAndPartialText(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(*scripted.Call) scripted.Response {
		return scripted.Response{Text: "half \x1b[2Ja reply", Finish: scripted.FinishLength}
	}})
	stdout, stderr := exits(t, 1, c.Command("send", "go"))
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "cut off")
	assert.Contains(t, stderr, "half a reply")
	_, stderr = exits(t, 1, c.Command("send", "--max-cost", "0.000001", "go"))
	assert.Contains(t, stderr, "maxCostUsd")
}

func TestSpawnSteerStopAndRetry(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.Contains(call.Text(), "be brief") {
			return scripted.Say("briefly")
		}
		return rig.Hang(call)
	}})
	id := strings.TrimSpace(prints(c, "spawn", "--detach", "--label", "notes", "go"))
	c.AwaitOpen(1)
	assert.Regexp(t, id+` +main +notes +running`, prints(c, "ps"))
	prints(c, "steer", id, "be", "brief")
	assert.Contains(t, prints(c, "stop", id), "stopped")
	assert.Equal(t, "briefly\n", prints(c, "retry", id))
}

func TestDeliveriesListsAWebhookThatFails(t *testing.T) {
	t.Parallel()
	hook := httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	c := rig.Start(t, rig.Options{})
	id := strings.TrimSpace(prints(c, "send", "--detach", "--webhook", hook.URL, "go"))
	c.Eventually("the failure is listed", func() bool { return strings.Contains(prints(c, "deliveries"), "HTTP 404") })
	assert.Regexp(t, id+` +pending`, prints(c, "deliveries"))
	assert.Contains(t, prints(c, "deliveries", "resend", id), id+" to "+hook.URL)
}

func TestChatStreamsAndInterruptStopsOnlyTheRun(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Last() == "wait" {
			return rig.Hang(call)
		}
		return scripted.Say(fmt.Sprint("reply ", call.Replies(), " to ", call.Last()))
	}})
	chat := c.Command("chat")
	chat.Stdin = strings.NewReader("one\r\n\r\ntwo")
	stdout, _ := exits(t, 0, chat)
	assert.Equal(t, "reply 0 to one\nreply 1 to two\n", stdout)

	chat = c.Command("chat")
	chat.Stdin = strings.NewReader("wait\n")
	p := c.Launch(chat)
	c.AwaitOpen(1)
	p.Signal(syscall.SIGINT)
	require.NoError(t, p.Log.Await(c.Ctx, "stopped run"))
	assert.Regexp(t, `wait +cancelled`, prints(c, "ps", "--all"))
}

func TestDemoRunsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	cmd := rig.Brood(t.Context(), "demo")
	cmd.Dir = scratch
	cmd.Env = append(cmd.Env, "TMPDIR="+scratch, "HOME="+scratch)
	stdout, stderr := exits(t, 0, cmd)
	assert.Contains(t, stderr, "The model is scripted")
	for _, want := range []string{
		"8 runs: 8 ok", "German: Jeder Lauf wird", "Review: All 5 translations", "11 model calls",
	} {
		assert.Contains(t, stdout, want)
	}
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestUpOwnsItsFolderAndSendOutlivesItsKilling(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{Idle: true, Script: func(call *scripted.Call) scripted.Response {
		return latch.Then(call, scripted.Say("the reply"))
	}})
	up := upOnFolder(c)
	_, stderr := exits(t, 1, onFolder(c, "up", "--listen", "127.0.0.1:0"))
	assert.Contains(t, stderr, "already running")
	send := c.Launch(onFolder(c, "send", "go"))
	c.AwaitOpen(1)

	require.False(t, postgresIsGone(c))
	up.Kill()
	c.Eventually("no process of Postgres is left", func() bool { return postgresIsGone(c) })
	_, stderr = exits(t, 1, onFolder(c, "ps"))
	assert.Contains(t, stderr, "nothing is running")

	latch.Open()
	up = upOnFolder(c)
	assert.Equal(t, 0, exitCodeOf(c, send))
	assert.Equal(t, 1, strings.Count(send.Log.String(), "the reply"))
	up.Signal(syscall.SIGTERM)
	assert.Equal(t, 0, exitCodeOf(c, up))
	assert.True(t, postgresIsGone(c))
}

func TestServeJoinsAnUpThatUsesTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	c := rig.Start(t, rig.Options{
		Idle: true, Config: `gateway: {tls: {enabled: true, certPath: "cert.pem", keyPath: "key.pem"}}`,
		Files: map[string]string{
			"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
			"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		},
		Script: func(call *scripted.Call) scripted.Response {
			if call.Last() == "wait" {
				return rig.Hang(call)
			}
			return scripted.Say("hello")
		},
	})
	up := upOnFolder(c, "--except", "worker")
	require.NoError(t, up.Log.Await(c.Ctx, "https://127.0.0.1:"))
	stdout, _ := exits(t, 0, onFolder(c, "lanes"))
	assert.Contains(t, stdout, "No worker is running")

	worker := launchReady(c, onFolder(c, "serve", "worker", "--capacity", "3"))
	stdout, _ = exits(t, 0, onFolder(c, "send", "go"))
	assert.Equal(t, "hello\n", stdout)
	stdout, _ = exits(t, 0, onFolder(c, "lanes"))
	assert.Regexp(t, `worker +\S+ +0 +3 +0 B of \S+ [MG]iB\n`, stdout)

	// The worker drains at the first signal, and leaves a call open at the second.
	exits(t, 0, onFolder(c, "send", "--detach", "wait"))
	c.AwaitOpen(1)
	worker.Signal(syscall.SIGINT)
	require.NoError(t, worker.Log.Await(c.Ctx, "draining"))
	worker.Signal(syscall.SIGINT)
	assert.Equal(t, 1, exitCodeOf(c, worker))
	up.Signal(syscall.SIGTERM)
	assert.Equal(t, 0, exitCodeOf(c, up))
}
