//go:build docker

// Package docker tests the Compose files on the Docker engine that `docker` talks to.
// Each test has a project, an image, volumes and ports of its own, and removes them.
package docker

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

var (
	binary = flag.String("binary", "", "a static brood for Linux to put in the image, which then compiles nothing")
	host   = flag.String("host", "", "the name by which containers reach this machine (default the bridge's gateway)")
)

// patience bounds one wait. It is far above what any needs.
const patience = 3 * time.Minute

// An installation is a copy of the repository, and what Compose runs from it.
type installation struct {
	t       *testing.T
	dir     string
	project string
	url     string // of the API
	token   string
	api     *client.Client
}

// install copies the repository and writes its .env, with further lines. It starts nothing.
func install(t *testing.T, env ...string) *installation {
	in := &installation{t: t, dir: t.TempDir(), project: fmt.Sprint("brood-test-", rand.Uint32())}
	in.copyRepository()
	port := freePort(t)
	in.url = "http://127.0.0.1:" + port
	settings := []string{"BROOD_IMAGE=" + in.project, "BROOD_PORT=" + port, "GRAFANA_PORT=" + freePort(t)}
	in.write(".env", strings.Join(append(settings, env...), "\n")+"\n")
	t.Cleanup(in.remove)
	return in
}

func (in *installation) copyRepository() {
	paths := []string{"compose.yaml", ".dockerignore", "go.mod", "go.sum", "deploy"}
	if *binary == "" {
		paths = append(paths, "client", "cmd", "gen", "internal", "services")
	}
	for _, path := range paths {
		source, err := filepath.Abs(filepath.Join("../..", path))
		require.NoError(in.t, err)
		in.run("cp", "-R", source, ".")
	}
	// A developer's own settings could name real providers and receivers.
	in.run("rm", "-f", "deploy/.env", "deploy/config/.env", "deploy/alertmanager/alertmanager.yml")
	if *binary == "" {
		return
	}
	in.run("mkdir", "cmd")
	in.run("cp", *binary, "cmd/brood")
	dockerfile := in.read("deploy/Dockerfile")
	lastStage := dockerfile[strings.LastIndex(dockerfile, "\nFROM "):]
	in.write("deploy/Dockerfile", "FROM scratch AS build\nCOPY cmd/brood /out/brood"+lastStage)
}

func (in *installation) remove() {
	if in.t.Failed() {
		logs, _ := in.try("docker", "compose", "logs", "--tail=25")
		in.t.Log(logs)
	}
	in.down("--volumes", "--timeout=1")
	_, _ = in.try("docker", "image", "rm", "--no-prune", in.project) // it may never have been built
}

// down lets the network stay. Docker 20.10 can miscount a network's containers, and then refuses to remove it.
func (in *installation) down(flags ...string) {
	in.t.Helper()
	out, err := in.try("docker", append([]string{"compose", "down"}, flags...)...)
	if !strings.Contains(out, "has active endpoints") {
		require.NoError(in.t, err, out)
	}
	require.Empty(in.t, in.compose("ps --all --quiet"))
}

func (in *installation) read(path string) string {
	text, err := os.ReadFile(filepath.Join(in.dir, path))
	require.NoError(in.t, err)
	return string(text)
}

func (in *installation) write(path, text string) {
	require.NoError(in.t, os.MkdirAll(filepath.Join(in.dir, filepath.Dir(path)), 0o755))
	require.NoError(in.t, os.WriteFile(filepath.Join(in.dir, path), []byte(text), 0o644))
}

// edit replaces a text that must be in the file.
func (in *installation) edit(path, old, replacement string) {
	text := in.read(path)
	require.Contains(in.t, text, old)
	in.write(path, strings.Replace(text, old, replacement, 1))
}

// try runs a command in the copy, with none of the caller's keys or settings. It returns the
// standard output, and after a failure the standard error too.
func (in *installation) try(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = in.dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		prefix, _, _ := strings.Cut(name, "_")
		return slices.Contains([]string{"BROOD", "COMPOSE", "GRAFANA", "OTEL", "ANTHROPIC", "OPENAI"}, prefix)
	})
	cmd.Env = append(cmd.Env, "COMPOSE_PROJECT_NAME="+in.project)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return string(out) + complaints.String(), err
	}
	return strings.TrimSpace(string(out)), nil
}

