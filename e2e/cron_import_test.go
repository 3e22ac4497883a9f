package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/brood-agents/brood/e2e/rig"
)

func TestOpenClawsListOfJobsImportsHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{Config: `agents: {list: [{id: "main"}, {id: "ops"}]},`})
	listed, err := os.ReadFile("testdata/openclaw-cron-list.json")
	require.NoError(t, err)
	const id = "7d1c0e52-0000-4000-8000-00000000000"
	for _, saving := range []struct {
		encoding.Encoding
		lineEnd string
	}{
		{unicode.UTF8, "\n"},
		{unicode.UTF8BOM, "\r\n"},
		{unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "\r\n"},
	} {
		saved, err := saving.NewEncoder().String(strings.ReplaceAll(string(listed), "\n", saving.lineEnd))
		require.NoError(t, err)
		c.Write("jobs.json", saved)
		out, log := exits(t, 0, c.Command("cron", "import", filepath.Join(c.Dir, "jobs.json")))
		assert.Equal(t, "Imported 2 jobs; 0 already there.\n", out)
		assert.Regexp(t, `^\S+:26:5: job \S+2 is imported without pacing, wakeMode\n(.*: left out, as .*\n){2}$`, log)

		report := storedJob(c.Cluster, id+"1")
		report.Status = nil
		assert.JSONEq(t, `{"id": "`+id+`1", "name": "Café report", "agentId": "ops", "project": "default",
			"message": "朝のまとめ\nin two lines", "tools": ["read", "browser"],
			"schedule": {"cron": "0 7 1 1 *", "timezone": "Asia/Tokyo"}, "chat": {"channel": "telegram", "to": "1"},
			"failureAlert": {"after": 3, "cooldown": "0s", "chat": {"channel": "telegram", "to": "2"}}}`,
			protojson.Format(report))
		plants := storedJob(c.Cluster, id+"2")
		assert.True(t, plants.GetDisabled() && plants.GetFailureAlert().GetOff())
		prints(c.Cluster, "cron", "remove", id+"1")
		prints(c.Cluster, "cron", "remove", id+"2")
	}

	c.Write("jobs.json", `{"jobs": [{"id": "watch", "schedule": {"kind": "every", "everyMs": 30000},
		"trigger": {"script": "return {fire: false}"}, "payload": {"kind": "agentTurn", "message": "It changed"}}]}`)
	_, log := exits(t, 1, c.Command("cron", "import", filepath.Join(c.Dir, "jobs.json")))
	assert.Contains(t, log, "brood runs no trigger script")
}
