package tools

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/policy"
)

func TestArgumentsGetTheirOwnNamesAndTypes(t *testing.T) {
	for _, test := range []struct {
		tool          *Tool
		written, want string
	}{
		{readTool, `{"File_Path":"a","limit":"5","offset":"","pages":[],"deep":{"x":0}}`, `{"limit":5,"path":"a"}`},
		{writeTool, `{"path":"a","file_path":"a","content":"","append":false}`, `{"content":"","path":"a"}`},
		{editTool, `{"newText":"","new_string":"y","old_string":"x"}`, `{"newText":"y","oldText":"x"}`},
		{editTool, `{"edits":{"old_string":"x","newText":""}}`, `{"edits":[{"newText":"","oldText":"x"}]}`},
		{execTool, `{"cmd":"ls","env":{"A":1,"B":""},"pty":false}`, `{"command":"ls","env":{"A":"1","B":""}}`},
		{sessionsSend, `{"timeoutSeconds":0,"run_id":12345678}`, `{"sessionKey":"12345678","timeoutSeconds":0}`},
		{cronTool, `{"job":{"name":""},"patch":"{\"enabled\":\"false\"}"}`, `{"job":{"enabled":false}}`},
	} {
		got, err := test.tool.params.normalise(test.written, 0)
		assert.NoError(t, err, test.written)
		assert.Equal(t, test.want, got)
	}
}

func TestAnArgumentThatWouldBeDroppedIsRefused(t *testing.T) {
	for _, test := range []struct {
		tool          *Tool
		written, want string
	}{
		{readTool, `{"path":"a","file_path":"b"}`, "path is given twice"},
		{
			readTool, `{"end_line":9}`,
			"end_line is not supported, so nothing was done. The arguments here are: path, offset,",
		},
		{readTool, `{"limit":"all"}`, "limit must be a JSON integer"},
		{writeTool, `{"overwrite":false}`, "overwrite is not supported"},
		{editTool, `{"edits":[{"oldText":"x","replace_all":true}]}`, "edits[0].replace_all is not supported"},
		{editTool, `{"edits":["x"]}`, "edits[0] must be a JSON object"},
		{execTool, `{"host":"sandbox"}`, "host is not supported"},
		{webFetch, `{"method":"POST"}`, "method is not supported"},
		{messageTool, `{"dryRun":true}`, "dryRun is not supported"},
		{sessionsSpawn, `{"expectsCompletionMessage":false}`, "expectsCompletionMessage is not supported"},
		{sessionsSpawn, `{"budget":{"maxUsd":1}}`, "budget.maxUsd is not supported"},
		{cronTool, `{"job":{"schedule":{"in":"20m"}}}`, "job.schedule.in is not supported"},
	} {
		_, err := test.tool.params.normalise(test.written, 0)
		assert.ErrorContains(t, err, test.want)
	}
}

func TestEveryToolIsDeclaredToThePolicy(t *testing.T) {
	assert.Equal(t, policy.Builtin(), slices.Sorted(maps.Keys(builtins)))
}

func TestEveryRequiredParamIsAlwaysOffered(t *testing.T) {
	box := NewBox(Host{})
	defer box.Close()
	for _, tool := range box.builtinWith(0) {
		assert.Contains(t, tool.Schema, `"properties":{`, "some providers demand it of %s", tool.Name)
		for _, p := range tool.params {
			assert.True(t, !p.required || p.offered(0), "%s of %s", p.name, tool.Name)
		}
	}
}