func (in *installation) run(program string, args ...string) string {
	in.t.Helper()
	out, err := in.try(program, args...)
	require.NoError(in.t, err, "%s %q: %s", program, args, out)
	return out
}

// compose runs `docker compose` with the words of a line, and then with further arguments.
func (in *installation) compose(line string, args ...string) string {
	in.t.Helper()
	return in.run("docker", slices.Concat([]string{"compose"}, strings.Fields(line), args)...)
}

func (in *installation) containers(service string) []string {
	return strings.Fields(in.compose("ps --quiet " + service))
}

func (in *installation) eventually(what string, holds func() bool) {
	in.t.Helper()
	deadline := time.Now().Add(patience)
	for !holds() {
		require.True(in.t, time.Now().Before(deadline), "gave up waiting until %s", what)
		time.Sleep(200 * time.Millisecond)
	}
}

// connect takes the token from a router, and waits until the published port would take a message.
func (in *installation) connect() {
	in.t.Helper()
	in.awaitReady()
	in.token = in.compose("exec -T router cat /var/lib/brood/token")
	api, err := client.New(client.Server{URL: in.url, Token: in.token, Expected: true})
	require.NoError(in.t, err)
	in.t.Cleanup(api.Close)
	in.api = api
}

func (in *installation) awaitReady() {
	in.t.Helper()
	in.eventually("the port is ready", func() bool {
		resp, err := http.Get(in.url + "/readyz")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
}

func (in *installation) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	in.t.Cleanup(cancel)
	return ctx
}

// send goes over gRPC, and gives each message a new session.
func (in *installation) send(request *broodv1.SendRequest) *broodv1.Run {
	in.t.Helper()
	request.SessionKey = fmt.Sprint(rand.Uint64())
	sent, err := in.api.Send(in.context(), request)
	require.NoError(in.t, err)
	return sent.GetRun()
}

func (in *installation) reply(run *broodv1.Run) string {
	in.t.Helper()
	ended, err := in.api.Wait(in.context(), run.GetId())
	require.NoError(in.t, err)
	require.Equal(in.t, broodv1.RunState_RUN_STATE_OK, ended.GetState(), ended.GetError())
	return ended.GetReply()
}

// call goes over HTTP/1, on a new connection.
func (in *installation) call(method, path string, body io.Reader) (status int, answer string) {
	in.t.Helper()
	req, err := http.NewRequestWithContext(in.context(), method, in.url+path, body)
	require.NoError(in.t, err)
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+in.token)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(in.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(in.t, err)
	return resp.StatusCode, string(text)
}

func (in *installation) get(path string) string {
	in.t.Helper()
	status, answer := in.call(http.MethodGet, path, nil)
	require.Equal(in.t, http.StatusOK, status, "%s: %s", path, answer)
	return answer
}

func freePort(t *testing.T) string {
	listener, port := listen(t, "127.0.0.1")
	require.NoError(t, listener.Close())
	return port
}

func listen(t *testing.T, address string) (listener net.Listener, port string) {
	listener, err := net.Listen("tcp", address+":0")
	require.NoError(t, err)
	return listener, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// serveToContainers returns the URL at which containers reach the handler.
func serveToContainers(t *testing.T, handler http.Handler) string {
	name, address := *host, "127.0.0.1"
	if name == "" {
		format := "--format={{(index .IPAM.Config 0).Subnet}}"
		subnet, err := exec.Command("docker", "network", "inspect", "bridge", format).Output()
		require.NoError(t, err)
		prefix, err := netip.ParsePrefix(strings.TrimSpace(string(subnet)))
		require.NoError(t, err)
		address = prefix.Masked().Addr().Next().String()
		name = address
	}
	listener, port := listen(t, address)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: patience}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	t.Cleanup(func() { _ = server.Close() })
	return "http://" + net.JoinHostPort(name, port)
}
