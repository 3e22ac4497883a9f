package e2e

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/erasure"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store/column"
)

func askWorkersToErase(c *rig.Cluster, userID string) error {
	b, err := bus.Connect(c.NATS.URL, c.DB, slog.New(slog.DiscardHandler))
	require.NoError(c.T, err)
	defer b.Close()
	return erasure.AskWorkers(c.Ctx, b, userID)
}

// listAsErased does only the database's part of an erasure, so that no run is stopped and no worker is told.
func listAsErased(c *rig.Cluster, userID string) {
	require.NoError(c.T, c.DB.Queries.RetireUser(c.Ctx, column.UUID(userID)))
}

func TestAnErasedUsersFolderGoesAndAStepInFlightDoesNotBringItBack(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Last() == "late" {
			return latch.Then(call, scripted.Use(scripted.Tool("write", `{"path": "late", "content": "x"}`)))
		}
		return obey(call)
	}})
	tellAs(c, "alice", orderCommand("mkdir -p cache/module && echo x > cache/module/file && chmod -R a-w cache"))
	tellAs(c, "bob", orderWrite("MEMORY.md", "x"))
	id, root := userIDOf(c, "alice"), userRootOf(c, "alice")
	require.DirExists(t, root)
	late := c.Submit(&broodv1.SendRequest{Origin: personOnTheWeb("alice"), Text: "late"})
	c.AwaitOpen(1)

	listAsErased(c, id)
	require.NoError(t, askWorkersToErase(c, id))
	assert.NoDirExists(t, root)
	latch.Open()
	c.Wait(late)
	assert.NoDirExists(t, root)
	assert.DirExists(t, userRootOf(c, "bob"))
	assert.ErrorContains(t, askWorkersToErase(c, ".."), "is not the id of a user")
}

func TestAWorkerThatStartsRemovesTheFoldersOfErasuresThatItMissed(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Processes: rig.OneOfEach()})
	tellAs(c, "alice", orderWrite("MEMORY.md", "x"))
	id, root := userIDOf(c, "alice"), userRootOf(c, "alice")
	c.Live(node.Worker)[0].Kill()
	listAsErased(c, id)
	require.DirExists(t, root)

	c.Serve(node.Worker)
	c.Eventually("the folder is gone", func() bool {
		_, err := os.Stat(root)
		return err != nil
	})
}

func TestEachUserHasAnMCPSessionUntilErasedAndProgramsServeOnlyTheOperator(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	var closed atomic.Int32
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return notebook() }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			closed.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	program := `command: "` + self + `", env: {AS_NOTEBOOK: "1"}`
	c := rig.Start(t, rig.Options{Script: callAsTold, Config: `mcp: {servers: {
		web: {url: "` + server.URL + `"}, kept: {` + program + `}, lent: {` + program + `, users: "all"}}}`})

	assert.Contains(t, tell(c, "", "tools"), "kept__")
	assert.NotContains(t, tellAs(c, "alice", "tools"), "kept__")
	assert.Contains(t, tellAs(c, "alice", "kept__env {}"), "not available")
	for _, add := range []string{"web__add-note ", "lent__add-note "} {
		assert.Equal(t, []string{"a", "b", "c", "a,d"}, []string{
			tellAs(c, "alice", add+`{"text":"a"}`), tellAs(c, "bob", add+`{"text":"b"}`),
			tell(c, "", add+`{"text":"c"}`), tellAs(c, "alice", add+`{"text":"d"}`),
		})
	}

	require.NoError(t, askWorkersToErase(c, userIDOf(c, "alice")))
	c.Eventually("her session is closed", func() bool { return closed.Load() == 1 })
	assert.Equal(t, "e", tellAs(c, "alice", `lent__add-note {"text":"e"}`))
	assert.Equal(t, "b,f", tellAs(c, "bob", `lent__add-note {"text":"f"}`))
	assert.NotContains(t, c.Log().String(), "program ended")
}
