package stored_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored/storedtest"
	"github.com/brood-agents/brood/internal/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

func newStore(t *testing.T, keys string) *storedtest.Store {
	t.Parallel()
	return storedtest.Open(t, configtest.Parse(t, `{workspaces: {store: "postgres"}, `+keys+`}`))
}

func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

// bytesAfter collects once on each of these days from now, and returns the size of the blocks that are left.
func bytesAfter(t *testing.T, s *storedtest.Store, days ...int) (size int) {
	t.Helper()
	for _, day := range days {
		require.NoError(t, s.Collect(t.Context(), time.Now().AddDate(0, 0, day)))
	}
	require.NoError(t, s.DB.QueryRow(t.Context(), "SELECT coalesce(sum(size), 0) FROM blocks").Scan(&size))
	return size
}

func TestBlocksThatNothingNamesAreCollected(t *testing.T) {
	s := newStore(t, "")
	id := s.FolderOf("ann")
	kept, replaced := noise(3<<20), noise(1<<20)
	s.Write(id, "kept", kept)
	s.Write(id, "replaced", replaced)
	reader, _, err := s.Open(t.Context(), id, "replaced")
	require.NoError(t, err)
	s.Write(id, "replaced", "new")
	broken := io.MultiReader(strings.NewReader(noise(9<<20)), iotest.ErrReader(io.ErrUnexpectedEOF))
	_, err = s.Put(t.Context(), id, folder.Entry{Path: "broken", Kind: folder.File}, broken)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	assert.Greater(t, bytesAfter(t, s, 0, 2), 4<<20+3)
	old, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.True(t, replaced == string(old), "a download that has begun ends as it began")
	assert.Equal(t, 3<<20+3, bytesAfter(t, s, 4))
	assert.True(t, assert.ObjectsAreEqual(map[string]string{"kept": kept, "replaced": "new"}, s.Contents(id)))
}

func TestABlockThatIsNamedAgainStays(t *testing.T) {
	s := newStore(t, "")
	id := s.FolderOf("ann")
	s.Write(id, "first", "the same")
	require.NoError(t, s.Remove(t.Context(), id, "first"))
	bytesAfter(t, s, 2)
	s.Write(id, "second", "the same")
	bytesAfter(t, s, 4, 6)
	assert.Equal(t, map[string]string{"second": "the same"}, s.Contents(id))
}

func TestASparseBlockIsRepackedForAllWhoShareIt(t *testing.T) {
	s := newStore(t, "")
	id := s.FolderOf("ann")
	save, err := s.Begin(t.Context(), id)
	require.NoError(t, err)
	defer save.Close()
	kept := map[string]string{}
	for i := range 100 {
		name, content := fmt.Sprint("old/", i), noise(4000)
		if i%10 == 3 {
			name = fmt.Sprint(i)
			kept[name] = content
		}
		_, err := save.AddFile(folder.Entry{Path: name, Kind: folder.File}, strings.NewReader(content))
		require.NoError(t, err)
	}
	require.NoError(t, save.AddDirectory("old"))
	require.NoError(t, save.Commit())
	require.NoError(t, s.Remove(t.Context(), id, "old"))
	copied := folder.CopyNamed(id.UserID, "child")
	require.NoError(t, s.Copy(t.Context(), id, copied))

	assert.Equal(t, 10*4000, bytesAfter(t, s, 2, 4, 6))
	assert.Equal(t, kept, s.Contents(id))
	assert.Equal(t, kept, s.Contents(copied))
}
