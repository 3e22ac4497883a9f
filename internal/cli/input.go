package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/validate"
)

// readText joins the words, or reads standard input if there is only a dash.
func readText(ctx context.Context, cmd *cobra.Command, words []string) (string, error) {
	text := strings.Join(words, " ")
	if text == "-" {
		data, err := interruptible(ctx, func() ([]byte, error) {
			return io.ReadAll(io.LimitReader(cmd.InOrStdin(), validate.MaxTextBytes+1))
		})
		if err != nil {
			return "", fmt.Errorf("read standard input: %w", err)
		}
		text = string(data)
	}
	if len(text) > validate.MaxTextBytes {
		return "", clierr.Usagef("the text is longer than the limit of 1 MiB")
	}
	text = cleanInput(text)
	if strings.TrimSpace(text) == "" {
		return "", clierr.Usagef("the text is empty")
	}
	return text, nil
}

// cleanInput removes a byte order mark, and what the API does not take as text.
func cleanInput(text string) string { return record.Clean(strings.TrimPrefix(text, "\uFEFF")) }

// interruptible returns when ctx ends, even if read still blocks. A read of standard input cannot be cancelled.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := read()
		done <- result{value, err}
	}()
	select {
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	case r := <-done:
		return r.value, r.err
	}
}

// readUpTo reads a file, or its first limit+1 bytes, by which the caller can tell that it is too long.
func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
