package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/brood-agents/brood/internal/cli/host"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

const exampleConfig = `{
  gateway: {auth: {token: "token-of-the-examples"}},
  agents: {defaults: {model: "scripted/m", workspace: "workspace"}},
  models: {providers: {scripted: {baseUrl: %q, api: "openai-completions", apiKey: "none", models: [{id: "m"}]}}},
}`

// TestMain starts a real brood for the examples, which find it by BROOD_URL and BROOD_TOKEN. Its model is a script.
func TestMain(m *testing.M) {
	err := withBrood(func() { m.Run() })
	if err != nil {
		log.Fatal(err)
	}
}

func withBrood(run func()) error {
	model := httptest.NewServer(scripted.New(func(call *scripted.Call) scripted.Response {
		return scripted.Say("You said: " + call.Last())
	}))
	defer model.Close()
	dir, err := os.MkdirTemp("", "brood-client-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	brood := &host.Host{
		Options:    node.Options{Services: node.All, Log: slog.New(slog.DiscardHandler)},
		Folder:     local.Folder(filepath.Join(dir, "data")),
		ConfigPath: filepath.Join(dir, "brood.json5"),
		Listen:     "127.0.0.1:0",
	}
	err = os.WriteFile(brood.ConfigPath, fmt.Appendf(nil, exampleConfig, model.URL+"/v1"), 0o600)
	if err != nil {
		return err
	}
	err = brood.OpenConfig()
	if err != nil {
		return err
	}
	return brood.UpDuring(context.Background(), func(context.Context) error {
		os.Setenv("BROOD_URL", brood.APIURL())
		os.Setenv("BROOD_TOKEN", string(brood.Token))
		run()
		return nil
	})
}
