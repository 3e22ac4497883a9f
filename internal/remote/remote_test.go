package remote

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

func TestAServerThatHangsIsTriedByOneRequestAtATime(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		<-req.Context().Done()
	}))
	defer server.Close()
	text := `{agents: {list: [{id: "far", runtime: {type: "a2a", url: "` + server.URL + `"}}]}}`
	cfg, err := config.Parse(t.TempDir()+"/brood.json5", []byte(text))
	require.NoError(t, err)
	settings := cfg.Agent("far").Remote

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = Open(ctx, cfg, settings)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = Open(t.Context(), cfg, settings)
	require.ErrorIs(t, err, errSilent)
	assert.True(t, MayPass(err))

	silence, later := &serverOf(cfg, settings).silence, time.Now().Add(retryAfterSilence)
	assert.True(t, silence.admits(later))
	assert.False(t, silence.admits(later))
	silence.note(nil, later)
	assert.True(t, silence.admits(later))
	assert.True(t, silence.admits(later))
}
