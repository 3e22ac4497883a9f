// Package items splits a file into the items of a map: its lines, its JSON values or its rows.
package items

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// Text decodes a file that is UTF-8, or UTF-16 with a byte order mark, and reports whether it is such text.
func Text(data []byte) (text string, isText bool) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(decoded), err == nil && utf8.Valid(decoded) && bytes.IndexByte(decoded, 0) < 0
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Split goes by the end of the file's name. An error names the line that is at fault.
func Split(name string, data []byte) ([]*storev1.MapInput, error) {
	text, isText := Text(data)
	if !isText {
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8, and a spreadsheet as CSV UTF-8")
	}
	text = lineEnds.Replace(text)
	switch strings.ToLower(path.Ext(name)) {
	case ".json":
		return ofJSON(text)
	case ".jsonl", ".ndjson":
		values, err := jsonValues(text)
		if len(values) == 1 && values[0][0] == '[' { // plain JSON, under the wrong name
			return ofJSON(text)
		}
		return OfValues(values), err
	case ".csv", ".tsv":
		return ofTable(text)
	default:
		return ofLines(text), nil
	}
}

func ofLines(text string) (inputs []*storev1.MapInput) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			inputs = append(inputs, &storev1.MapInput{Text: line})
		}
	}
	return inputs
}

// OfValues makes an item of each JSON value. A string is given as its text.
func OfValues(values []json.RawMessage) []*storev1.MapInput {
	inputs := make([]*storev1.MapInput, len(values))
	for i, value := range values {
		var text string
		if json.Unmarshal(value, &text) == nil && strings.TrimSpace(text) != "" {
			inputs[i] = &storev1.MapInput{Text: text}
			continue
		}
		var compact bytes.Buffer
		_ = json.Compact(&compact, value) // it has been parsed
		inputs[i] = &storev1.MapInput{Text: compact.String(), IsJson: true}
	}
	return inputs
}

// ofJSON takes a list, an object around one list, or several values in a row.
func ofJSON(text string) ([]*storev1.MapInput, error) {
	values, err := jsonValues(text)
	if err != nil || len(values) != 1 {
		return OfValues(values), err
	}
	var lists []json.RawMessage
	var members map[string]json.RawMessage
	if json.Unmarshal(values[0], &members) != nil {
		lists = values
	}
	for _, member := range members {
		if member[0] == '[' {
			lists = append(lists, member)
		}
	}
	var listed []json.RawMessage
	if len(lists) != 1 || json.Unmarshal(lists[0], &listed) != nil {
		return nil, errors.New("it must hold a list, or an object with exactly one list in it")
	}
	return OfValues(listed), nil
}

func jsonValues(text string) (values []json.RawMessage, _ error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		var value json.RawMessage
		rest := text[decoder.InputOffset():]
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, fmt.Errorf("line %d is not JSON: %w", faultyLine(text, rest), err)
		}
		values = append(values, value)
	}
}

// faultyLine returns the number of the line at which the rest of a text stops being JSON.
func faultyLine(text, rest string) int {
	end := len(text)
	err := json.Unmarshal([]byte(rest), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		end += int(syntax.Offset) - len(rest)
	}
	return 1 + strings.Count(strings.TrimRight(text[:end], "\n"), "\n")
}
