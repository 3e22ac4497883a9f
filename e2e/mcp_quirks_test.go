package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

// The test binary is also a server over stdio that misbehaves.
func init() {
	switch os.Getenv("AS_ODD_SERVER") {
	case "dies":
		fmt.Fprintln(os.Stderr, "TICKET_URL is not set, though the key is", os.Getenv("TICKET_API_KEY"))
		syscall.Exit(3)
	case "chatty":
		fmt.Println("ticket server 1.2 is up")
		messages, toStdout := io.Pipe()
		go func() {
			for lines := bufio.NewScanner(messages); lines.Scan(); {
				fmt.Printf("{\"level\":\"info\"}\n\n[1]\nlooking it up...%s\r\n", lines.Bytes())
			}
		}()
		_ = notebook().Run(context.Background(), &mcp.IOTransport{Reader: os.Stdin, Writer: toStdout})
		syscall.Exit(0)
	}
}

func TestAnMCPProgramMayChatterAndSaysWhyItEnded(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	c := rig.Start(t, rig.Options{Script: callAsTold, Config: fmt.Sprintf(`mcp: {servers: {
		chatty: {command: %q, env: {AS_ODD_SERVER: "chatty"}},
		dies: {command: %[1]q, env: {AS_ODD_SERVER: "dies", TICKET_API_KEY: "key-of-the-tickets"}}}}`, self)})
	assert.Equal(t, "a", c.Reply(c.Post(`chatty__add-note {"text":"a"}`)))
	assert.Equal(t, "a,b", c.Reply(c.Post(`chatty__add-note {"text":"b"}`)))
	assert.Contains(t, c.Log().String(),
		`how="exit status 3" wrote="TICKET_URL is not set, though the key is [secret]"`)
}

// serverOf has a tool of each name, which answers with that name and its arguments.
func serverOf(description string, names ...string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	schema := json.RawMessage(`{"type":"object","properties":{"count":{"type":"integer"}}}`)
	for _, name := range names {
		server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: schema},
			func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return textResult(name+" "+string(req.Params.Arguments), nil), nil
			})
	}
	return server
}

func textResult(text string, structured any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, StructuredContent: structured}
}

