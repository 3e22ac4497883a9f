package model

import (
	"errors"

	"github.com/brood-agents/brood/internal/config"
)

func responsesSearch(m *config.Model, query string) (body any, answer searchAnswer) {
	type tool struct {
		Type        string `json:"type"`
		ContextSize string `json:"search_context_size"`
	}
	type reasoning struct {
		Effort string `json:"effort"`
	}
	request := struct {
		Model        string     `json:"model"`
		Instructions string     `json:"instructions"`
		Input        string     `json:"input"`
		Tools        []tool     `json:"tools"`
		ToolChoice   string     `json:"tool_choice"`
		MaxToolCalls int        `json:"max_tool_calls"`
		MaxTokens    int        `json:"max_output_tokens"`
		Include      []string   `json:"include"`
		Reasoning    *reasoning `json:"reasoning,omitempty"`
		Store        bool       `json:"store"`
	}{
		Model:        m.RequestID(),
		Instructions: searchInstruction,
		Input:        query,
		Tools:        []tool{{Type: "web_search", ContextSize: "low"}},
		ToolChoice:   "required",
		MaxToolCalls: 1,
		MaxTokens:    searchOutputTokens,
		Include:      []string{"web_search_call.action.sources"},
	}
	if m.Reasoning {
		request.Reasoning = &reasoning{Effort: "low"} // the tool is refused with any less
	}
	return request, &responsesSearchAnswer{}
}

type responsesSearchAnswer struct {
	Output []struct {
		Type   itemType
		Status string
		Action struct{ Sources []struct{ URL string } }
		// A message's.
		Content []struct {
			Text        string
			Annotations []struct{ Title, URL string }
		}
	}
	Error struct{ Message string }
	Usage struct {
		Input  int64        `json:"input_tokens"`
		Output int64        `json:"output_tokens"`
		Cached cachedTokens `json:"input_tokens_details"`
	}
}

const itemSearchCall itemType = "web_search_call"

func (a *responsesSearchAnswer) used() (used tokens, searches int) {
	for _, item := range a.Output {
		if item.Type == itemSearchCall && item.Status != "failed" {
			searches++
		}
	}
	return a.Usage.Cached.within(a.Usage.Input, a.Usage.Output), searches
}

func (a *responsesSearchAnswer) found() (*Found, error) {
	if a.Error.Message != "" {
		return nil, errors.New(a.Error.Message)
	}
	found := &Found{}
	for _, item := range a.Output {
		if item.Type != itemMessage {
			continue
		}
		for _, part := range item.Content {
			found.Summary += part.Text
			for _, cited := range part.Annotations {
				found.add(Page{Title: cited.Title, URL: cited.URL})
			}
		}
	}
	for _, item := range a.Output {
		for _, source := range item.Action.Sources {
			found.add(Page{URL: source.URL})
		}
	}
	return found, nil
}
