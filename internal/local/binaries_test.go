package local

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADownloadThatCannotLoadGivesTheLoadersWordsAndAdvice(t *testing.T) {
	const complaint = "postgres: /lib64/libc.so.6: version GLIBC_2.36 not found"
	for script, want := range map[string]string{
		"#!/bin/sh\necho '" + complaint + "' >&2\nexit 1\n": complaint,
		"#!/lib/a-loader-that-is-missing\n":                 "no such file",
		"#!/bin/sh\necho 'postgres (PostgreSQL) 18.1'\n":    "",
	} {
		// Under root another account runs it, which t.TempDir would shut out.
		bin, err := os.MkdirTemp("", "brood-bin")
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, os.RemoveAll(bin)) })
		require.NoError(t, os.Chmod(bin, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(bin, "postgres"), []byte(script), 0o755))

		err = checkDownload(t.Context(), bin)
		if want == "" {
			require.NoError(t, err)
			continue
		}
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "install PostgreSQL")
		require.ErrorContains(t, err, "BROOD_DATABASE_URL")
	}
}
