package router

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/internal/refusal"
)

func TestACallerIsToldARefusalButNoOtherErrorsText(t *testing.T) {
	var log strings.Builder
	r := &Router{Log: slog.New(slog.NewTextHandler(&log, nil))}
	require.NoError(t, r.statusOf(t.Context(), nil))

	told := status.Convert(r.statusOf(t.Context(), refusal.New(refusal.Budget, "it is spent")))
	assert.Equal(t, codes.ResourceExhausted, told.Code())
	assert.Equal(t, "it is spent", told.Message())
	require.Len(t, told.Details(), 1)
	assert.Equal(t, "BUDGET", told.Details()[0].(*errdetails.ErrorInfo).GetReason())

	told = status.Convert(r.statusOf(t.Context(), errors.New("password of the database")))
	assert.Equal(t, codes.Unavailable, told.Code())
	assert.NotContains(t, told.Message(), "password")
	assert.Contains(t, log.String(), "password")
}

func TestACallThatAShutdownCutsMayBeRepeated(t *testing.T) {
	ctx, cut := context.WithCancelCause(t.Context())
	cut(errShuttingDown)
	assert.Equal(t, codes.Unavailable, status.Code((&Router{}).statusOf(ctx, context.Canceled)))
}
