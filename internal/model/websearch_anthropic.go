package model

import (
	"encoding/json"
	"fmt"

	"github.com/brood-agents/brood/internal/config"
)

func messagesSearch(m *config.Model, query string) (body any, answer searchAnswer) {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	type tool struct {
		Type    string `json:"type"`
		Name    string `json:"name"`
		MaxUses int    `json:"max_uses"`
	}
	return struct {
		Model     string    `json:"model"`
		MaxTokens int       `json:"max_tokens"`
		System    string    `json:"system"`
		Messages  []message `json:"messages"`
		Tools     []tool    `json:"tools"`
	}{
		Model:     m.RequestID(),
		MaxTokens: searchOutputTokens,
		System:    searchInstruction,
		Messages:  []message{{Role: "user", Content: query}},
		Tools:     []tool{{Type: "web_search_20250305", Name: "web_search", MaxUses: 1}},
	}, &messagesSearchAnswer{}
}

type messagesSearchAnswer struct {
	Content []struct {
		Type      blockType
		Text      string
		Citations []messagesPage
		// Content is a list of pages, or an object with the search's error.
		Content json.RawMessage
	}
	Usage struct {
		Input         int64 `json:"input_tokens"`
		Output        int64 `json:"output_tokens"`
		CacheRead     int64 `json:"cache_read_input_tokens"`
		CacheWrite    int64 `json:"cache_creation_input_tokens"`
		ServerToolUse struct {
			Searches int `json:"web_search_requests"`
		} `json:"server_tool_use"`
	}
}

type messagesPage struct {
	Title   string
	URL     string
	Passage string `json:"cited_text"`
}

const typeSearchResult blockType = "web_search_tool_result"

func (a *messagesSearchAnswer) used() (tokens, int) {
	u := a.Usage
	return tokens{u.Input, u.Output, u.CacheRead, u.CacheWrite}, u.ServerToolUse.Searches
}

func (a *messagesSearchAnswer) found() (*Found, error) {
	found := &Found{}
	var listed []messagesPage
	var fault struct {
		Code string `json:"error_code"`
	}
	for _, block := range a.Content {
		switch block.Type {
		case typeText:
			found.Summary += block.Text
			for _, cited := range block.Citations {
				found.add(Page(cited))
			}
		case typeSearchResult:
			found.Summary = "" // what came before only announces the search
			listed = append(listed, as[[]messagesPage](block.Content)...)
			_ = json.Unmarshal(block.Content, &fault) // a list leaves it as it was
		}
	}
	for _, page := range listed {
		found.add(Page(page))
	}
	if len(found.Pages) == 0 && fault.Code != "" {
		return nil, fmt.Errorf("the search ended with %s", fault.Code)
	}
	return found, nil
}
