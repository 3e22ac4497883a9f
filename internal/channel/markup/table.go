package markup

import (
	"bytes"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
)

const (
	// maxGridWidth is about what a phone shows of a code block. A grid whose lines wrap cannot be read.
	maxGridWidth = 44
	columnGap    = "  "
)

// plain has no markup at all.
var plain = &Style{Escape: Unchanged, Verbatim: Unchanged}

// table shows a narrow table as a grid in a code block, and a wide one row by row. No platform has tables.
func (r *renderer) table(table *extast.Table) {
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var texts []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			text := r.plainCell(cell)
			widths[len(texts)] = max(widths[len(texts)], displaywidth.String(text))
			texts = append(texts, text)
		}
		rows = append(rows, texts)
	}
	var rule []string
	for _, width := range widths {
		rule = append(rule, strings.Repeat("-", width))
	}
	if len(rows) > 1 && len(strings.Join(rule, columnGap)) > maxGridWidth {
		r.rowByRow(table, rows)
		return
	}
	lines := []string{gridLine(rows[0], widths, table.Alignments), strings.Join(rule, columnGap)}
	for _, row := range rows[1:] {
		lines = append(lines, gridLine(row, widths, table.Alignments))
	}
	r.within(r.Block(""), func() { r.write(strings.Join(lines, "\n"), r.Verbatim) })
}

func gridLine(cells []string, widths []int, alignments []extast.Alignment) string {
	padded := make([]string, len(cells))
	for i, cell := range cells {
		padding := strings.Repeat(" ", widths[i]-displaywidth.String(cell))
		padded[i] = cell + padding
		if alignments[i] == extast.AlignRight {
			padded[i] = padding + cell
		}
	}
	return strings.TrimRight(strings.Join(padded, columnGap), " ")
}

// rowByRow gives each row a paragraph, in which each cell is a line after its column's name. texts has the plain cells.
func (r *renderer) rowByRow(table *extast.Table, texts [][]string) {
	names := texts[0]
	gap := ""
	row := table.FirstChild()
	for _, cells := range texts[1:] {
		row = row.NextSibling()
		cell := row.FirstChild()
		for i, text := range cells {
			if text != "" {
				r.namedCell(gap, names[i], cell)
				gap = "\n"
			}
			cell = cell.NextSibling()
		}
		gap = "\n\n"
	}
}

func (r *renderer) namedCell(gap, name string, cell ast.Node) {
	if gap != "" {
		r.newLine(gap)
	}
	if name != "" {
		r.within(r.Bold, func() { r.write(name+":", r.Escape) })
		r.raw(" ")
	}
	r.cell(cell)
}

func (r *renderer) plainCell(cell ast.Node) string {
	text := &renderer{Style: plain, source: r.source}
	text.cell(cell)
	return join(text.atoms)
}

// cell gives a row's last cell whatever the row has beyond the header's columns, which Markdown would drop.
func (r *renderer) cell(cell ast.Node) {
	r.inlines(cell)
	if cell.NextSibling() != nil || cell.Lines().Len() == 0 {
		return
	}
	beyond, _, _ := bytes.Cut(r.source[cell.Lines().At(0).Stop:], []byte("\n"))
	r.write(strings.TrimRight(string(beyond), "| \t\r"), r.Escape)
}
