//go:build external

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

const alertRules = "../deploy/prometheus/alerts.yml"

// A prometheusServer is a real one that scrapes a composed.
type prometheusServer struct {
	t       *testing.T
	address string
}

func startPrometheus(c composed) prometheusServer {
	rules, err := filepath.Abs(alertRules)
	require.NoError(c.T, err)
	config := "global: {scrape_interval: 500ms, evaluation_interval: 200ms}\nrule_files: [" + rules +
		"]\nscrape_configs:\n- job_name: brood\n  static_configs:\n"
	for service, addresses := range c.metrics {
		config += fmt.Sprintf("  - {targets: [%s], labels: {service: %s}}\n", strings.Join(addresses, ", "), service)
	}
	c.Write("prometheus.yml", config)
	address := rig.FreeAddress(c.T)
	c.Launch(exec.Command("prometheus", "--config.file="+filepath.Join(c.Dir, "prometheus.yml"),
		"--storage.tsdb.path="+c.T.TempDir(), "--web.listen-address="+address))
	return prometheusServer{c.T, address}
}

// get returns nothing while the server starts.
func (p prometheusServer) get(path string) []byte {
	resp, err := http.Get("http://" + p.address + path)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	require.NotEqual(p.t, http.StatusBadRequest, resp.StatusCode, "%s: %s", path, body)
	return body
}

// query fills in Grafana's variables. It returns the numbers in the answer, keyed by the values of their labels.
func (p prometheusServer) query(query string) map[string]float64 {
	query = strings.NewReplacer("$__rate_interval", "1m", "$__range", "1m", "$since", "24h").Replace(query)
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.RawMessage
			}
		}
	}
	_ = json.Unmarshal(p.get("/api/v1/query?query="+url.QueryEscape(query)), &answer) // it may not be up yet
	values := map[string]float64{}
	for _, series := range answer.Data.Result {
		value, err := strconv.ParseFloat(strings.Trim(string(series.Value[1]), `"`), 64)
		require.NoError(p.t, err)
		if !math.IsNaN(value) {
			values[strings.Join(slices.Sorted(maps.Values(series.Metric)), " ")] = value
		}
	}
	return values
}

// overviewQueries returns the queries of each panel, by its title.
func overviewQueries(t *testing.T) map[string][]string {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	data, err := os.ReadFile("../deploy/grafana/dashboards/overview.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &dashboard))
	queries := map[string][]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], target.Expr)
		}
	}
	return queries
}

// The services are the compose file's, and Prometheus is a real one.
func TestDashboardsAndAlertsFindTheirMetrics(t *testing.T) {
	t.Parallel()
	c := compose(t, "../deploy/config")

	// One model call fails and one tool runs, so that every panel has something to show.
	c.Live("model")[0].Kill()
	require.Contains(t, c.Ask("Hello").GetError(), "connection refused")
	model := httptest.NewUnstartedServer(scripted.New(once(didPart, scripted.Tool("session_status", `{}`),
		scripted.Spawn("part 0"))))
	listener, err := net.Listen("tcp", c.model)
	require.NoError(t, err)
	model.Listener = listener
	model.Start()
	defer model.Close()

	prometheus := startPrometheus(c)
	hasData := func(query string) bool { return len(prometheus.query(query)) > 0 }
	var queries []string
	for _, ofPanel := range overviewQueries(t) {
		queries = append(queries, ofPanel...)
	}
	require.Greater(t, len(queries), 15)
	alerts, err := os.ReadFile(alertRules)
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
		healthy := strings.Count(string(prometheus.get("/api/v1/rules")), `"health":"ok"`)
		return healthy == strings.Count(string(alerts), "- alert:")
	})
	for _, scheduler := range c.Live(node.Scheduler) {
		scheduler.Kill()
	}
	c.Eventually("an alert notices", func() bool { return hasData(`ALERTS{alertname="BroodNoLeader"}`) })
}

func TestTheDashboardsFiguresEqualBroodUsage(t *testing.T) {
	config := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(config, "brood.json5"), []byte(`{
		agents: {entries: {main: {model: "scripted/cheap"}, other: {model: "scripted/dear"}}},
		models: {providers: {scripted: {baseUrl: "${SCRIPTED_MODEL_URL}", apiKey: "none", models: [
			{id: "cheap", cost: {input: 3, output: 15}}, {id: "dear", cost: {input: 50, output: 250}}]}}}}`), 0o600))
	c := compose(t, config)
	panels := overviewQueries(t)

	// The first tree is paid for under a leader that dies unscraped, and a day's old hour is out of the period.
	c.Reply(c.Post("Hello"))
	c.Leader().Kill()
	runSQL(c.Cluster, `INSERT INTO usage_hourly SELECT hour - interval '25 hours', project, user_id, agent_id, model,
		channel, 1, 1, 1, 1, 100, 0, 1, 0 FROM usage LIMIT 1`)
	c.Reply(c.Submit(&broodv1.SendRequest{Text: "Hello", AgentId: "other"}))
	prometheus := startPrometheus(c)

	usageBy := func(group string) *broodv1.GetUsageResponse {
		printed, err := c.Command("usage", "--since", "24h", "--by", group, "--json").Output()
		require.NoError(t, err)
		usage := &broodv1.GetUsageResponse{}
		require.NoError(t, protojson.Unmarshal(printed, usage))
		require.Len(t, usage.GetRows(), 2)
		return usage
	}
	costByAgent, costByModel, callsByModel := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, row := range usageBy("agent").GetRows() {
		costByAgent[row.GetKey()] = row.GetUsage().GetCostUsd()
	}
	byModel := usageBy("model")
	for _, row := range byModel.GetRows() {
		costByModel[row.GetKey()] = row.GetUsage().GetCostUsd()
		callsByModel[row.GetKey()] = float64(row.GetUsage().GetModelCalls())
	}
	total := byModel.GetTotal()
	require.Positive(t, costByAgent["main"])
	isClose := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
	awaitFigures := func(query string, want map[string]float64) {
		c.Eventually(fmt.Sprint(query, " gives ", want), func() bool {
			return maps.EqualFunc(prometheus.query(query), want, isClose)
		})
	}
	awaitFigures(panels["Cost in the last $since"][0], map[string]float64{"": total.GetCostUsd()})
	awaitFigures(panels["Cost in the last $since, by agent"][0], costByAgent)
	awaitFigures(panels["Cost in the last $since, by model"][0], costByModel)
	awaitFigures(panels["Calls in the last $since, by model"][0], callsByModel)
	awaitFigures(panels["Tokens in the last $since, by kind"][0], map[string]float64{
		"input":       float64(total.GetInputTokens()),
		"output":      float64(total.GetOutputTokens()),
		"cache_read":  float64(total.GetCacheReadTokens()),
		"cache_write": float64(total.GetCacheWriteTokens()),
	})

	// The panels of rates see what a counter or a histogram had counted before its first scrape.
	rise := func(series string) string {
		return fmt.Sprintf("sum(%s - min_over_time(%[1]s[10m]))", series)
	}
	awaitFigures(rise(`brood_cost_usd_total{agent="other"}`), map[string]float64{"": costByAgent["other"]})
	awaitFigures(rise(`brood_model_call_duration_seconds_count{outcome="ok"}`),
		map[string]float64{"": float64(total.GetModelCalls())})
}
