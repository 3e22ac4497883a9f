package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func (c openAIClient) sessionOf(response openAIObject) string {
	return c.Wait(&broodv1.Run{Id: response.RunID}).GetSessionKey()
}

func (c openAIClient) lastPrompt() string { return latestCall(c.Cluster).Text() }

func TestAResponseGoesOnFromAnEarlierOneOrBranchesOffIt(t *testing.T) {
	t.Parallel()
	c := openAIOf(rig.Start(t, rig.Options{}))
	const after = `"previous_response_id": %q, "input": %q`
	first := c.respond(`"input": "one"`)
	second := c.respond(after, first.ID, "two")
	assert.Equal(t, "one\nhello\ntwo", c.lastPrompt())
	assert.Equal(t, c.sessionOf(first), c.sessionOf(second))

	branch := c.respond(after, first.ID, "other")
	assert.Equal(t, "one\nhello\nother", c.lastPrompt())
	instructed := c.respond(`"instructions": "be brief", `+after, branch.ID, "more")
	assert.Regexp(t, "be brief\n\none\nhello\nother\nhello\nmore$", c.lastPrompt())
	c.respond(after, instructed.ID, "last")
	assert.NotContains(t, c.lastPrompt(), "be brief", "instructions are not carried over")

	byReference := fmt.Sprintf(`"input": [%s, {"type": "item_reference", "id": %q}, %s]`,
		userSays("a"), second.Output[0].ID, userSays("b"))
	referring := c.respond("%s", byReference)
	assert.Equal(t, "a\nhello\nb", c.lastPrompt())
	inputs := "/v1/responses/" + referring.ID + "/input_items?limit=2"
	page := c.must("GET", inputs, "")
	assert.Equal(t, []string{"b", "hello"}, itemTexts(page.Data))
	assert.True(t, page.HasMore)
	assert.Equal(t, []string{"a"}, itemTexts(c.must("GET", inputs+"&after="+page.LastID, "").Data))

	c.refuses(404, "no item", "POST", "/v1/responses", `{"user": "bob", `+byReference+`}`)
	c.refuses(404, "no previous", "POST", "/v1/responses", fmt.Sprintf(`{"user": "bob", `+after+`}`, second.ID, "x"))
	c.refuses(404, "no response", "GET", "/v1/responses/"+second.ID+"?user=bob", "")
	c.must("DELETE", "/v1/responses/"+second.ID, "")
	c.refuses(404, "no response", "GET", "/v1/responses/"+second.ID, "")
	c.refuses(404, "no previous", "POST", "/v1/responses", fmt.Sprintf(`{`+after+`}`, second.ID, "x"))
}

func TestAConversationGathersItsResponses(t *testing.T) {
	t.Parallel()
	c := openAIOf(rig.Start(t, rig.Options{}))
	id := c.must("POST", "/v1/conversations", `{"items": [`+userSays("zero")+`]}`).ID
	items := "/v1/conversations/" + id + "/items"
	const say = `"user": "ann", "conversation": %q, "input": %q`
	first := c.respond(say, id, "one")
	second := c.respond(`"background": true, `+say, id, "two")
	assert.Equal(t, c.sessionOf(first), c.sessionOf(second))
	assert.Equal(t, "zero\n\none\nhello\ntwo", c.lastPrompt())

	page := c.must("GET", items+"?order=asc&limit=3", "")
	assert.Equal(t, []string{"zero", "one", "hello"}, itemTexts(page.Data))
	rest := c.must("GET", items+"?order=asc&after="+page.LastID, "")
	assert.Equal(t, []string{"two", "hello"}, itemTexts(rest.Data), "though nobody has fetched that response")
	assert.Equal(t, []bool{true, false}, []bool{page.HasMore, rest.HasMore})

	c.must("DELETE", items+"/"+page.Data[1].ID, "")
	c.must("POST", items, `{"items": [`+userSays("aside")+`]}`)
	c.respond(say, id, "three")
	assert.Equal(t, "zero\nhello\ntwo\nhello\naside\n\nthree", c.lastPrompt())
	c.refuses(404, "no conversation", "POST", "/v1/responses", `{"user": "bob", "conversation": "`+id+`"}`)
}

