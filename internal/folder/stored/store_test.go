package stored_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/refusal"
)

func TestACopyKnowsWhatItStartedWith(t *testing.T) {
	s := newStore(t, "")
	id := s.FolderOf("ann")
	for _, name := range []string{"changed", "removed", "rewritten"} {
		s.Write(id, name, "old")
	}
	copied := folder.CopyNamed(id.UserID, "child")
	require.NoError(t, s.Copy(t.Context(), id, copied))
	s.Write(id, "later", "the parent's")
	s.Write(copied, "added", "new")
	s.Write(copied, "changed", "new")
	s.Write(copied, "rewritten", "old")
	require.NoError(t, s.Remove(t.Context(), copied, "removed"))
	require.NoError(t, s.Copy(t.Context(), id, copied))
	bytesAfter(t, s, 8, 16)

	changes, err := s.Changes(t.Context(), copied)
	require.NoError(t, err)
	var lines []string
	for _, change := range changes {
		lines = append(lines, change.After.Path+": "+string(change.Before.Kind)+">"+string(change.After.Kind))
	}
	assert.Equal(t, []string{"added: >file", "changed: file>file", "removed: file>"}, lines)
	assert.Equal(t, "old", s.Contents(id)["changed"])
}

func TestUsersShareNoBlocksAndNoLimit(t *testing.T) {
	s := newStore(t, "limits: {user: {filesMiB: 1}}")
	ann, bob, content := s.FolderOf("ann"), s.FolderOf("bob"), noise(600<<10)
	s.Write(ann, "same", content)
	s.Write(bob, "same", content)
	assert.Equal(t, 2*len(content), bytesAfter(t, s))

	_, err := s.Put(t.Context(), ann, folder.Entry{Path: "more", Kind: folder.File}, strings.NewReader(content))
	assert.Equal(t, refusal.TooLarge, refusal.Reason(err))
	assert.Equal(t, refusal.TooLarge, refusal.Reason(s.Copy(t.Context(), ann, folder.CopyNamed(ann.UserID, "child"))))
	s.Write(ann, "same", noise(900<<10))
}

func TestDamagedContentIsNotTakenForAFile(t *testing.T) {
	s := newStore(t, "")
	id := s.FolderOf("ann")
	s.Write(id, "file", "right")
	_, err := s.DB.Exec(t.Context(), "UPDATE blocks SET data = 'wrong'")
	require.NoError(t, err)
	head, err := s.Head(t.Context(), id)
	require.NoError(t, err)
	files, err := s.Changed(t.Context(), head, stored.Since{Except: stored.NoWriter})
	require.NoError(t, err)

	err = s.ReadFiles(t.Context(), files, func(_ stored.Entry, content io.Reader) error {
		_, err := io.ReadAll(content)
		return err
	})
	require.ErrorContains(t, err, "the stored content of file is damaged")
	assert.False(t, stored.MayPass(err))
}
