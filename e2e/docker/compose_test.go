//go:build docker

package docker

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	configPath = "deploy/config/brood.json5"
	modelKey   = "a-key-from-dot-env"
	notePath   = "/v1/agents/main/files/note.txt"
	uploadPath = "/v1/agents/main/files/upload.txt"
	// writeNote needs each of the programs that the image promises.
	writeNote = `git --version && curl --version && npx --version && python3 -c 'print("py")' >note.txt &&
		node -e 'console.log("js")' >>note.txt`
	note = "py\njs\n"
)

// upload is larger than any request but a file may be.
var upload = strings.Repeat("0123456789abcde\n", 20<<20/16)

// A story is one installation's life, with the model and the receiver of alerts that it talks to.
type story struct {
	*installation
	model    *scripted.Server
	children *rig.Latch // holds the model calls of children
	tree     *broodv1.Run

	mu     sync.Mutex
	alerts map[string]string // the bodies that came, by path
}

// script runs the command in a task "run COMMAND", and fans out for the task "tree".
func (s *story) script(call *scripted.Call) scripted.Response {
	command, isCommand := strings.CutPrefix(call.Task(), "run ")
	switch {
	case call.Key != modelKey:
		return scripted.Fail(http.StatusBadRequest, `{"error":{"message":"the key in .env did not arrive"}}`)
	case isCommand && call.Replies() == 0:
		quoted, _ := json.Marshal(command) // a string always can be
		return scripted.Use(scripted.Tool("exec", fmt.Sprintf(`{"command":%s}`, quoted)))
	case isCommand:
		return scripted.Say(call.Last())
	case strings.HasPrefix(call.Task(), "part "):
		return s.children.Then(call, scripted.Say("did "+call.Task()))
	case call.Replies() == 0:
		return rig.FanOut(9)
	default:
		return scripted.Say(strings.Join(slices.Sorted(slices.Values(rig.Results(call))), ", "))
	}
}

func (s *story) receiveAlert(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body) // a cut body is sent again
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alerts[req.URL.Path] += string(body)
	fmt.Fprint(w, "ok")
}

func (s *story) execute(command string) string {
	s.t.Helper()
	return s.reply(s.send(&broodv1.SendRequest{Text: "run " + command}))
}

func TestAnInstallationThroughItsLife(t *testing.T) {
	s := &story{children: rig.NewLatch(), alerts: map[string]string{}}
	s.model = scripted.New(s.script)
	receiver := serveToContainers(t, http.HandlerFunc(s.receiveAlert))
	busy, busyPort := listen(t, "127.0.0.1")
	s.installation = install(t,
		"GRAFANA_PORT="+busyPort,
		"MY_MODEL_URL="+serveToContainers(t, s.model)+"/v1",
		"MY_MODEL_KEY="+modelKey,
		"BROOD_ALERT_WEBHOOK_URL="+receiver+"/webhook",
		"BROOD_ALERT_SLACK_URL="+receiver+"/slack",
	)

	for _, chapter := range []struct {
		name string
		play func()
	}{
		{"up, with Grafana's port taken", func() { s.startBeside(busy, busyPort) }},
		{"a config that uses .env, commands and files", s.workOnFiles},
		{"a new image", s.rebuild},
		{"scale", s.scale},
		{"callers' addresses", s.sendWrongTokens},
		{"a tree through killed containers", s.killContainers},
		{"restart", s.restart},
		{"backup and restore", s.backUpAndRestore},
		{"alerts", s.raiseAnAlert},
	} {
		start := time.Now()
		chapter.play()
		t.Logf("%s: %s", chapter.name, time.Since(start).Round(time.Second))
	}
}

func (s *story) startBeside(busy io.Closer, grafanaPort string) {
	out, err := s.try("docker", "compose", "up", "-d")
	require.Error(s.t, err)
	require.Contains(s.t, out, "127.0.0.1:"+grafanaPort)
	running := strings.Fields(s.compose("ps --services --status running"))
	require.ElementsMatch(s.t, running, []string{
		"front", "router", "scheduler", "worker", "announcer", "heartbeat", "model",
		"postgres", "nats", "tempo", "prometheus", "alertmanager",
	})
	s.connect()
	assert.Contains(s.t, s.compose("exec -T router brood send Hello"), "I am a script")
	assert.Contains(s.t, s.compose("exec -T router brood console"), s.url+"/")

	require.NoError(s.t, busy.Close())
	s.compose("up -d --wait")
}

func (s *story) workOnFiles() {
	s.write("deploy/config/workspace/AGENTS.md", "Shipped instructions.")
	s.edit(configPath, "${SCRIPTED_MODEL_URL}", "${MY_MODEL_URL}")
	s.edit(configPath, `apiKey: "none"`, `apiKey: "${MY_MODEL_KEY}"`)
	s.compose("restart worker") // they would see the change anyway, but at a time that nothing shows
	assert.Contains(s.t, s.execute(writeNote), "git version")
	assert.NotContains(s.t, s.execute("env; cat /proc/*/environ"), modelKey)
	status, answer := s.call(http.MethodPut, uploadPath, strings.NewReader(upload))
	require.Equal(s.t, http.StatusOK, status, answer)

	s.edit(configPath, "// reviewer:", "reviewer:")
	s.eventually("the second agent is there", func() bool { return strings.Contains(s.get("/v1/agents"), "reviewer") })
	s.checkFiles()
	mounts := s.run("docker", "inspect", "--format={{range .Mounts}}{{.RW}} {{end}}", s.containers("worker")[0])
	assert.NotContains(s.t, mounts, "true", "workers share nothing that they write")
}

