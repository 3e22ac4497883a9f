package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
)

const inPostgres = `workspaces: {store: "postgres"},`

// startOnPrivateDisks starts a cluster of processes whose workers have no disk in common.
func startOnPrivateDisks(t *testing.T, workers int, o rig.Options) caller {
	o.Idle = true
	c := startRelay(t, o)
	for _, service := range []node.Service{node.Router, node.Scheduler, node.Announcer} {
		c.Serve(service)
	}
	for range workers {
		c.ServeOnPrivateDisk()
	}
	c.AwaitWorkers(workers)
	return c
}

// moveToNewDisk ends the only worker with a signal, and starts another.
func moveToNewDisk(c *rig.Cluster, signal syscall.Signal) {
	old := c.Live(node.Worker)[0]
	old.Signal(signal)
	<-old.Done
	c.ServeOnPrivateDisk()
}

// onDiskOf returns the path by which the test reaches a file of the agent main in a worker's cache.
func onDiskOf(c *rig.Cluster, worker *rig.Process, name string) string {
	return fmt.Sprintf("/proc/%d/root%s/data/cache/1/workspaces/main/%s", worker.Cmd.Process.Pid, c.Dir, name)
}

func awaitFile(c *rig.Cluster, path string) {
	c.Eventually(path+" exists", func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

func TestTheNextWorkerSeesWhatTheTranscriptSays(t *testing.T) {
	t.Parallel()
	files := map[string]string{"workspace/old": "imported"}
	c := startOnPrivateDisks(t, 1, rig.Options{Config: inPostgres, Files: files})
	c.write("dir/written", "by a tool")
	c.sh(`echo 'echo ran' > tool && chmod +x tool && ln -s dir/written link && mkdir -p node_modules/x && rm old`)
	cutOff := c.beginSh(`echo changed > dir/written; echo half > half; sleep 100`)
	awaitFile(c.Cluster, onDiskOf(c.Cluster, c.Live(node.Worker)[0], "half"))
	moveToNewDisk(c.Cluster, syscall.SIGKILL)

	assert.Contains(t, c.result(cutOff), "interrupted")
	seen := c.sh(`ls; ./tool; cat link`)
	assert.Contains(t, seen, "dir\nlink\ntool\nran\nby a tool")
	assert.Contains(t, seen, "without what can be rebuilt: node_modules")
	assert.Equal(t, "imported", c.onDisk("workspace/old"), "what ships is only read")
	assert.NoDirExists(t, c.path("data/cache/1/workspaces"))
}

func TestADiskThatIsWipedUnderACommandLosesNothingCommitted(t *testing.T) {
	t.Parallel()
	c := startOnPrivateDisks(t, 1, rig.Options{Config: inPostgres})
	worker := c.Live(node.Worker)[0]
	c.write("kept", "text")
	run := c.beginSh(`touch begun; while test -e kept; do sleep 0.02; done`)
	awaitFile(c.Cluster, onDiskOf(c.Cluster, worker, "begun"))
	c.WipeDisk(worker)

	assert.Contains(t, c.result(run), "interrupted")
	assert.Equal(t, "kept", strings.TrimSpace(c.sh("ls")))
}

func TestRunsThatShareAFolderShareAMachine(t *testing.T) {
	t.Parallel()
	c := startOnPrivateDisks(t, 3, rig.Options{Config: inPostgres + `agents: {defaults: {maxConcurrent: 8}}`})
	var runs []*broodv1.Run
	for i := range 6 { // none ends before it has seen what all the others made, which none has committed
		const line = `mkdir -p met; touch met/%d; until test $(ls met | wc -l) = 6; do sleep 0.05; done; echo all`
		runs = append(runs, c.as("", fmt.Sprint("s", i)).beginSh(fmt.Sprintf(line, i)))
	}
	for _, run := range runs {
		assert.Equal(t, "all", strings.TrimSpace(c.result(run)))
	}
	assert.Len(t, holderOf(c.Cluster, rig.Token).paths("met"), 6)
}

func TestPromptsAreReadFromTheStore(t *testing.T) {
	t.Parallel()
	files := maps.Clone(operatorsFiles)
	files["workspace/.agents/skills/sort/SKILL.md"] = "---\nname: sort\ndescription: Sorts\n---\nSORTING"
	c := startOnPrivateDisks(t, 1, rig.Options{Config: inPostgres, Script: obey, Files: files}).Cluster
	tellAs(c, "alice", orderWrite("MEMORY.md", "The salary is OF-ALICE"))
	tellAs(c, "alice", "hello")
	before := lastCall(c).System
	for _, text := range []string{"THE-RULES", "OF-ALICE", "Tidies", "Sorts"} {
		assert.Contains(t, before, text)
	}
	assert.NotContains(t, before, "SECRET")
	assert.NotContains(t, before, "/cache/")

	moveToNewDisk(c, syscall.SIGTERM)
	tellAs(c, "alice", "hello")
	assert.Equal(t, before, lastCall(c).System, "the provider's cache outlives a move")
	assert.Contains(t, tellAs(c, "alice", order("memory_search", "query", "salary")), "OF-ALICE")
	assert.Contains(t, tellAs(c, "alice", orderCommand("cat shared/prices.txt")), "THE-PRICES")
	for _, skill := range strings.Split(before, "<location>")[1:] {
		location, _, _ := strings.Cut(skill, "<")
		assert.Contains(t, tellAs(c, "alice", order("read", "path", location)), "description:")
	}
	snooped := tellAs(c, "bob", orderCommand("grep -rs -e SECRET -e OF-ALICE "+c.Dir))
	assert.NotRegexp(t, "SECRET-|is OF-ALICE", snooped)

	c.Write("workspace/AGENTS.md", "NEW-RULES")
	c.Eventually("the operator's edit is in the prompt", func() bool {
		tellAs(c, "alice", "hello")
		return strings.Contains(lastCall(c).System, "NEW-RULES")
	})
}

func TestTheHeartbeatNeedsNoDisk(t *testing.T) {
	t.Parallel()
	c := startOnPrivateDisks(t, 1, rig.Options{Config: inPostgres, Script: obeyChecklist})
	c.Serve(node.Heartbeat)
	holderOf(c.Cluster, rig.Token).putFile("HEARTBEAT.md", "say the disk is full")
	assert.Contains(t, prints(c.Cluster, "heartbeat", "run"), "the disk is full")
	assert.NoDirExists(t, c.path("workspace"))
}

func TestACommandThatPassesAUsersLimitIsUndone(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: inPostgres + `limits: {user: {filesMiB: 1}}`, Script: obey})
	tellAs(c, "alice", orderWrite("small", "text"))
	answer := tellAs(c, "alice", orderCommand("rm small; for i in 1 2 3; do head -c 500000 /dev/zero > $i; done"))
	assert.Contains(t, answer, "limits.user.filesMiB")
	assert.Equal(t, "small", tellAs(c, "alice", order("read", "path", ".")))
}

func TestErasingAUserEmptiesTheStoreAndTheCaches(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: inPostgres, Script: obey})
	tellAs(c, "alice", orderWrite("notes", "of alice"))
	tellAs(c, "bob", orderWrite("notes", "of bob"))
	cached := c.Dir + "/data/cache/1/users/" + userIDOf(c, "alice")
	require.DirExists(t, cached)

	status, answer := c.HTTP(http.MethodDelete, "/v1/users/web:alice", "")
	require.Equal(t, http.StatusOK, status, answer)
	assert.NoDirExists(t, cached)
	assert.Equal(t, 0, countRows(c, "blocks WHERE data = 'of alice'"))
	assert.Equal(t, "of bob", tellAs(c, "bob", order("read", "path", "notes")))
}
