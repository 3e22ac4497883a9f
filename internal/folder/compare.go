package folder

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
)

// IsSameAs compares two entries' kinds and targets, and for files their modes and digests.
func (e Entry) IsSameAs(other Entry) bool {
	isSameFile := e.Mode == other.Mode && bytes.Equal(e.Digest, other.Digest)
	return e.Kind == other.Kind && e.Target == other.Target && (e.Kind != File || isSameFile)
}

// Describe is Files.Stat with a file's digest.
func Describe(ctx context.Context, files Files, id ID, path string) (Entry, error) {
	entry, err := files.Stat(ctx, id, path)
	if err != nil || entry.Kind != File || entry.Digest != nil {
		return entry, err
	}
	content, entry, err := files.Open(ctx, id, path)
	if err != nil {
		return entry, err
	}
	defer content.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, content)
	entry.Digest = digest.Sum(nil)
	return entry, err
}
