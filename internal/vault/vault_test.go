package vault_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/local/localtest"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/migrate"
	"github.com/brood-agents/brood/internal/vault"
)

const (
	firstToken  = "the-first-token-0123456789"
	secondToken = "the-second-token-0123456789"
)

func TestMain(m *testing.M) { localtest.Main(m) }

// processes returns a function that starts one on a common database.
func processes(t *testing.T) func(token, localSecret config.Secret) *vault.Vault {
	db, err := store.Open(t.Context(), localtest.Database(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	log := slog.New(slog.DiscardHandler)
	require.NoError(t, migrate.Up(t.Context(), db.Pool, configtest.Parse(t, "{}"), log))
	return func(token, localSecret config.Secret) *vault.Vault {
		return &vault.Vault{DB: db, Log: log, Token: func() config.Secret { return token }, LocalSecret: localSecret}
	}
}

func seal(t *testing.T, v *vault.Vault) string {
	sealed, err := v.Seal(t.Context(), "a secret")
	require.NoError(t, err)
	require.NotContains(t, sealed, "a secret")
	return sealed
}

func opens(t *testing.T, v *vault.Vault, sealed string) bool {
	secret, err := v.Open(t.Context(), sealed)
	if err != nil {
		assert.ErrorIs(t, err, vault.ErrLocked)
	}
	return secret == "a secret"
}

func TestEitherTheTokenOrALocalSecretOpensAndAnOldTokenDoesNot(t *testing.T) {
	start := processes(t)
	sealed := seal(t, start(firstToken, "folder a"))
	assert.False(t, opens(t, start(secondToken, "folder c"), sealed), "it has neither")
	assert.True(t, opens(t, start(firstToken, "folder b"), sealed), "another machine")
	assert.True(t, opens(t, start(secondToken, "folder b"), sealed), "the token was changed while it was down")
	assert.True(t, opens(t, start(secondToken, ""), sealed), "a backup on a new machine")
	assert.False(t, opens(t, start(firstToken, ""), sealed))
}

func TestARunningVaultFollowsTheToken(t *testing.T) {
	start := processes(t)
	running := start(firstToken, "")
	sealed := seal(t, running)
	running.Token = func() config.Secret { return secondToken }
	go running.Run(t.Context())
	newTokenOpens := func() bool { return opens(t, start(secondToken, ""), sealed) }
	require.Eventually(t, newTokenOpens, time.Minute, 10*time.Millisecond)
}

func TestAShortTokenOpensNothing(t *testing.T) {
	start := processes(t)
	sealed := seal(t, start("short", "folder a"))
	assert.False(t, opens(t, start("short", ""), sealed))
}

func TestARouterThatCanOpenNothingMakesANewKeyAndLosesNoOldOne(t *testing.T) {
	start := processes(t)
	first := start(firstToken, "folder a")
	old := seal(t, first)
	signing, err := first.SigningSecret(t.Context(), "shop")
	require.NoError(t, err)

	router := start(secondToken, "folder b")
	router.MakesKeys = true
	recent := seal(t, router)
	assert.False(t, opens(t, router, old))

	restored := start(secondToken, "folder a")
	assert.True(t, opens(t, restored, recent))
	assert.True(t, opens(t, router, old), "the restored folder has wrapped the old key with the new token")
	again, err := router.SigningSecret(t.Context(), "shop")
	require.NoError(t, err)
	assert.Equal(t, signing, again)
}

func TestADamagedSecretIsAnError(t *testing.T) {
	v := processes(t)(firstToken, "")
	sealed := seal(t, v)
	for _, damaged := range []string{"plain", sealed[:len(sealed)-4], sealed + "!"} {
		_, err := v.Open(t.Context(), damaged)
		assert.ErrorContains(t, err, "damaged")
	}
}
