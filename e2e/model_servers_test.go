//go:build external

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

// The servers here are real. Their model is external/model-servers/write_model.py, whose weights are a
// script: a message that ends in SPAWN, READ or THINK makes it do that, and anything else gets realHello.
const realHello = "Hello from a real server."

var installModelServers = sync.OnceValues(func() ([]byte, error) {
	install := exec.Command("external/model-servers/install")
	install.Stderr = os.Stderr
	return install.Output()
})

// modelServerFile returns the path of a file that the install script has made.
func modelServerFile(t *testing.T, name string) string {
	folder, err := installModelServers()
	require.NoError(t, err)
	return filepath.Join(strings.TrimSpace(string(folder)), name)
}

// startLlamaServer has a window of 8,192 tokens, and a template in which roles must alternate.
func startLlamaServer(t *testing.T) (url string) {
	address := rig.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	startServer(t, "http://"+address+"/health", nil, modelServerFile(t, "llama/bin/llama-server"),
		"--model", modelServerFile(t, "tiny.gguf"), "--chat-template-file", modelServerFile(t, "strict.jinja"),
		"--host", host, "--port", port, "--ctx-size", "8192", "--threads", "1", "--parallel", "1",
		"--offline", "--no-webui", "--no-warmup")
	return "http://" + address
}

// startOllama has the model tiny, and the model small, which takes no tools and has a window of 4,096 tokens.
func startOllama(t *testing.T) (url string) {
	address := rig.FreeAddress(t)
	program := modelServerFile(t, "ollama/bin/ollama")
	env := []string{"HOME=" + t.TempDir(), "OLLAMA_HOST=" + address, "OLLAMA_NO_CLOUD=1"}
	startServer(t, "http://"+address, env, program, "serve")

	small := filepath.Join(t.TempDir(), "Modelfile")
	const noTools = "FROM tiny\nPARAMETER num_ctx 4096\nTEMPLATE {{ .System }}{{ .Prompt }}\n"
	require.NoError(t, os.WriteFile(small, []byte(noTools), 0o644))
	for _, model := range [][2]string{{"tiny", modelServerFile(t, "Modelfile")}, {"small", small}} {
		create := exec.CommandContext(t.Context(), program, "create", model[0], "--file", model[1])
		create.Env = env
		output, err := create.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return "http://" + address
}

// startOnRealServer starts a cluster whose model is at a real server. Its workspace holds big.txt, of 12,000 tokens.
func startOnRealServer(t *testing.T, api config.API, url, model, more string) *rig.Cluster {
	const line = "The quick brown fox jumps over the lazy dog, again and again and again and again.\n"
	return rig.Start(t, rig.Options{
		Config: fmt.Sprintf(`models: {providers: {real: {api: %q, baseUrl: %q}}},
			agents: {defaults: {model: "real/%s"}}, %s`, api, url, model, more),
		Files: map[string]string{"workspace/big.txt": strings.Repeat(line, 700)},
	})
}

// sendTo sends a message to a session, and returns the run once it has ended.
func sendTo(c *rig.Cluster, session, text string) *broodv1.Run {
	return c.Submit(&broodv1.SendRequest{Text: text, SessionKey: session, Wait: true})
}

func checkRealServer(t *testing.T, api config.API, url string) {
	c := startOnRealServer(t, api, url, "tiny", "")
	root := sendTo(c, "tree", "SPAWN")
	assert.Equal(t, realHello, c.Reply(root))
	tree := c.Tree(root)
	require.Len(t, tree, 2)
	assert.Equal(t, realHello, c.Reply(tree[1]))
	assert.Positive(t, root.GetUsage().GetOutputTokens())
	assert.Equal(t, "Thought done.", c.Reply(sendTo(c, "tree", "THINK")), "the session goes on, with no tags")
	assert.Equal(t, realHello, c.Reply(sendTo(c, "read", "READ")), "the result is larger than llama-server's window")
}

func TestTreeOnARealLlamaServer(t *testing.T) {
	t.Parallel()
	url := startLlamaServer(t)
	for _, api := range []config.API{config.OpenAICompletions, config.OpenAIResponses, config.AnthropicMessages} {
		t.Run(string(api), func(t *testing.T) { checkRealServer(t, api, url+"/v1") })
	}
	t.Run("odd schemas", func(t *testing.T) {
		c := startOnRealServer(t, config.OpenAICompletions, url+"/v1", "tiny", oddSchemasConfig(t))
		assert.Equal(t, realHello, c.Reply(c.Post("hello")))
	})
}

func TestTreeOnARealOllama(t *testing.T) {
	t.Parallel()
	url := startOllama(t)
	t.Run("tiny", func(t *testing.T) {
		checkRealServer(t, config.Ollama, url)
		assert.Equal(t, 32_768, loadedWindow(t, url, "tiny"))
	})
	t.Run("odd schemas", func(t *testing.T) {
		c := startOnRealServer(t, config.Ollama, url, "tiny", oddSchemasConfig(t))
		assert.Equal(t, realHello, c.Reply(c.Post("hello")))
	})
	t.Run("small, with no tools", func(t *testing.T) {
		c := startOnRealServer(t, config.Ollama, url, "small", "")
		assert.Equal(t, realHello, c.Reply(c.Post("hello")))
		assert.Equal(t, 4096, loadedWindow(t, url, "small"))

		// Ollama's own way is to drop the start of this and answer.
		tooLong := sendTo(c, "long", strings.Repeat("a b c ", 3000))
		assert.Equal(t, broodv1.EndReason_END_REASON_CONTEXT, tooLong.GetEndReason(), tooLong.GetError())
	})
}

// loadedWindow is the window with which Ollama holds a model in memory, or 0.
func loadedWindow(t *testing.T, url, model string) int {
	resp, err := http.Get(url + "/api/ps")
	require.NoError(t, err)
	defer resp.Body.Close()
	var loaded struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	require.NoError(t, json.NewDecoder(resp.Body).Decode(&loaded))
	for _, each := range loaded.Models {
		if each.Name == model+":latest" {
			return each.Window
		}
	}
	return 0
}

// All other tests trust the scripted server to speak as the providers do.
func TestOfficialClientsUnderstandTheScriptedServer(t *testing.T) {
	t.Parallel()
	model := scripted.New(func(call *scripted.Call) scripted.Response {
		if call.Replies() == 0 {
			read := scripted.Tool("read", `{"path": "a b"}`)
			return scripted.Response{Thinking: "let me see", Text: "on it", Calls: []scripted.ToolCall{read}}
		}
		return scripted.Response{Text: "it is " + call.Last(), Usage: scripted.Usage{Input: 9, Output: 7}}
	})
	server := httptest.NewServer(model)
	defer server.Close()
	out, _ := exits(t, 0, exec.CommandContext(t.Context(), "node", "external/model_clients.js", server.URL))
	const read = `[{"path": "a b"}, "it is 42", 7]`
	assert.JSONEq(t, fmt.Sprintf(`{"chat": %s, "responses": %[1]s, "messages": %[1]s, "ollama": %[1]s}`, read), out)
	assert.Empty(t, model.Rejected())
}
