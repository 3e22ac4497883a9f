package tools

import (
	"strings"
	"unicode/utf8"
)

// A secretKeeper passes on what is written to it in pieces that split no secret and no character,
// so that each piece can be masked by itself. It holds back only what may be the start of either.
type secretKeeper struct {
	secrets []string
	emit    func(piece string)
	held    string
}

func (k *secretKeeper) Write(p []byte) (int, error) {
	text := k.held + string(p)
	cut := k.safeCut(text)
	k.held = text[cut:]
	if cut > 0 {
		k.emit(text[:cut])
	}
	return len(p), nil
}

// flush passes on the rest, once nothing more will be written.
func (k *secretKeeper) flush() {
	if k.held != "" {
		k.emit(k.held)
		k.held = ""
	}
}

func (k *secretKeeper) safeCut(text string) int {
	cut := len(text)
	for at := max(len(text)-utf8.UTFMax+1, 0); at < cut; at++ {
		if !utf8.FullRuneInString(text[at:]) {
			cut = at
		}
	}
	for _, secret := range k.secrets {
		for at := max(len(text)-len(secret)+1, 0); at < cut; at++ {
			if strings.HasPrefix(secret, text[at:]) {
				cut = at
			}
		}
	}
	// What may start one secret may also end another that is whole.
	for _, secret := range k.secrets {
		from := max(cut-len(secret)+1, 0)
		if at := strings.Index(text[from:], secret); at >= 0 {
			cut = min(cut, from+at)
		}
	}
	return cut
}
