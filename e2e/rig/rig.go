// Package rig starts a whole brood for a test: real Postgres, real NATS, the
// five services, and a scripted model served over HTTP.
package rig

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/local/localtest"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

// Token is every rig's API token.
const Token = "token-of-the-test-rig"

// patience bounds one test. It is far above what any needs, so that only a hang reaches it.
const patience = 4 * time.Minute

// baseConfig has the models mock/m (the default), mock/other and claude/c. All cost $1 a million tokens in and $2 out.
const baseConfig = `{
  models: {providers: {
    mock: {baseUrl: "{{model}}/v1", apiKey: "key-of-the-mock", api: "openai-completions", models: [
      {id: "m", name: "m", input: ["text", "image"], cost: {input: 1, output: 2}}, {id: "other", name: "other", ` +
	`cost: {input: 1, output: 2}}]},
    claude: {baseUrl: "{{model}}", apiKey: "key-of-claude", api: "anthropic-messages", models: [
      {id: "c", name: "c", reasoning: true, cost: {input: 1, output: 2}}]},
  }},
  agents: {defaults: {model: "mock/m", workspace: "workspace"}},
}`

// Main runs a package's tests. The test binary also serves as the brood binary for the processes that they start.
func Main(m *testing.M) {
	if os.Getenv(asBrood) != "" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	// These tests mostly wait, so the number of cores is no guide. The command line still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	localtest.Main(m)
}

// Options describe a cluster.
type Options struct {
	// Config holds the keys of brood.json5, without the outer braces, and is merged
	// over baseConfig. In it and in Files, {{model}} is the model server's URL.
	Config string
	Files  map[string]string // by path below Dir
	Script func(*scripted.Call) scripted.Response
	// Processes, if set, runs this many of each service as separate processes.
	// Otherwise all run inside the test's own.
	Processes map[node.Service]int
	Env       []string // for those processes
	// Database, if set, replaces the URL of the test's database, to put a proxy between or to add settings.
	Database func(url string) string
	// Idle starts no service.
	Idle bool
	// Patience replaces the usual bound, for a long test.
	Patience time.Duration
}

// OneOfEach is the smallest cluster of separate processes.
func OneOfEach() map[node.Service]int {
	return map[node.Service]int{node.Router: 1, node.Scheduler: 1, node.Worker: 1, node.Announcer: 1}
}

// A Cluster is stopped and checked when its test ends.
type Cluster struct {
	broodv1.BroodServiceClient
	T     *testing.T
	Ctx   context.Context // ends with the test's patience
	Conn  *grpc.ClientConn
	Model *scripted.Server
	NATS  *local.NATS
	DB    *store.Store

	Dir         string // holds brood.json5, workspace and data
	URL         string // of the API
	DatabaseURL string
	ModelURL    string

	env       []string
	log       *Log // of the services inside this process
	stop      func()
	processes []*Process
}

// Start returns once a message would be accepted.
func Start(t *testing.T, o Options) *Cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(o.Patience, patience))
	t.Cleanup(cancel)
	c := &Cluster{
		T:           t,
		Ctx:         ctx,
		Dir:         t.TempDir(),
		DatabaseURL: localtest.Database(t),
		env:         o.Env,
		log:         newLog(),
		stop:        func() {},
	}
	var err error
	c.DB, err = store.Open(ctx, c.DatabaseURL)
	require.NoError(t, err)
	t.Cleanup(c.DB.Close)
	if o.Database != nil {
		c.DatabaseURL = o.Database(c.DatabaseURL)
	}
	c.StartNATS()
	t.Cleanup(func() { c.NATS.Stop() })

	if o.Script == nil {
		o.Script = func(*scripted.Call) scripted.Response { return scripted.Say("hello") }
	}
	c.Model = scripted.New(o.Script)
	server := httptest.NewServer(c.Model)
	c.ModelURL = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	c.Write("base.json5", baseConfig)
	c.Configure(o.Config)
	for path, text := range o.Files {
		c.Write(path, text)
	}
	c.URL = "http://" + FreeAddress(t)
	c.dial()
	t.Cleanup(func() { c.finish(server) })

	switch {
	case o.Idle:
		return c
	case o.Processes == nil:
		c.Restart()
	default:
		for _, service := range node.All {
			for range o.Processes[service] {
				c.Serve(service)
			}
		}
	}
	c.AwaitWorkers(cmp.Or(o.Processes[node.Worker], 1))
	return c
}

