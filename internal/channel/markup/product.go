package markup

import (
	"bytes"
	"unicode"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// productPriority puts productParser ahead of the parser of emphasis.
const productPriority = 499

// productParser keeps the stars in 2*3*4 and x**2 as text. Markdown would take them for emphasis.
type productParser struct{}

func (productParser) Trigger() []byte { return []byte{'*'} }

func (productParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, segment := block.PeekLine()
	rest := bytes.TrimLeft(line, "*")
	if len(rest) == 0 || !isOperand(block.PrecendingCharacter(), ')') || !isOperand(rune(rest[0]), '(') {
		return nil
	}
	stars := len(line) - len(rest)
	block.Advance(stars)
	return ast.NewTextSegment(segment.WithStop(segment.Start + stars))
}

// isOperand takes only ASCII, since scripts without spaces have their emphasis between letters.
func isOperand(r, bracket rune) bool {
	return r == bracket || r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}
