package openai

import (
	"fmt"
	"net/http"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *reply  `json:"message,omitempty"`
	Delta        *reply  `json:"delta,omitempty"`
	FinishReason *string `json:"finish_reason"`
}

type reply struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content,omitempty"`
}

type usage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
	Details    struct {
		Cached int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func usageOf(run *broodv1.Run) *usage {
	tree := run.GetTreeUsage()
	total := record.Tokens(tree)
	u := &usage{Prompt: total - tree.GetOutputTokens(), Completion: tree.GetOutputTokens(), Total: total}
	u.Details.Cached = tree.GetCacheReadTokens()
	return u
}

type failure struct {
	Error struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	} `json:"error"`
}

func failureOf(status int, code, message string) (f failure) {
	f.Error.Message = message
	f.Error.Code = strings.ReplaceAll(code, "-", "_")
	switch {
	case status == http.StatusTooManyRequests:
		f.Error.Type = "rate_limit_error"
	case status == http.StatusFailedDependency:
		f.Error.Type = "run_error"
	case status >= http.StatusInternalServerError:
		f.Error.Type = "server_error"
	default:
		f.Error.Type = "invalid_request_error"
	}
	return f
}

// runFailure goes with status 424, which clients do not retry as they do a 5xx.
func runFailure(run *broodv1.Run) failure {
	return failureOf(http.StatusFailedDependency, record.Word(run.GetEndReason()),
		fmt.Sprintf("run %s ended as %s: %s", run.GetId(), record.Word(run.GetState()), run.GetError()))
}
