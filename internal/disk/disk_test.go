package disk

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWatchSeesEachKindOfChange(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	for _, test := range []struct {
		watched string
		change  func() error
	}{
		{file, func() error { return os.WriteFile(file, []byte("a"), 0o600) }},
		{file, func() error { return os.WriteFile(file, []byte("b"), 0o600) }},
		{dir, func() error { return os.Mkdir(filepath.Join(dir, "new"), 0o700) }},
		{file, func() error { return os.Remove(file) }},
	} {
		var watch Watch
		require.Eventually(t, func() bool {
			watch = Watch{}
			watch.Add(test.watched)
			return watch.Unchanged()
		}, time.Minute, 10*time.Millisecond)
		before := time.Now().Add(-time.Millisecond)
		require.True(t, watch.WasUnchangedAt(before))
		require.NoError(t, test.change())
		assert.False(t, watch.Unchanged())
		assert.True(t, watch.WasUnchangedAt(before), "a later check has answered that")
		assert.False(t, watch.WasUnchangedAt(time.Now()))
		assert.False(t, watch.WasUnchangedAt(time.Time{}))
	}
}
