// Package storedtest gives a test a store of folders on a database of its own.
package storedtest

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/local/localtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/migrate"
)

// A Store fails its test where a helper meets an error.
type Store struct {
	*stored.Store
	DB *store.Store
	t  *testing.T
}

// Open needs a TestMain that calls localtest.Main.
func Open(t *testing.T, cfg *config.Config) *Store {
	t.Helper()
	db, err := store.Open(t.Context(), localtest.Database(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	require.NoError(t, migrate.Up(t.Context(), db.Pool, cfg, slog.New(slog.DiscardHandler)))
	folders, err := stored.Open(db, func() *config.Config { return cfg })
	require.NoError(t, err)
	return &Store{Store: folders, DB: db, t: t}
}

// FolderOf returns a user's folder with the agent main. It makes a user who is new.
func (s *Store) FolderOf(name string) folder.ID {
	s.t.Helper()
	named := rights.User{Project: rights.DefaultProject, Kind: rights.KindNamed, Name: name}
	user, err := s.DB.RightsOf(s.t.Context(), named)
	require.NoError(s.t, err)
	return folder.ID{UserID: user.GetUserId(), Name: "agents/main"}
}

// Write puts a file, as the API does.
func (s *Store) Write(id folder.ID, path, content string) {
	s.t.Helper()
	_, err := s.Put(s.t.Context(), id, folder.Entry{Path: path, Kind: folder.File}, strings.NewReader(content))
	require.NoError(s.t, err)
}

// Contents returns those of all a folder's files, by path.
func (s *Store) Contents(id folder.ID) map[string]string {
	s.t.Helper()
	entries, err := s.List(s.t.Context(), id, folder.Listing{Path: ".", Recursive: true})
	require.NoError(s.t, err)
	contents := map[string]string{}
	for _, entry := range entries {
		if entry.Kind != folder.File {
			continue
		}
		file, _, err := s.Open(s.t.Context(), id, entry.Path)
		require.NoError(s.t, err)
		data, err := io.ReadAll(file)
		require.NoError(s.t, err)
		contents[entry.Path] = string(data)
	}
	return contents
}
