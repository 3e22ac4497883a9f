// Package terminal prints text, tables and JSON. What models and users wrote is made safe to show.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/clipperhouse/displaywidth"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/internal/record"
)

// PrintJSON prints a value as indented JSON, and a protobuf message in the API's JSON form.
func PrintJSON(w io.Writer, value any) error {
	message, isMessage := value.(proto.Message)
	if isMessage {
		data, err := protojson.Marshal(message)
		if err != nil {
			return err
		}
		value = json.RawMessage(data)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// PrintText prints a model's or a user's text, with a newline at its end.
func PrintText(w io.Writer, text string) error {
	_, err := fmt.Fprintln(w, strings.TrimSuffix(Printable(text), "\n"))
	return err
}

// PrintLines prints lines that are already safe, and may be coloured.
func PrintLines(w io.Writer, lines []string) error {
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

// escapeSequence matches only whole sequences, so that a broken one cannot swallow the text after it.
var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)
})

// Printable removes what a terminal would obey rather than show. Newlines and tabs stay.
func Printable(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapeSequence().ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// SpellOut writes invisible characters as escapes, for text of which a person must see everything.
func SpellOut(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return b.String()
}

// OneLine makes the start of any text fit for a cell of a table.
func OneLine(text string) string {
	return strings.Join(strings.Fields(Printable(record.Clip(text, 512))), " ")
}

// Indent puts two spaces before each line.
func Indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ")
}

// Cut shortens text to width cells of a terminal.
func Cut(text string, width int) string { return displaywidth.TruncateString(text, width, "…") }
