package mcp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func namesOf(server string, remotes ...string) map[string]string {
	var tools []Tool
	for _, remote := range remotes {
		tools = append(tools, Tool{Name: toolName(server, remote), Server: server, remote: remote})
	}
	names := map[string]string{}
	for _, tool := range withDistinctNames(tools) {
		names[tool.remote] = tool.Name
	}
	return names
}

func TestNamesFitProvidersAndStayApartInAnyOrder(t *testing.T) {
	long := strings.Repeat("x", 80)
	remotes := []string{"a.b", "a-b", "天气", "火车", long + "1", long + "2"}
	names := namesOf("s", remotes...)
	assert.Equal(t, "s__a-b", names["a-b"])
	assert.Len(t, slices.Compact(slices.Sorted(maps.Values(names))), len(remotes))
	for _, name := range names {
		assert.Regexp(t, `^[\w-]{1,64}$`, name)
	}
	slices.Reverse(remotes)
	assert.Equal(t, names, namesOf("s", remotes...))
}

func TestMessagesAreToldFromAProgramsOtherOutput(t *testing.T) {
	const message = `{"jsonrpc":"2.0","id":1}`
	var messages, stray strings.Builder
	output := "Starting...\n" + `{"level":"info"}` + "\nready> " + message + "\r\n[" + message + "]\n"
	require.NoError(t, sortLines(strings.NewReader(output), &messages, &stray))
	assert.Equal(t, message+"\n["+message+"]\n", messages.String())
	assert.Equal(t, "Starting...\n"+`{"level":"info"}`+"\n", stray.String())
}

func TestStructuredContentIsShownUnlessTheTextRepeatsIt(t *testing.T) {
	for text, want := range map[string]string{
		`{"result": 3}`: `{"result": 3}`,
		`3`:             `3`,
		`Done.`:         "Done.\n" + `{"result":3}`,
	} {
		result := &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
		require.NoError(t, json.Unmarshal([]byte(`{"result":3}`), &result.StructuredContent))
		assert.Equal(t, want, resultText(result, nil))
	}
}