func handlerOf(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// mcpEntry serves handler, and returns its entry for mcp.servers.
func mcpEntry(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return `{url: "` + server.URL + `"}`
}

func startWithMCP(t *testing.T, handler http.Handler) *rig.Cluster {
	return rig.Start(t, rig.Options{Script: callAsTold, Config: `mcp: {servers: {srv: ` + mcpEntry(t, handler) + `}}`})
}

func TestMCPToolsThatARequestHasNoRoomForStayReachable(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 1500 {
		names = append(names, fmt.Sprintf("t%04d", i))
	}
	c := rig.Start(t, rig.Options{Script: callAsTold, Config: `
		mcp: {servers: {
			big: ` + mcpEntry(t, handlerOf(serverOf("Counts things.", names...))) + `,
			small: ` + mcpEntry(t, handlerOf(serverOf("Says pong.", "ping"))) + `,
			wordy: ` + mcpEntry(t, handlerOf(serverOf(strings.Repeat("Very long. ", 100_000), "essay"))) + `,
			"12306": ` + mcpEntry(t, handlerOf(serverOf("Finds trains.", "trains"))) + `}},
		agents: {entries: {main: {default: true, tools: {deny: ["big__t1499"]}},
			few: {tools: {allow: ["small__*", "12306__*"]}},
			gemini: {model: "mock/gemini-4-neon", tools: {allow: ["small__*", "12306__*"]}}}}`})

	assert.Equal(t, `big__t1498`, strings.Fields(tell(c, "", `mcp_search {"query":"count t1498"}`))[0])
	offered := lastCall(c).Tools
	assert.Len(t, offered, 128)
	assert.Subset(t, offered, []string{"read", "small__ping", "12306__trains", "big__t0000"})
	assert.NotContains(t, offered, "wordy__essay")
	assert.Contains(t, c.Log().String(), "agent=main tools=1502")

	for _, arguments := range []string{`{"count":2}`, `"{\"count\":\"2\"}"`} {
		assert.Equal(t, `t1498 {"count":2}`, tell(c, "", `mcp_call {"name":"big__t1498","arguments":`+arguments+`}`))
	}
	assert.Equal(t, `essay {}`, tell(c, "", `mcp_call {"name":"wordy__essay"}`))
	assert.Equal(t, `ping {"count":3}`, tell(c, "", `small__ping {"count":"3"}`))
	assert.Contains(t, tell(c, "", `mcp_call {"name":"big__t1498","count":2}`), "inside arguments")
	assert.Contains(t, tell(c, "", `mcp_call {"name":"big__t1498","arguments":"[]"}`), "must be a JSON object")
	for _, name := range []string{"big__t1499", "exec"} {
		assert.Contains(t, tell(c, "", `mcp_call {"name":"`+name+`"}`), "not allowed by policy")
	}

	listed := strings.Fields(tell(c, "", `mcp_search {}`))
	assert.Len(t, listed, 1502)
	assert.NotContains(t, listed, "big__t1499")
	assert.Contains(t, tell(c, "", `mcp_search {"query":"counts"}`), "[1491 more. Go on with offset 8.]")
	assert.Contains(t, tell(c, "", `mcp_search {"query":"counts","offset":1498}`),
		"big__t1498\nCounts things.\nParameters: {")

	tell(c, "agent:few:main", "tools")
	assert.ElementsMatch(t, []string{"12306__trains", "small__ping"}, lastCall(c).Tools)
	tell(c, "agent:gemini:main", "tools")
	assert.ElementsMatch(t, []string{"mcp_search", "mcp_call", "small__ping"}, lastCall(c).Tools)
}

func TestMCPNamesThatWouldBecomeOneStayApart(t *testing.T) {
	t.Parallel()
	names := []string{"查询天气", "查询股票", "a.b", "a-b"}
	c := startWithMCP(t, handlerOf(serverOf("A tool.", names...)))
	var reached []string
	for name := range strings.FieldsSeq(strings.Trim(tell(c, "", "tools"), "[]")) {
		assert.Regexp(t, `^srv__[\w-]{1,59}$`, name)
		reached = append(reached, strings.Fields(tell(c, "", name+" {}"))[0])
	}
	assert.ElementsMatch(t, names, reached)
	assert.Equal(t, "a-b {}", tell(c, "", "srv__a-b {}"))
	assert.Contains(t, string(lastCall(c).Body), "查询天气, of the server srv. A tool.")
}

func TestAStructuredMCPResultIsShownOnce(t *testing.T) {
	t.Parallel()
	rows := json.RawMessage(`{"rows":["<ROW-7>"]}`)
	cases := []struct {
		result *mcp.CallToolResult
		want   string
	}{
		{textResult("Found 1 row.", rows), "Found 1 row.\n" + string(rows)},
		{textResult(`{ "rows": [ "<ROW-7>" ] }`, rows), `{ "rows": [ "<ROW-7>" ] }`},
		{textResult("pong", json.RawMessage(`{"result":"pong"}`)), "pong"},
		{&mcp.CallToolResult{StructuredContent: rows}, string(rows)},
		{&mcp.CallToolResult{IsError: true}, "Error: the tool failed, and did not say why"},
	}
	server := serverOf("")
	for i, tc := range cases {
		server.AddTool(&mcp.Tool{Name: fmt.Sprint("t", i), InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return tc.result, nil })
	}
	c := startWithMCP(t, handlerOf(server))
	for i, tc := range cases {
		assert.Equal(t, tc.want, tell(c, "", fmt.Sprintf("srv__t%d {}", i)))
	}
}

func TestOnlyAnMCPCallThatWasTurnedAwayIsSentAgain(t *testing.T) {
	t.Parallel()
	type refusal struct {
		status int
		body   string
		times  int32
	}
	var refuse atomic.Pointer[refusal]
	var calls atomic.Int32
	var sessions [2]atomic.Value // of the first call and the second
	working := handlerOf(serverOf("", "ping"))
	c := startWithMCP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("tools/call")) {
			n := calls.Add(1)
			sessions[(n-1)%2].Store(r.Header.Get("Mcp-Session-Id"))
			if now := refuse.Load(); n <= now.times {
				http.Error(w, now.body, now.status)
				return
			}
		}
		working.ServeHTTP(w, r)
	}))
	const asJSON = `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID"}}`
	for _, tc := range []struct {
		refusal
		want  string
		calls int32
	}{
		{refusal{404, "", 1}, "ping {}", 2},
		{refusal{404, asJSON, 1}, "ping {}", 2},
		{refusal{400, asJSON, 1}, "ping {}", 2},
		{refusal{404, "", 9}, "Error: ", 2},
		{refusal{400, "no", 1}, "Error: ", 1},
		{refusal{500, "the session broke", 1}, "may have taken effect", 1},
		{refusal{}, "ping {}", 1},
	} {
		calls.Store(0)
		refuse.Store(&tc.refusal)
		assert.Contains(t, tell(c, "", "srv__ping {}"), tc.want, tc)
		assert.Equal(t, tc.calls, calls.Load(), tc)
		if tc.calls == 2 {
			assert.NotEqual(t, sessions[0].Load(), sessions[1].Load(), "the second is in a new session")
		}
	}
}