func TestUploadsReachTheirUsersRunsAndGoWithThem(t *testing.T) {
	t.Parallel()
	c := openAIOf(rig.Start(t, rig.Options{Config: `limits: {user: {storedMiB: 1}}`}))
	const secret = "her-secret"
	hers := c.upload("?user=ann", "notes.txt", secret)
	image := c.upload("", "dot.gif", "GIF89a")
	thread := c.must("POST", "/v1/conversations", `{"metadata": {"k": "`+secret+`"}}`)
	content := fmt.Sprintf(`[{"role": "user", "content": [{"type": "input_file", "file_id": %q},
		{"type": "input_file", "filename": "b.txt", "file_data": "data:text/plain;base64,aW5saW5l"},
		{"type": "input_image", "file_id": %q}, {"type": "input_text", "text": %q}]}]`, hers.ID, image.ID, secret)
	c.respond(`"user": "ann", "conversation": %q, "input": %s`, thread.ID, content)
	assert.Contains(t, c.lastPrompt(), `"inbox/notes.txt", 10 bytes`)
	assert.Equal(t, 1, latestCall(c.Cluster).Messages[0].Images, "a file of no user's is for all")
	_, inline := c.call("GET", "/v1/agents/main/files/inbox/b.txt?user=ann", "")
	assert.Equal(t, "inline", inline)
	c.refuses(404, "no file", "POST", "/v1/responses", `{"user": "bob", "input": `+content+`}`)
	assert.Len(t, c.must("GET", "/v1/files?user=ann", "").Data, 1)

	body, contentType := uploadForm("large", strings.Repeat("x", 1<<20))
	status, answer := c.call("POST", "/v1/files?user=ann", body, "Content-Type", contentType)
	assert.Equal(t, 413, status)
	assert.Contains(t, answer, "limits.user.storedMiB")

	require.True(t, holdsText(everythingKept(c.Cluster), secret))
	c.must("DELETE", "/v1/users/ann", "")
	assert.False(t, holdsText(everythingKept(c.Cluster), secret))
	assert.Equal(t, image.ID, c.must("GET", "/v1/files", "").LastID)
}

func TestResponsesConversationsAndUploadsGoWithRetention(t *testing.T) {
	t.Parallel()
	c := openAIOf(rig.Start(t, rig.Options{}))
	makeOneOfEach := func() openAIObject {
		c.upload("", "a.txt", "text")
		return c.respond(`"input": "hi", "conversation": %q`, c.must("POST", "/v1/conversations", "").ID)
	}
	old := makeOneOfEach()
	// A run's id tells its age too.
	runSQL(c.Cluster, `UPDATE runs SET id = overlay(id::text PLACING '0000' FROM 1)::uuid, ended_at = 'epoch';
		UPDATE responses SET run_id = (SELECT id FROM runs), created_at = 'epoch';
		UPDATE conversations SET updated_at = 'epoch';
		UPDATE uploads SET created_at = 'epoch'`)
	recent := makeOneOfEach()
	c.Configure("retention: {days: 30}")
	c.Restart()
	require.NoError(t, c.Log().Await(c.Ctx, "removed trees past their retention"))
	c.AwaitWorkers(1)

	c.refuses(404, "no response", "GET", "/v1/responses/"+old.ID, "")
	assert.Equal(t, recent, c.must("GET", "/v1/responses/"+recent.ID, ""))
	for table, rows := range map[string]int{"responses": 1, "conversations": 1, "conversation_items": 2, "uploads": 1} {
		assert.Equal(t, rows, countRows(c.Cluster, table), table)
	}
}
