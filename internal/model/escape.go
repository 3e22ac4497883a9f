package model

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// escapeRoom is the space that escape needs for each byte of text.
const escapeRoom = 8

// For each byte of valid UTF-8, what stands for it in a JSON string, and how long that is. Code has a quote,
// a tab or a line break every few words, so a table is several times faster than a test of each byte.
var escapes, escapeLengths = func() (forms [256]uint64, lengths [256]uint8) {
	for b := range forms {
		form := []byte{byte(b)}
		if b < utf8.RuneSelf {
			quoted, _ := jsontext.AppendQuote(nil, form) // it fails only for invalid UTF-8
			form = quoted[1 : len(quoted)-1]
		}
		var padded [escapeRoom]byte
		lengths[b] = uint8(copy(padded[:], form))
		forms[b] = binary.LittleEndian.Uint64(padded[:])
	}
	return forms, lengths
}()

// escape writes text as the inside of a JSON string, and returns the length of that.
// The text may begin and end inside a character.
func escape(into []byte, text string) (n int) {
	for i := range len(text) {
		b := text[i]
		binary.LittleEndian.PutUint64(into[n:n+escapeRoom:n+escapeRoom], escapes[b])
		n += int(escapeLengths[b])
	}
	return n
}

func escapedLength(text string) (n int) {
	for i := range len(text) {
		n += int(escapeLengths[text[i]])
	}
	return n
}
