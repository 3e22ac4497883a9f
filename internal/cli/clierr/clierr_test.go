package clierr

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/client"
)

func TestOnlyWrongUsageExitsWithTwo(t *testing.T) {
	assert.Equal(t, ExitUsage, ExitCode(fmt.Errorf("wrapped: %w", Usagef("no such flag"))))
	assert.Equal(t, ExitUsage, ExitCode(client.ErrInvalidArgument))
	assert.Equal(t, ExitFailure, ExitCode(client.ErrNotFound))
}

func TestAdviceFitsTheCause(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	api, err := client.New(client.Server{URL: "http://" + listener.Addr().String()})
	require.NoError(t, err)
	defer api.Close()
	_, err = api.WithPatience(0).Wait(t.Context(), "any")
	assert.Regexp(t, "^nothing is running at .*; start it with `brood up`", Describe(err))

	assert.NotContains(t, Describe(client.ErrUnavailable), "brood up")
	assert.Contains(t, Describe(client.ErrUnauthenticated), "--token")
	assert.Equal(t, "interrupted", Describe(fmt.Errorf("read: %w", context.Canceled)))
}
