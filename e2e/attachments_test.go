package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

var attachedPath = regexp.MustCompile(`(?m)^(".*"), \d+ bytes`)

// readAttachments is a model that reads each file that it is told of, and replies with their content.
func readAttachments(call *scripted.Call) scripted.Response {
	var reads []scripted.ToolCall
	for _, match := range attachedPath.FindAllStringSubmatch(call.Last(), -1) {
		reads = append(reads, scripted.Tool("read", `{"path":`+match[1]+`}`))
	}
	if len(reads) > 0 {
		return scripted.Use(reads...)
	}
	return scripted.Say(strings.Join(lastResults(call), "|"))
}

// lastResults returns those that answer the model's last reply.
func lastResults(call *scripted.Call) []string {
	var results []string
	for _, m := range call.Messages {
		switch m.Role {
		case scripted.RoleAssistant:
			results = nil
		case scripted.RoleTool:
			results = append(results, m.Text)
		}
	}
	return results
}

func attached(namesAndData ...string) []*broodv1.Attachment {
	var attachments []*broodv1.Attachment
	for pair := range slices.Chunk(namesAndData, 2) {
		attachments = append(attachments, &broodv1.Attachment{Name: pair[0], Data: []byte(pair[1])})
	}
	return attachments
}

func TestAttachmentsReachTheModel(t *testing.T) {
	config := `agents: {list: [{id: "main"}, {id: "boxed", sandbox: {mode: "all", workspaceAccess: "none"}}]},`
	onEachStore(t, rig.Options{Config: config, Script: readAttachments}, func(t *testing.T, c caller) {
		admin := holderOf(c.Cluster, rig.Token)
		files := attached("a.txt", "one", "a.txt", "two", `"$x" 报告.md`, "three", "config", "four")
		assert.Equal(t, "one|two|three|four", c.Reply(c.Submit(&broodv1.SendRequest{User: "ann", Attachments: files})))
		want := []string{`inbox/"$x" 报告.md`, "inbox/a-3fc4ccfe.txt", "inbox/a.txt", "inbox/config-04efaf08"}
		assert.Equal(t, want, admin.paths("inbox?user=ann"))
		admin.answersFile(http.StatusNotFound, http.MethodGet, "inbox", "")

		boxed := &broodv1.SendRequest{AgentId: "boxed", Text: "Read", Attachments: attached("b", "boxed")}
		assert.Equal(t, "boxed", c.Reply(c.Submit(boxed)))

		_, answer := c.HTTP(http.MethodPost, "/v1/runs",
			`{"task": "Read", "wait": true, "attachments": [{"name": "c", "data": "c3Bhd25lZA=="}]}`)
		assert.Regexp(t, `"reply":\s*"spawned"`, answer)

		for _, place := range []*broodv1.SpawnRequest{{Cwd: "deep/down"}, {Workspace: "copy"}} {
			place.Task = "Read"
			place.Attachments = attached("placed", place.GetCwd()+place.GetWorkspace())
			spawned, err := c.Spawn(c.Ctx, place)
			require.NoError(t, err)
			assert.Equal(t, place.GetCwd()+place.GetWorkspace(), c.Reply(spawned.GetRun()))
		}

		c.Write("local/d,e.txt", "from the CLI")
		assert.Equal(t, "from the CLI\n", prints(c.Cluster, "send", "--attach", c.path("local/d,e.txt"), "Read"))
		assert.Equal(t, "from the CLI", admin.getFile("inbox/d,e.txt"))
	})
}

func TestAttachmentsOfOneNameThatArriveTogetherAreAllKept(t *testing.T) {
	onEachStore(t, rig.Options{Script: readAttachments}, func(t *testing.T, c caller) {
		var senders sync.WaitGroup
		for i := range 12 {
			senders.Go(func() {
				own := fmt.Sprint("s", i)
				request := &broodv1.SendRequest{SessionKey: own, Wait: true, Attachments: attached("a", own)}
				sent, err := c.Send(c.Ctx, request)
				assert.NoError(t, err)
				assert.Equal(t, own, sent.GetRun().GetReply())
			})
		}
		senders.Wait()
		assert.Len(t, holderOf(c.Cluster, rig.Token).paths("inbox"), 12)
	})
}

func TestARepeatedMessageStoresNoAttachmentAgain(t *testing.T) {
	onEachStore(t, rig.Options{Script: readAttachments}, func(t *testing.T, c caller) {
		admin := holderOf(c.Cluster, rig.Token)
		request := &broodv1.SendRequest{IdempotencyKey: "k", Attachments: attached("a", "one")}
		first := c.Wait(c.Submit(request))
		admin.putFile("inbox/a", "changed since")
		assert.Equal(t, first.GetId(), c.Submit(request).GetId())

		request.Attachments = attached("b", "other")
		_, err := c.Send(c.Ctx, request)
		require.Error(t, err)
		assert.Equal(t, []string{"inbox/a"}, admin.paths("inbox"))
		assert.Equal(t, "changed since", admin.getFile("inbox/a"))
	})
}

func TestBadAttachmentsAreRefusedBeforeAnyIsStored(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{})
	refuses := func(want string, files []*broodv1.Attachment) {
		_, err := c.Send(c.Ctx, &broodv1.SendRequest{Text: "hi", Attachments: append(attached("ok", "x"), files...)})
		assert.ErrorContains(t, err, want)
	}
	for _, name := range []string{"", "..", "../AGENTS.md", "a/b", `a\b`, "a\nb", strings.Repeat("n", 241)} {
		refuses("attachments[1].name", attached(name, "x"))
	}
	refuses("5 MiB in all", attached("big", strings.Repeat("x", 5<<20)))
	refuses("50 attachments", slices.Repeat(attached("a", "x"), 50))
	assert.NoDirExists(t, c.path("workspace/inbox"))
}
