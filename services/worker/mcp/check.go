package mcp

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/brood-agents/brood/internal/config"
)

// Check connects to a server as a worker would, and counts its tools. Its error has no known secret.
func Check(ctx context.Context, cfg *config.Config, settings *config.MCPServer) (tools int, _ error) {
	s := newServer(ctx, cfg, settings, cfg.Mask, slog.New(slog.DiscardHandler))
	defer s.end()
	endings := make(chan string, 1)
	s.programEnded = func(how, wrote string) {
		select {
		case endings <- "its program ended with " + how + ", and wrote: " + wrote:
		default:
		}
	}
	listed, err := s.fetchTools(cfg.DefaultAgent.ID)
	if err == nil {
		return len(listed), nil
	}
	if s.Command != "" {
		// A program's output closes just before its end is known.
		select {
		case ending := <-endings:
			return 0, errors.New(ending)
		case <-time.After(time.Second):
		}
	}
	return 0, errors.New(s.redact(err.Error()))
}
