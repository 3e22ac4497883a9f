package terminal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

const columnGap = "  "

// A Column says how one column of a table looks, and how it gives way on a narrow terminal.
type Column struct {
	Title      string
	AlignRight bool
	// MinWidth is the width down to which the column is cut before any column is left out. With 0 it is not cut.
	MinWidth int
	// DropOrder says when the column is left out: 1 goes first, then 2, and so on. With 0 it always stays.
	DropOrder int
}

// A Cell holds text that is already safe to print.
type Cell struct {
	Text   string
	Colour Colour
}

// A Table fits itself to the width of a terminal.
type Table struct {
	columns []Column
	rows    [][]Cell
}

// NewTable returns a table with no rows.
func NewTable(columns ...Column) *Table { return &Table{columns: columns} }

// Add adds a row of any values, each made safe and put on one line.
func (t *Table) Add(values ...any) {
	row := make([]Cell, len(values))
	for i, value := range values {
		row[i].Text = OneLine(fmt.Sprint(value))
	}
	t.AddCells(row)
}

// AddCells adds a row as it is.
func (t *Table) AddCells(row []Cell) { t.rows = append(t.rows, row) }

// Len counts the rows, without the header.
func (t *Table) Len() int { return len(t.rows) }

// Print prints the table to fit w.
func (t *Table) Print(w io.Writer) error {
	width, _ := Size(w)
	return PrintLines(w, t.Lines(width))
}

// Lines lays the table out for a terminal of this width, or whole and without colour if width is 0.
func (t *Table) Lines(width int) []string {
	onTerminal := width > 0
	widths := t.fullWidths()
	if onTerminal {
		t.narrow(widths, width)
	}
	header := make([]Cell, len(t.columns))
	for i, column := range t.columns {
		header[i] = Cell{column.Title, Faint}
	}
	lines := []string{t.formatRow(header, widths, onTerminal)}
	for _, row := range t.rows {
		lines = append(lines, t.formatRow(row, widths, onTerminal))
	}
	return lines
}

func (t *Table) fullWidths() []int {
	widths := make([]int, len(t.columns))
	for i, column := range t.columns {
		widths[i] = len(column.Title)
		for _, row := range t.rows {
			widths[i] = max(widths[i], displaywidth.String(row[i].Text))
		}
	}
	return widths
}

// narrow lowers widths until they fit within limit. A column that is left out gets the width 0.
func (t *Table) narrow(widths []int, limit int) {
	// spare is how much can be cut from a column.
	spare := func(i int) int {
		if t.columns[i].MinWidth == 0 {
			return 0
		}
		return max(0, widths[i]-t.columns[i].MinWidth)
	}
	excess := -len(columnGap) - limit
	allSpare := 0
	order := make([]int, len(widths))
	for i := range widths {
		order[i] = i
		excess += widths[i] + len(columnGap)
		allSpare += spare(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return t.columns[a].DropOrder - t.columns[b].DropOrder })
	for _, i := range order {
		if excess > allSpare && t.columns[i].DropOrder > 0 {
			excess -= widths[i] + len(columnGap)
			allSpare -= spare(i)
			widths[i] = 0
		}
	}
	for range excess {
		roomiest := slices.MaxFunc(order, func(a, b int) int { return cmp.Or(spare(a)-spare(b), widths[a]-widths[b]) })
		widths[roomiest]--
	}
}

func (t *Table) formatRow(row []Cell, widths []int, coloured bool) string {
	var texts []string
	for i, cell := range row {
		if widths[i] <= 0 {
			continue
		}
		text := Cut(cell.Text, widths[i])
		padding := strings.Repeat(" ", max(0, widths[i]-displaywidth.String(text)))
		if coloured {
			text = cell.Colour.Paint(text)
		}
		if t.columns[i].AlignRight {
			texts = append(texts, padding+text)
		} else {
			texts = append(texts, text+padding)
		}
	}
	return strings.TrimRight(strings.Join(texts, columnGap), " ")
}
