package prompt

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/disk"
	"github.com/brood-agents/brood/services/worker/tools"
)

// keptNotes is how many users' notes stay in memory. Reading one user's again takes two small files.
const keptNotes = 1024

type notesKey struct {
	userID string
	role   role
	room   int
}

type writtenNotes struct {
	text  string
	watch disk.Watch
}

type notesCache = lru.Cache[notesKey, *writtenNotes]

func notesCacheOf(cfg *config.Config) *notesCache {
	return config.Derive(cfg, func(*config.Config) *notesCache {
		cache, _ := lru.New[notesKey, *writtenNotes](keptNotes) // it fails only for a size below 1
		return cache
	})
}

// notes returns the sections for the files in a user's own folder, within so many characters.
// A user who has no folder costs one stat, and no place in the cache.
func notes(env *tools.Env, r role, room int) string {
	names := r.noteNames()
	if len(names) == 0 {
		return ""
	}
	cache := notesCacheOf(env.Config)
	key := notesKey{env.Rights().GetUserId(), r, room}
	if kept, ok := cache.Get(key); ok && kept.watch.WasUnchangedAt(env.FilesAsOf) {
		return kept.text
	}
	fresh := &writtenNotes{}
	folder := env.UsersNotes()
	if exists := fresh.watch.Add(folder.Dir); !exists {
		cache.Remove(key)
		return ""
	}
	sections, _ := files(env, folder, names, room, &fresh.watch)
	fresh.text = strings.Join(sections, "\n\n")
	cache.Add(key, fresh)
	return fresh.text
}

// ForgetUser drops what is kept in memory of a user's notes.
func ForgetUser(cfg *config.Config, userID string) {
	cache := notesCacheOf(cfg)
	for _, key := range cache.Keys() {
		if key.userID == userID {
			cache.Remove(key)
		}
	}
}
