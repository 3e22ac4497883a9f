package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPasswordFileFillsOnlyAMissingPassword(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("p@ss\n"), 0o600))
	t.Setenv("BROOD_DATABASE_PASSWORD_FILE", file)
	for given, want := range map[string]string{
		"postgres://brood@db/brood":     "postgres://brood:p%40ss@db/brood",
		"postgres://brood:own@db/brood": "postgres://brood:own@db/brood",
		"host=db user=brood":            "host=db user=brood",
	} {
		t.Setenv("BROOD_DATABASE_URL", given)
		var h Host
		require.NoError(t, h.ReadServerURLs())
		assert.Equal(t, want, h.DatabaseURL)
		assert.Contains(t, h.Private, file, "agents' tools must not reach it")
	}
}
