package e2e

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/node"
)

type composeService struct {
	Image       string
	Command     []string
	Environment map[string]string
	Ports       []string
	Restart     string
	Deploy      struct{ Replicas int }
	Healthcheck struct{ Test []string }
}

func readCompose(t *testing.T) map[string]composeService {
	data, err := os.ReadFile("../deploy/docker-compose.yml")
	require.NoError(t, err)
	var file struct{ Services map[string]composeService }
	// No variable is set, so each takes its default.
	data = regexp.MustCompile(`\$\{\w+:-([^}]*)\}`).ReplaceAll(data, []byte("$1"))
	require.NoError(t, yaml.Unmarshal(data, &file))
	return file.Services
}

// A composed is the compose file's brood services, as processes.
type composed struct {
	*rig.Cluster
	metrics map[string][]string // addresses by service
	model   string              // the address
}

// compose starts them with the file's own commands, environment and replica
// counts, on the config in a folder. Only the names of hosts, ports and mounted folders are replaced.
func compose(t *testing.T, config string) composed {
	c := composed{rig.Start(t, rig.Options{Idle: true}), map[string][]string{}, rig.FreeAddress(t)}
	secrets := t.TempDir()
	require.NoError(t, exec.Command("../deploy/make-secrets", secrets).Run())
	options, err := server.ProcessConfigFile(filepath.Join(secrets, "nats.conf"))
	require.NoError(t, err)
	bus := startNATS(t, options)
	database, err := url.Parse(c.DatabaseURL)
	require.NoError(t, err)
	password, _ := database.User.Password()
	require.NoError(t, os.WriteFile(filepath.Join(secrets, "postgres"), []byte(password), 0o600))
	config, err = filepath.Abs(config)
	require.NoError(t, err)
	_, tracing := startCollector(t, "http/protobuf")
	api, model := strings.TrimPrefix(c.URL, "http://"), c.model

	var checks []string
	for name, service := range readCompose(t) {
		for range max(service.Deploy.Replicas, 1) {
			if service.Image != "brood:compose" || service.Command == nil {
				continue
			}
			metrics := rig.FreeAddress(t)
			here := strings.NewReplacer("/etc/brood", config, "/secrets", secrets, "/var/lib/brood",
				filepath.Join(c.Dir, "data"), "/workspaces", filepath.Join(c.Dir, "work"),
				"/var/cache/brood", t.TempDir(),
				"postgres:5432/brood", database.Host+database.Path, "nats:4222", bus.Addr().String(),
				"http://tempo:4318", strings.SplitN(tracing[0], "=", 2)[1],
				"127.0.0.1:9464", metrics, ":9464", metrics, "127.0.0.1:18790", api, ":18790", api, "model:8080",
				model, "127.0.0.1:8080", model, ":8080", model)
			cmd := rig.Brood(c.Ctx, strings.Fields(here.Replace(strings.Join(service.Command, " ")))...)
			for key, value := range service.Environment {
				cmd.Env = append(cmd.Env, key+"="+here.Replace(value))
			}
			cmd.Env = append(cmd.Env, "BROOD_TOKEN="+rig.Token)
			c.Launch(cmd).Service = node.Service(name)
			if service.Command[0] == "serve" {
				c.metrics[name] = append(c.metrics[name], metrics)
			}
			checks = append(checks, here.Replace(service.Healthcheck.Test[len(service.Healthcheck.Test)-1]))
		}
	}
	for _, check := range checks {
		c.Eventually(check+" is healthy", func() bool {
			resp, err := http.Get(check)
			return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
		})
	}
	c.AwaitWorkers(3)
	return c
}

// startNATS runs a server with JetStream on loopback.
func startNATS(t *testing.T, options *server.Options) *server.Server {
	options.Host = "127.0.0.1"
	options.JetStream = true
	options.NoSigs = true
	options.Port = cmp.Or(options.Port, server.RANDOM_PORT)
	options.StoreDir = cmp.Or(options.StoreDir, t.TempDir())
	s, err := server.NewServer(options)
	require.NoError(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	require.True(t, s.ReadyForConnections(time.Minute))
	return s
}

func TestComposeFileRunsATree(t *testing.T) {
	t.Parallel()
	c := compose(t, "../deploy/config")
	root := c.Ask("Hello")
	assert.Contains(t, root.GetReply(), "I am a script")
	assert.Len(t, c.Tree(root), 4)
	assert.Len(t, c.Live(node.Scheduler), 2)
	load, err := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
	require.NoError(t, err)
	assert.Equal(t, []int32{64, 256}, []int32{load.GetLanes()[0].GetWidth(), load.GetLanes()[1].GetWidth()})
}

func TestComposeFileIsPinnedAndPrivate(t *testing.T) {
	t.Parallel()
	var published []string
	for name, service := range readCompose(t) {
		published = append(published, service.Ports...)
		if name != "secrets" {
			assert.Regexp(t, `^brood:compose$|:v?\d+\.\d+`, service.Image)
			assert.NotEmpty(t, service.Healthcheck.Test, name)
			assert.Equal(t, "unless-stopped", service.Restart, name)
		}
	}
	assert.ElementsMatch(t, []string{"127.0.0.1:18790:18790", "127.0.0.1:3000:3000"}, published)
}

func TestComposeConfigTakesARealModelOnceItHasAKey(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{
		"UNRELATED": "scripted/stand-in", "ANTHROPIC_API_KEY": "anthropic/", "OPENAI_API_KEY": "openai/",
	} {
		cmd := rig.Brood(t.Context(), "config", "check", "--config", "../deploy/config/brood.json5")
		cmd.Env = append(cmd.Env, key+"=a-key-that-is-not-used", "SCRIPTED_MODEL_URL=http://127.0.0.1:1/v1")
		out, err := cmd.Output()
		require.NoError(t, err)
		assert.Regexp(t, `main \(default\) +`+want, string(out))
	}
}

func TestASecondAgentInComposeLeavesTheFirstsWorkspace(t *testing.T) {
	t.Parallel()
	shipped, err := os.ReadFile("../deploy/config/brood.json5")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "brood.json5")
	withSecond := strings.Replace(string(shipped), "entries: {", "entries: { second: {},", 1)
	for agents, text := range map[int]string{1: string(shipped), 2: withSecond} {
		text = strings.Replace(text, "${SCRIPTED_MODEL_URL}", "http://127.0.0.1:1/v1", 1)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		source, err := reload.Open(path)
		require.NoError(t, err)
		require.Len(t, source.Current().Agents, agents)
		assert.Equal(t, filepath.Join(filepath.Dir(path), "workspace"), source.Current().Agent("main").Workspace)
	}
}
