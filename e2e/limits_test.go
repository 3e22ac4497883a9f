//go:build external

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// capped makes a command fail if it asks for more than 768 MiB.
func capped(cmd *exec.Cmd) *exec.Cmd {
	cmd.Args = append([]string{"sh", "-c", `ulimit -d 786432 && exec "$0" "$@"`, cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
	return cmd
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestLimitsOfTheAPIUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Idle: true, Config: `agents: {defaults: {budget: {maxTokens: 0}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch call.Task() {
			case "hang":
				return rig.Hang(call)
			case "babble":
				return scripted.Response{
					Raw: strings.Repeat(`data: {"choices":[{"delta":{"content":"`+strings.Repeat("x",
						1<<20)+"\"}}]}\n\n", 100),
				}
			default:
				return scripted.Say("ok")
			}
		}})
	up := c.Launch(capped(c.Command("up", "--listen", strings.TrimPrefix(c.URL, "http://"))))
	c.AwaitWorkers(1)
	send := func(req *broodv1.SendRequest) codes.Code {
		_, err := c.Send(c.Ctx, req)
		return status.Code(err)
	}
	key := strings.Repeat("k", 512)
	for name, tc := range map[string]struct {
		below, above *broodv1.SendRequest
		refusal      codes.Code
	}{
		"message": {
			&broodv1.SendRequest{Text: strings.Repeat("x", 1<<20)},
			&broodv1.SendRequest{Text: strings.Repeat("x", 7<<20)}, codes.InvalidArgument,
		},
		"request": {
			&broodv1.SendRequest{Text: "x"}, &broodv1.SendRequest{Text: strings.Repeat("x", 200<<20)},
			codes.ResourceExhausted,
		},
		"key": {
			&broodv1.SendRequest{Text: "x", IdempotencyKey: key},
			&broodv1.SendRequest{Text: "x", IdempotencyKey: strings.Repeat(key, 10_000)}, codes.InvalidArgument,
		},
		"session key": {
			&broodv1.SendRequest{Text: "x", SessionKey: key[len("agent:main:"):]},
			&broodv1.SendRequest{Text: "x", SessionKey: strings.Repeat(key, 10_000)}, codes.InvalidArgument,
		},
	} {
		assert.Equal(t, []codes.Code{codes.OK, tc.refusal}, []codes.Code{send(tc.below), send(tc.above)}, name)
	}

	code, _ := c.HTTP("POST", "/v1/messages", `{"text":"x",`+strings.Repeat(" ", 8<<20-100)+`"sessionKey":"padded"}`)
	assert.Equal(t, 200, code)
	code, _ = c.HTTP("POST", "/v1/messages", strings.Repeat(`{"origin":`, 500_000))
	assert.Equal(t, 400, code)
	// A body with no stated length and no end.
	req, err := http.NewRequestWithContext(c.Ctx, http.MethodPost, c.URL+"/v1/messages",
		io.MultiReader(strings.NewReader(`{"text":"`), endless('x')))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+rig.Token)
	if resp, err := http.DefaultClient.Do(req); err == nil { // else the connection was closed first
		assert.Equal(t, 400, resp.StatusCode)
		require.NoError(t, resp.Body.Close())
	}

	answers := map[codes.Code]int{}
	for range 3000 {
		answers[send(&broodv1.SendRequest{Text: "hang", SessionKey: "busy"})]++
	}
	assert.Equal(t, map[codes.Code]int{codes.OK: 1 + 1000, codes.ResourceExhausted: 1999}, answers)

	babble := c.Submit(&broodv1.SendRequest{Text: "babble", SessionKey: "babble", Wait: true})
	assert.Contains(t, babble.GetError(), "16 MiB")
	assert.Equal(t, "ok", c.Reply(c.Submit(&broodv1.SendRequest{Text: "x", SessionKey: "after"})), up.Log)
}

func TestLimitsOfFilesUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	nested := func(depth int) string {
		return "{meta:" + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	steps := func(count int) string {
		var b strings.Builder
		for i := range count {
			fmt.Fprintf(&b, "- {id: s%d, run: x}\n", i)
		}
		return "steps:\n" + b.String()
	}
	for name, tc := range map[string]struct{ command, below, above, says string }{
		"config size": {
			"config check --config", "{meta:[" + strings.Repeat("0,", 1<<20-10) + "]}", strings.Repeat(" ", 100<<20),
			"2 MiB",
		},
		"config nesting": {"config check --config", nested(64), nested(500_000), "64"},
		"workflow size":  {"workflow check", steps(19_000), steps(2_000_000), "1 MiB"},
	} {
		path := filepath.Join(t.TempDir(), "file")
		check := func(text string) (string, error) {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			out, err := capped(rig.Brood(t.Context(), append(strings.Fields(tc.command), path)...)).CombinedOutput()
			return string(out), err
		}
		out, err := check(tc.below)
		assert.NoError(t, err, "%s: %.300s", name, out)
		out, err = check(tc.above)
		assert.ErrorContains(t, err, "exit status 2", name)
		assert.Contains(t, out, tc.says)
	}
}
