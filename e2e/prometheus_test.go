//go:build external

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// The binary is the Dockerfile's, the services are the compose file's, and Prometheus is a real one.
func TestDashboardsAndAlertsFindTheirMetrics(t *testing.T) {
	dockerfile, err := os.ReadFile("../deploy/Dockerfile")
	require.NoError(t, err)
	out := t.TempDir()
	build := exec.Command("sh", "-c",
		strings.ReplaceAll(regexp.MustCompile(`RUN (.*go build.*)`).FindStringSubmatch(string(dockerfile))[1], "/out",
			out))
	build.Dir = ".."
	said, err := build.CombinedOutput()
	require.NoError(t, err, "%s", said)
	c := compose(t, filepath.Join(out, "brood"))

	// One model call fails and one tool runs, so that every panel has something to show.
	c.Live("model")[0].Kill()
	require.Contains(t, c.Ask("Hello").GetError(), "connection refused")
	model := httptest.NewUnstartedServer(scripted.New(once(didPart, scripted.Tool("session_status", `{}`),
		scripted.Spawn("part 0"))))
	model.Listener, err = net.Listen("tcp", c.model)
	require.NoError(t, err)
	model.Start()
	defer model.Close()

	rules, err := filepath.Abs("../deploy/prometheus/alerts.yml")
	require.NoError(t, err)
	config := "global: {scrape_interval: 200ms, evaluation_interval: 200ms}\nrule_files: [" + rules +
		"]\nscrape_configs:\n- job_name: brood\n  static_configs:\n"
	for service, addresses := range c.metrics {
		config += fmt.Sprintf("  - {targets: [%s], labels: {service: %s}}\n", strings.Join(addresses, ", "), service)
	}
	c.Write("prometheus.yml", config)
	address := rig.FreeAddress(t)
	c.Launch(exec.Command("prometheus", "--config.file="+filepath.Join(c.Dir, "prometheus.yml"),
		"--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address))
	get := func(path string) string {
		resp, err := http.Get("http://" + address + path)
		if err != nil {
			return ""
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		require.NotEqual(t, http.StatusBadRequest, resp.StatusCode, "%s: %s", path, body)
		return string(body)
	}
	hasData := func(query string) bool {
		query = strings.NewReplacer("$__rate_interval", "1m", "$__range", "1m").Replace(query)
		answer := get("/api/v1/query?query=" + url.QueryEscape(query))
		return strings.Contains(answer, `"value"`) && !strings.Contains(answer, "NaN")
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	data, err := os.ReadFile("../deploy/grafana/dashboards/overview.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &dashboard))
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	require.Greater(t, len(queries), 15)
	alerts, err := os.ReadFile(rules)
	require.NoError(t, err)
	for i, query := range append(queries, regexp.MustCompile(`brood_\w+`).FindAllString(string(alerts), -1)...) {
		c.Eventually(query+" has data", func() bool {
			if hasData(query) {
				return true
			}
			c.Reply(c.Submit(&broodv1.SendRequest{Text: "go", SessionKey: fmt.Sprint(i, time.Now().UnixNano())}))
			return false
		})
	}
	c.Eventually("every alert has been evaluated", func() bool {
		return strings.Count(get("/api/v1/rules"), `"health":"ok"`) == strings.Count(string(alerts), "- alert:")
	})
	for _, scheduler := range c.Live(node.Scheduler) {
		scheduler.Kill()
	}
	c.Eventually("an alert notices", func() bool { return hasData(`ALERTS{alertname="BroodNoLeader"}`) })
}
