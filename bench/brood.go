package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/local"
)

const (
	token = "token-of-the-benchmark"
	// No limit is in the way, and the tools are the two that a tree needs.
	baseConfig = `{
  models: {providers: {mock: {baseUrl: "http://%s/v1", apiKey: "none", timeoutSeconds: 3600,
    models: [{id: "m", contextWindow: 100000000, cost: {input: 1, output: 2}}]}}},
  agents: {defaults: {workspace: ".", maxConcurrent: 10000, budget: {maxRuns: 0, maxTokens: 0, maxCostUsd: 0},
    subagents: {maxConcurrent: 10000, maxChildrenPerAgent: 1000, maxSpawnDepth: 5}}},
  tools: {allow: ["sessions_spawn", "sessions_yield"]},
}`
	// allTools offers the default tools in place of those two.
	allTools = `tools: {allow: ["*"]}`
)

var (
	ctx        = context.Background()
	httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8192, WriteBufferSize: 8 << 10}}
	namesMade  atomic.Int64
)

func newName() string { return fmt.Sprint("n", namesMade.Add(1)) }

// An installation is a `brood up` on a data folder of its own, with any services that run apart.
type installation struct {
	*client.Client
	dir, address string
	env          []string
	processes    []process // up first
}

// install starts brood with these config keys and variables. The services named apart get a process each.
func install(config string, env []string, apart ...string) *installation {
	return installExactly(`{$include: "base.json5", `+config+`}`, env, apart...)
}

// installExactly takes a whole config, which may include base.json5.
func installExactly(config string, env []string, apart ...string) *installation {
	b := &installation{dir: must(os.MkdirTemp(scratch, "")), address: freeAddress(), env: env}
	check(os.WriteFile(filepath.Join(b.dir, "base.json5"), fmt.Appendf(nil, baseConfig, modelAddress), 0o600))
	check(os.WriteFile(filepath.Join(b.dir, "brood.json5"), []byte(config), 0o600))
	b.start(apart...)
	// A call that fails should end the measurement, and not be hidden in it.
	b.Client = must(client.New(client.Server{URL: b.url(), Token: token})).WithPatience(0)
	return b
}

func (b *installation) url() string { return "http://" + b.address }

func (b *installation) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, args...)
	cmd.Dir = b.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + b.dir,
		"BROOD_LOG=error",
		"BROOD_TOKEN=" + token,
		"BROOD_DATA=" + filepath.Join(b.dir, "data"),
		"BROOD_URL=" + b.url(),
	}
	cmd.Env = append(cmd.Env, b.env...)
	return cmd
}

func (b *installation) start(apart ...string) {
	b.processes = []process{launch(b.command("up", "--listen", b.address, "--except", strings.Join(apart, ",")))}
	for _, service := range apart {
		b.serve(service)
	}
	b.awaitReady()
}

func (b *installation) awaitReady() {
	start := time.Now()
	for !b.isReady() {
		if time.Since(start) > 10*time.Minute { // a migration may come first
			log.Panic("brood did not become ready")
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (b *installation) isReady() bool {
	resp, err := httpClient.Get(b.url() + "/readyz")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func (b *installation) serve(service string) process {
	p := launch(b.command("serve", service, "--listen", b.address))
	b.processes = append(b.processes, p)
	return p
}

func (b *installation) stop() {
	for _, p := range slices.Backward(b.processes) {
		p.stop()
	}
}

func (b *installation) databaseURL() string {
	return must(local.Folder(filepath.Join(b.dir, "data")).Addresses()).DatabaseURL
}

func (b *installation) http(method, path, body string) []byte {
	req := must(http.NewRequest(method, b.url()+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := httpClient.Do(req)
	check(err)
	defer resp.Body.Close()
	answer := must(io.ReadAll(resp.Body))
	if resp.StatusCode != http.StatusOK {
		log.Panicf("%s: %s", path, answer)
	}
	return answer
}

func (b *installation) cli(args ...string) string { return string(must(b.command(args...).Output())) }

func expect(t task, reply string) {
	if strings.TrimSpace(reply) != t.reply() {
		log.Panicf("wrong reply: %.200q", reply)
	}
}

// tree runs one tree through the JSON API, in a new session, under an idempotency key.
func (b *installation) tree(t task) (runID string) {
	request := fmt.Sprintf(`{"text":"%s","sessionKey":%q,"idempotencyKey":%[2]q,"wait":true}`, t, newName())
	var answer struct{ Run struct{ ID, Reply string } }
	check(json.Unmarshal(b.http("POST", "/v1/messages", request), &answer))
	expect(t, answer.Run.Reply)
	return answer.Run.ID
}

// ask runs one tree through gRPC. The request says only where the message goes.
func (b *installation) ask(t task, request *broodv1.SendRequest) {
	request.Text = t.String()
	request.Wait = true
	expect(t, must(b.Send(ctx, request)).GetRun().GetReply())
}

// post starts a tree in a new session, and does not wait for it.
func (b *installation) post(t task) (runID string) {
	return must(b.Send(ctx, &broodv1.SendRequest{Text: t.String(), SessionKey: newName()})).GetRun().GetId()
}

// watchToEnd reads a tree's events until it has ended. It resumes if it is cut off, as the router may do
// when thousands of streams on this one connection hold each other up.
func (b *installation) watchToEnd(runID string) {
	for _, err := range b.WithPatience(time.Minute).Events(ctx, &broodv1.WatchRequest{Id: runID}) {
		check(err)
	}
}

func (b *installation) throughput() load {
	drive(32, 2*time.Second, func() { b.tree(usual) })
	return drive(256, *length, func() { b.tree(usual) })
}
