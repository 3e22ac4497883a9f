package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/brood-agents/brood/internal/config"
)

const (
	// showTimeout bounds the question about a model, which Ollama answers without loading it.
	showTimeout = 5 * time.Second
	// showAgainAfter lets a model that was pulled or created anew take effect.
	showAgainAfter = time.Minute
)

// ollamaFacts is what an Ollama server says of one of its models.
type ollamaFacts struct {
	askedAt time.Time
	// trainedWindow is the most that the model takes, and ownWindow its Modelfile's num_ctx. Either may be 0.
	trainedWindow, ownWindow int
	// hosted says that the model runs in Ollama's cloud, where the window takes none of the user's memory.
	hosted bool
	// capabilities is empty on a server that is too old to list them.
	capabilities []string
}

// ollamaModels remembers the facts of models. Its zero value is ready for use.
type ollamaModels struct {
	facts  sync.Map // *ollamaFacts by address and model
	asking singleflight.Group
}

// Fit returns the model as its server has it: with the window that calls will really have, and with
// tools, images and thinking as far as it supports them. Only Ollama is asked; any other provider's
// model comes back as it is, at no cost. So does one whose server cannot say: the call will tell why.
func (c *Client) Fit(ctx context.Context, m *config.Model, key config.Secret) *config.Model {
	if m.API != config.Ollama {
		return m
	}
	facts := c.factsOf(ctx, m, key)
	if facts == nil {
		return m
	}
	fitted := m.WithWindow(facts.window(m))
	fitted.OllamaWindow = fitted.ContextWindow
	if len(facts.capabilities) > 0 {
		can := func(capability string) bool { return slices.Contains(facts.capabilities, capability) }
		fitted.NoTools = m.NoTools || !can("tools")
		fitted.Reasoning = can("thinking") && (m.Reasoning || !m.ReasoningStated)
		fitted.Images = can("vision") && (m.Images || !m.ImagesStated)
	}
	return fitted
}

// window prefers the config's choice, then the Modelfile's. Ollama would lower either to the trained one unasked.
func (f *ollamaFacts) window(m *config.Model) int {
	window := m.ContextWindow
	switch {
	case m.WindowStated:
	case f.ownWindow > 0:
		window = f.ownWindow
	case f.hosted && f.trainedWindow > 0:
		window = f.trainedWindow
	}
	if f.trainedWindow > 0 {
		return min(window, f.trainedWindow)
	}
	return window
}

// factsOf returns the newest facts that can be had, or nil.
func (c *Client) factsOf(ctx context.Context, m *config.Model, key config.Secret) *ollamaFacts {
	name := m.BaseURL + " " + m.ID
	stored, _ := c.ollama.facts.Load(name)
	known, _ := stored.(*ollamaFacts)
	if known != nil && time.Since(known.askedAt) < showAgainAfter {
		return known
	}
	answer := c.ollama.asking.DoChan(name, func() (any, error) {
		// Others may be waiting for the same answer, so it outlives the first caller.
		facts, err := c.show(context.WithoutCancel(ctx), m, key)
		if err == nil {
			c.ollama.facts.Store(name, facts)
		}
		return facts, err
	})
	select {
	case <-ctx.Done():
		return known
	case result := <-answer:
		if result.Err != nil {
			return known
		}
		return result.Val.(*ollamaFacts)
	}
}

type showResponse struct {
	// Parameters has a line for each PARAMETER of the Modelfile: its name, spaces and its value.
	Parameters   string                     `json:"parameters"`
	ModelInfo    map[string]json.RawMessage `json:"model_info"`
	RemoteHost   string                     `json:"remote_host"`
	Capabilities []string                   `json:"capabilities"`
}

func (c *Client) show(ctx context.Context, m *config.Model, key config.Secret) (*ollamaFacts, error) {
	ctx, cancel := context.WithTimeout(ctx, showTimeout)
	defer cancel()
	req := &Request{Model: m, Key: config.Secret(strings.TrimSpace(string(key)))}
	question := struct {
		Model string `json:"model"`
	}{m.ID}
	post, err := ollamaProtocol.newPost(ctx, req, "/api/show", bytes.NewReader(mustMarshal(question)))
	if err != nil {
		return nil, err
	}
	resp, err := c.transport.RoundTrip(post)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	var shown showResponse
	err = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&shown)
	if err != nil {
		return nil, err
	}

	architecture := as[string](shown.ModelInfo["general.architecture"])
	facts := &ollamaFacts{
		askedAt:       time.Now(),
		trainedWindow: as[int](shown.ModelInfo[architecture+".context_length"]),
		hosted:        shown.RemoteHost != "" || strings.HasSuffix(m.ID, "cloud") || post.URL.Host == "ollama.com",
		capabilities:  shown.Capabilities,
	}
	for line := range strings.Lines(shown.Parameters) {
		if value, ok := strings.CutPrefix(line, "num_ctx "); ok {
			facts.ownWindow, _ = strconv.Atoi(strings.TrimSpace(value))
		}
	}
	return facts, nil
}
