package items

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/workflow"
)

// sampledRows is how many rows decide which separator a table has.
const sampledRows = 20

// A row has no blank cell at its end, and at least one cell.
type row struct {
	line  int
	cells []string
}

// ofTable makes a JSON object of each row, with the names that the first row gives. Cells stay text.
func ofTable(text string) ([]*storev1.MapInput, error) {
	first, rest, _ := strings.Cut(text, "\n")
	stated, isStated := strings.CutPrefix(first, "sep=") // Excel's hint
	separator := findSeparator(text)
	if isStated && len(stated) == 1 {
		separator = rune(stated[0])
		text = "\n" + rest
	}
	rows, err := readRows(text, separator, len(text))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	names := columnNames(rows[0].cells)
	var inputs []*storev1.MapInput
	for _, r := range rows[1:] {
		if len(r.cells) > len(names) {
			const format = "line %d has %d cells, and line %d names %d columns. The first row must name them all, " +
				"with no title above it, and a cell with %q in it must be in quotes"
			return nil, fmt.Errorf(format, r.line, len(r.cells), rows[0].line, len(names), separator)
		}
		inputs = append(inputs, &storev1.MapInput{Text: objectOf(names, r.cells), IsJson: true})
	}
	return inputs, nil
}

// readRows returns up to limit rows that are not blank.
// A quote inside a plain cell is text, but one that is never closed would swallow rows, and is refused.
func readRows(text string, separator rune, limit int) ([]row, error) {
	rows, err := readQuoted(text, separator, limit, false)
	if errors.Is(err, csv.ErrBareQuote) {
		rows, err = readQuoted(text, separator, limit, true)
	}
	return rows, err
}

func readQuoted(text string, separator rune, limit int, lazily bool) (rows []row, _ error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.LazyQuotes = lazily
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	for len(rows) < limit {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return rows, err
		}
		if line, _ := reader.FieldPos(0); lazily && strings.Contains(strings.Join(cells, ""), "\n") {
			return rows, fmt.Errorf("line %d may leave a quote open; put each cell with a quote in quotes", line)
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 {
			line, _ := reader.FieldPos(0)
			rows = append(rows, row{line, cells})
		}
	}
	return rows, nil
}

// findSeparator prefers the one that gives the first row most cells, and then one that splits most rows.
func findSeparator(text string) rune {
	best, bestScore := ',', 0
	for _, separator := range ",;\t|" {
		rows, _ := readRows(text, separator, sampledRows) // a wrong one may stumble over quotes
		split := len(slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return len(r.cells) == 1 }))
		score := 0
		if split > 0 {
			score = (len(rows[0].cells) - 1) * sampledRows
		}
		if 2*split > len(rows) {
			score += split
		}
		if score > bestScore {
			best, bestScore = separator, score
		}
	}
	return best
}

// columnNames names by its place a column whose heading is blank or taken.
func columnNames(headings []string) []string {
	names := make([]string, len(headings))
	taken := map[string]bool{"": true}
	for i, name := range headings {
		for taken[name] {
			name = strings.TrimSpace(fmt.Sprintf("%s (column %d)", name, i+1))
		}
		taken[name] = true
		names[i] = name
	}
	return names
}

func objectOf(names, cells []string) string {
	object := &json5.Node{Kind: json5.Object}
	for i, name := range names {
		value := &json5.Node{Kind: json5.String}
		if i < len(cells) {
			value.Text = cells[i]
		}
		object.Members = append(object.Members, json5.Member{Key: name, Value: value})
	}
	return workflow.Encode(object)
}
