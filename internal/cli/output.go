package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/internal/record"
)

// printJSON prints a value as indented JSON, and a message in the API's JSON form.
func printJSON(w io.Writer, value any) error {
	if message, ok := value.(proto.Message); ok {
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

// escapes matches only whole sequences, so that a broken one cannot swallow the text after it.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)
})

// printable removes what a terminal would obey rather than show. Lines and tabs stay.
func printable(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapes().ReplaceAllString(text, "")
	}
	return withoutControls(text)
}

// withoutControls leaves the rest of an escape sequence as inert text.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// oneLine makes the start of any text fit for a cell of a table.
func oneLine(text string) string {
	return strings.Join(strings.Fields(printable(record.Clip(text, 512))), " ")
}

// printText prints a model's or a user's text, with a newline at its end.
func printText(w io.Writer, text string) error {
	_, err := fmt.Fprintln(w, strings.TrimSuffix(printable(text), "\n"))
	return err
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ")
}

// terminalSize returns zeros unless stream is a terminal that can move its cursor.
func terminalSize(stream any) (width, height int) {
	file, ok := stream.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	width, height, err := term.GetSize(int(file.Fd()))
	switch {
	case err != nil:
		return 0, 0
	case width <= 0 || height <= 0:
		return 80, 24
	}
	return width, height
}

func isTerminal(stream any) bool {
	width, _ := terminalSize(stream)
	return width > 0
}

func formatDuration(d time.Duration) string {
	switch s := int(d.Seconds()); {
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd", s/86400)
	}
}

func formatTokens(n int64) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

// plural gives "1 run" or "2 runs".
func plural[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