func (s *story) checkFiles() {
	s.t.Helper()
	assert.Equal(s.t, note, s.get(notePath))
	assert.True(s.t, s.get(uploadPath) == upload, "the upload has changed")
	assert.Contains(s.t, s.execute("cat note.txt AGENTS.md"), note+"Shipped instructions.")
}

func (s *story) rebuild() {
	s.edit("deploy/Dockerfile", "USER brood", "RUN touch /rebuilt\nUSER brood")
	s.compose("up -d --build")
	s.compose("exec -T worker ls /rebuilt")
	s.awaitReady()
}

func (s *story) scale() {
	before := s.containers("")
	// The source has moved on, and would not even build.
	s.edit("deploy/Dockerfile", "USER brood", "RUN false")
	s.compose("up -d --scale worker=4 --scale router=3")
	assert.Subset(s.t, s.containers(""), before, "no container was replaced")
	require.Len(s.t, s.containers("router"), 3)
	s.eventually("the leader hears four workers", func() bool {
		lanes, err := s.api.GetLanes(s.context(), &broodv1.GetLanesRequest{})
		return err == nil && len(lanes.GetWorkers()) == 4
	})
}

// sendWrongTokens sends them from two containers, until routers have logged the address of each.
func (s *story) sendWrongTokens() {
	url := strings.Replace(s.url, "127.0.0.1", "front", 1) + "/v1/agents"
	for _, caller := range s.containers("worker")[:2] {
		format := "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
		logged := fmt.Sprintf(`"from":%q`, s.run("docker", "inspect", format, caller))
		s.eventually("two routers have logged "+logged, func() bool {
			s.run("docker", "exec", caller, "curl", "--silent", "--header", "Authorization: Bearer wrong", url)
			routers := slices.DeleteFunc(s.containers("router"), func(router string) bool {
				return !strings.Contains(s.run("sh", "-c", "docker logs "+router+" 2>&1"), logged)
			})
			return len(routers) >= 2
		})
	}
}

func (s *story) killContainers() {
	s.tree = s.send(&broodv1.SendRequest{Text: "tree"})
	s.eventually("all children are calling the model", func() bool { return s.model.Open() == 9 })
	// One caller waits for the tree throughout.
	watched := make(chan *broodv1.Run)
	ctx := s.context()
	go func() {
		ended, _ := s.api.Wait(ctx, s.tree.GetId()) // a failure shows as no reply
		watched <- ended
	}()
	victims := slices.Concat(s.containers("router")[:2], s.containers("worker")[:3], s.containers("scheduler")[:1])
	s.run("docker", append([]string{"kill"}, victims...)...)
	s.children.Open()

	var results []string
	for part := range 9 {
		results = append(results, fmt.Sprint("did part ", part))
	}
	assert.Equal(s.t, strings.Join(results, ", "), (<-watched).GetReply())
	s.checkFiles()
}

func (s *story) restart() {
	s.compose("restart router")
	s.awaitReady()
	assert.Equal(s.t, note, s.get(notePath))
	// This also throws away each worker's disk.
	s.down()
	s.compose("up -d")
	s.awaitReady()
	s.checkFiles()
}

func (s *story) backUpAndRestore() {
	const printKeys = "exec -T -w /var/lib/brood router cat token vault-key /secrets/postgres /secrets/nats"
	keys := s.compose(printKeys)
	webhookSecret := s.get("/v1/webhook-secret")
	s.run("deploy/backup", "saved")
	assert.Contains(s.t, s.run("tar", "-xOf", "saved/settings.tar", ".env"), modelKey)

	s.run("cp", "-R", "saved", "broken")
	dump := s.read("saved/brood.dump")
	s.write("broken/brood.dump", dump[:len(dump)/2])
	out, err := s.try("deploy/restore", "broken")
	require.Error(s.t, err, out)
	assert.Equal(s.t, note, s.get(notePath), "a broken backup changes nothing")

	// All is lost, and someone has started a new installation, with other passwords.
	s.down("--volumes")
	s.compose("up -d")
	s.awaitReady()
	require.NotEqual(s.t, keys, s.compose(printKeys))

	s.run("deploy/restore", "saved")
	s.awaitReady()
	assert.Equal(s.t, keys, s.compose(printKeys))
	assert.Equal(s.t, webhookSecret, s.get("/v1/webhook-secret"))
	assert.Contains(s.t, s.reply(s.tree), "did part 8")
	s.checkFiles()
}

func (s *story) raiseAnAlert() {
	const query = "http://127.0.0.1:9090/api/v1/query?query=absent(ALERTS)%20and%20on()%20brood_usage_calls"
	s.eventually("Prometheus has the leader's figures, and no alert", func() bool {
		return strings.Contains(s.compose("exec -T prometheus wget -qO-", query), `"value"`)
	})
	// The rule would wait a minute.
	s.edit("deploy/prometheus/alerts.yml", "absent(brood_leader)\n        for: 1m", "absent(brood_leader)")
	s.compose("exec -T prometheus kill -HUP 1")
	s.compose("stop scheduler")
	s.eventually("the alert has reached both receivers", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Contains(s.alerts["/webhook"], `"alertname":"BroodNoLeader"`) &&
			strings.Contains(s.alerts["/slack"], "No scheduler leads")
	})
}
