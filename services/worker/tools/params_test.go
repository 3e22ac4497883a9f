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
		tool          policy.Tool
		written, want string
	}{
		{policy.Read, `{"File_Path":"a","limit":"5","offset":"","pages":[],"deep":{"x":0}}`, `{"limit":5,"path":"a"}`},
		{policy.Write, `{"path":"a","file_path":"a","content":"","append":false}`, `{"content":"","path":"a"}`},
		{policy.Edit, `{"newText":"","new_string":"y","old_string":"x"}`, `{"newText":"y","oldText":"x"}`},
		{policy.Edit, `{"edits":{"old_string":"x","newText":""}}`, `{"edits":[{"newText":"","oldText":"x"}]}`},
		{policy.Exec, `{"cmd":"ls","env":{"A":1,"B":""},"pty":false}`, `{"command":"ls","env":{"A":"1","B":""}}`},
		{policy.SessionsSend, `{"timeoutSeconds":0,"run_id":12345678}`, `{"sessionKey":"12345678","timeoutSeconds":0}`},
		{policy.Cron, `{"job":{"name":""},"patch":"{\"enabled\":\"false\"}"}`, `{"job":{"enabled":false}}`},
	} {
		got, err := builtins[test.tool].params.normalise(test.written, 0)
		assert.NoError(t, err, test.written)
		assert.Equal(t, test.want, got)
	}
}

func TestAnArgumentThatWouldBeDroppedIsRefused(t *testing.T) {
	for _, test := range []struct {
		tool          policy.Tool
		written, want string
	}{
		{policy.Read, `{"path":"a","file_path":"b"}`, "path is given twice"},
		{
			policy.Read, `{"end_line":9}`,
			"end_line is not supported, so nothing was done. The arguments here are: path, offset,",
		},
		{policy.Read, `{"limit":"all"}`, "limit must be a JSON integer"},
		{policy.Write, `{"overwrite":false}`, "overwrite is not supported"},
		{policy.Edit, `{"edits":[{"oldText":"x","replace_all":true}]}`, "edits[0].replace_all is not supported"},
		{policy.Edit, `{"edits":["x"]}`, "edits[0] must be a JSON object"},
		{policy.Exec, `{"host":"sandbox"}`, "host is not supported"},
		{policy.WebFetch, `{"method":"POST"}`, "method is not supported"},
		{policy.Message, `{"dryRun":true}`, "dryRun is not supported"},
		{policy.SessionsSpawn, `{"expectsCompletionMessage":false}`, "expectsCompletionMessage is not supported"},
		{policy.SessionsSpawn, `{"budget":{"maxUsd":1}}`, "budget.maxUsd is not supported"},
		{policy.Cron, `{"job":{"schedule":{"in":"20m"}}}`, "job.schedule.in is not supported"},
	} {
		_, err := builtins[test.tool].params.normalise(test.written, 0)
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
