package doctor

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/local/localtest"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

func TestMain(m *testing.M) { localtest.Main(m) }

func TestADatabaseThatCannotBeWrittenFails(t *testing.T) {
	url := localtest.Database(t)
	finding := checkDatabase(t.Context(), url)
	assert.Equal(t, Warning, finding.Status, "the tests' server does not fsync: %v", finding)

	db, err := store.Open(t.Context(), url)
	require.NoError(t, err)
	defer db.Close()
	var tables int
	require.NoError(t, db.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_user_tables").Scan(&tables))
	assert.Zero(t, tables, "the check leaves nothing behind")

	finding = checkDatabase(t.Context(), url+"&default_transaction_read_only=on")
	assert.Equal(t, Failed, finding.Status)
	assert.Contains(t, finding.Detail, "cannot be written")
	assert.Contains(t, finding.Fix, "primary")
}

func TestEachKeyIsTriedOnceHoweverManyAgentsShareIt(t *testing.T) {
	model := scripted.New(func(*scripted.Call) scripted.Response { return scripted.Say("OK") })
	server := httptest.NewServer(model)
	defer server.Close()
	cfg := configtest.Parse(t, `{
		models: {providers: {mock: {baseUrl: "`+server.URL+`/v1", apiKey: "key", models: [{id: "m"}]}}},
		agents: {defaults: {model: "mock/m"}, entries: {a: {}, b: {}}},
	}`)
	assert.Equal(t, []Finding{ok("mock/m has 1 key, not tried (--call tries)")}, checkKeys(t.Context(), cfg, false))
	assert.Empty(t, model.Calls())
	assert.Equal(t, []Finding{ok("mock/m with key 1 of agent a answers")}, checkKeys(t.Context(), cfg, true))
	assert.Len(t, model.Calls(), 1)
}

func TestAReportAlignsItsLinesAndFailsOnlyForFailures(t *testing.T) {
	var report Report
	report.add("bus", warning("one\ntwo", "do this"))
	assert.Equal(t, []string{
		"warning  bus          one",
		"                      two",
		"                 fix: do this",
	}, strings.Split(report.Text(), "\n"))
	require.NoError(t, report.Err())
	report.add("keys", failed("none", ""))
	assert.EqualError(t, report.Err(), "1 check failed")
}

func TestAUsersFolderThatCannotBeMadeIsPointedOut(t *testing.T) {
	assert.Equal(t, ok("").Status, checkUsersDir(t.TempDir()+"/not/yet").Status)
	assert.Contains(t, checkUsersDir("/dev/null/users").Fix, "workspaces.usersDir")
}
