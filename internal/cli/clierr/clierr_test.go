package clierr

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/client"
)

func TestOnlyWrongUsageExitsWithTwo(t *testing.T) {
	assert.Equal(t, ExitUsage, ExitCode(fmt.Errorf("wrapped: %w", Usagef("no such flag"))))
	assert.Equal(t, ExitUsage, ExitCode(client.ErrInvalidArgument))
	assert.Equal(t, ExitFailure, ExitCode(client.ErrNotFound))
}

func TestAdviceFitsTheCause(t *testing.T) {
	err := errors.Join(client.ErrUnavailable, syscall.ECONNREFUSED)
	assert.Contains(t, Describe(err), "; start it with `brood up`")
	assert.NotContains(t, Describe(client.ErrUnavailable), "brood up")
	assert.Contains(t, Describe(client.ErrUnauthenticated), "--token")
	assert.Equal(t, "interrupted", Describe(fmt.Errorf("read: %w", context.Canceled)))
}