// StartNATS starts the bus, with no streams. After a Stop it has the same address as before.
func (c *Cluster) StartNATS() {
	c.T.Helper()
	var err error
	c.NATS, err = local.StartNATS(filepath.Join(c.Dir, "data", "nats"))
	require.NoError(c.T, err)
}

// Write puts a file below Dir, whole or not at all.
func (c *Cluster) Write(path, text string) {
	c.T.Helper()
	path = filepath.Join(c.Dir, path)
	require.NoError(c.T, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(c.T, os.WriteFile(path+".new", []byte(strings.ReplaceAll(text, "{{model}}", c.ModelURL)), 0o644))
	require.NoError(c.T, os.Rename(path+".new", path))
}

// Configure replaces Options.Config.
func (c *Cluster) Configure(keys string) {
	c.Write("brood.json5", "{\n$include: 'base.json5',\n"+keys+"\n}")
}

// ConfigPath is the path of brood.json5.
func (c *Cluster) ConfigPath() string { return filepath.Join(c.Dir, "brood.json5") }

// Log holds what the services inside this process logged.
func (c *Cluster) Log() *Log { return c.log }

// Restart stops the services inside this process, if they run, and starts them anew on the same data.
func (c *Cluster) Restart() {
	c.T.Helper()
	c.stop()
	source, err := reload.Open(c.ConfigPath())
	require.NoError(c.T, err)
	var listener net.Listener
	c.Eventually("the port is free", func() bool { // a process that is being started may still hold the old socket
		listener, err = net.Listen("tcp", strings.TrimPrefix(c.URL, "http://"))
		return err == nil
	})
	log := slog.New(slog.NewTextHandler(c.log, nil))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go source.Watch(ctx, log)
	go func() {
		done <- node.Run(ctx, node.Options{
			Services: node.All, Config: source, DatabaseURL: c.DatabaseURL, NATSURL: c.NATS.URL,
			Listener: listener, Token: Token, Private: []string{filepath.Join(c.Dir, "data")}, Log: log,
			CacheDir: filepath.Join(c.Dir, "data", "cache"),
		})
	}()
	c.stop = func() {
		c.stop = func() {}
		cancel()
		assert.NoError(c.T, <-done)
	}
}

type bearer struct{}

func (bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + Token}, nil
}
func (bearer) RequireTransportSecurity() bool { return false }

func (c *Cluster) dial() {
	var err error
	c.Conn, err = grpc.NewClient(strings.TrimPrefix(c.URL, "http://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(bearer{}),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true), grpc.MaxCallRecvMsgSize(64<<20)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 10 * time.Millisecond, Multiplier: 1.5, MaxDelay: 100 * time.Millisecond,
			},
			MinConnectTimeout: 20 * time.Second,
		}))
	require.NoError(c.T, err)
	c.BroodServiceClient = broodv1.NewBroodServiceClient(c.Conn)
}

// finish stops everything, and checks what must hold after any test.
func (c *Cluster) finish(model *httptest.Server) {
	_ = c.Conn.Close()
	for _, p := range c.processes {
		p.Kill()
	}
	// A draining worker would wait for the calls that a script still holds.
	_ = model.Listener.Close()
	model.CloseClientConnections()
	c.stop()
	assert.Empty(c.T, c.Model.Rejected(), "the model server refused a history")
	c.checkTranscripts()
	c.checkRequests()
	logs := c.log.String()
	for _, p := range c.processes {
		logs += fmt.Sprintf("--- %s\n%s", p.Service, p.Log)
	}
	for _, never := range []string{Token, "key-of-the-mock", "key-of-claude", "panicked", "DATA RACE"} {
		assert.NotContains(c.T, logs, never)
	}
	if c.T.Failed() {
		c.T.Log(logs)
	}
}
