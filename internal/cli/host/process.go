package host

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

// NewLogger logs at the level in BROOD_LOG, or else at the one given: as text on a terminal, and otherwise as JSON.
// It also becomes the default, so that no package logs in another form.
func NewLogger(w io.Writer, level slog.Level) (*slog.Logger, error) {
	name := os.Getenv("BROOD_LOG")
	if name != "" {
		err := level.UnmarshalText([]byte(name))
		if err != nil {
			return nil, clierr.Usagef("BROOD_LOG is %q; use debug, info, warn or error", name)
		}
	}
	options := &slog.HandlerOptions{Level: level}
	log := slog.New(slog.NewJSONHandler(w, options))
	if terminal.IsTerminal(w) {
		log = slog.New(slog.NewTextHandler(w, options))
	}
	slog.SetDefault(log)
	return log, nil
}

// UntilSignal ends run's context at the first SIGINT or SIGTERM, and the process at the second.
func UntilSignal(ctx context.Context, log *slog.Logger, run func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		log.Info("draining; a second signal exits at once")
		cancel()
		<-signals
		os.Exit(clierr.ExitFailure)
	}()
	err := run(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
