package tools

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestNoPieceSplitsASecretOrACharacter(t *testing.T) {
	const text = "sk-1 中 sk-12345sk, sk-12345sk-longer and token-99 sk-12"
	secrets := []string{"sk-12345sk-longer", "sk-12345sk", "token-99"}
	mask := strings.NewReplacer(secrets[0], "A", secrets[1], "B", secrets[2], "C").Replace
	for size := 1; size <= len(text); size++ {
		var shown strings.Builder
		keeper := &secretKeeper{secrets: secrets, emit: func(piece string) {
			assert.True(t, utf8.ValidString(piece))
			shown.WriteString(mask(piece))
		}}
		for at := 0; at < len(text); at += size {
			_, _ = keeper.Write([]byte(text[at:min(at+size, len(text))]))
		}
		assert.Equal(t, "sk-1 中 B, A and C ", shown.String(), "in pieces of %d", size)
		keeper.flush()
		assert.Equal(t, "sk-1 中 B, A and C sk-12", shown.String())
	}
}
