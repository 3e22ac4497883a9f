// Package demo is what `brood demo` runs: a config, a task for a lead
// agent, and a scripted stand-in for the model.
package demo

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/brood-agents/brood/internal/scripted"
)

// Task is the message for the lead.
//
//go:embed task.txt
var Task string

//go:embed brood.json5
var configText []byte

const (
	realModel = `{ agents: { defaults: { model: %s } } }`
	// The prices are made up, in the range of a mid-sized model's.
	scriptedModel = `{
  agents: { defaults: { model: "scripted/translator" } },
  models: { providers: { scripted: {
    baseUrl: "http://%s/v1", api: "openai-completions", apiKey: "none",
    models: [{ id: "translator", contextWindow: 200000, maxTokens: 4096, cost: { input: 3, output: 15 } }],
  } } },
}`
)

// Prepare writes the config into dir and returns its path. If model is empty,
// the config names the script, which is served on loopback until stop is called.
func Prepare(dir, model string) (path string, stop func(), err error) {
	quoted, _ := json.Marshal(model) // a string cannot fail
	modelConfig := fmt.Sprintf(realModel, quoted)
	stop = func() {}
	if model == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", nil, err
		}
		server := &http.Server{Handler: scripted.New(script), ReadHeaderTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }()
		modelConfig = fmt.Sprintf(scriptedModel, listener.Addr())
		stop = func() { server.Close() }
	}
	path = filepath.Join(dir, "brood.json5")
	err = errors.Join(
		os.WriteFile(path, configText, 0o600),
		os.WriteFile(filepath.Join(dir, "model.json5"), []byte(modelConfig), 0o600),
		os.Mkdir(filepath.Join(dir, "workspace"), 0o700),
	)
	if err != nil {
		stop()
		return "", nil, err
	}
	return path, stop, nil
}
