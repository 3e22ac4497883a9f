package markup

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func rendered(markdown string) string {
	style := &Style{
		Limit: 4000, Bold: Mark{"<b>", "</b>"}, Italic: Mark{"<i>", "</i>"}, Block: Fenced,
		Escape: Unchanged, Verbatim: Unchanged,
	}
	return strings.Join(style.Render(markdown), "")
}

func TestStarsBetweenOperandsAreNoEmphasis(t *testing.T) {
	for _, text := range []string{"2*3*4", "x**2 + y**2", "(a+b)*c*(d+e)"} {
		assert.Equal(t, text, rendered(text))
	}
	assert.Equal(t, "<b>2*3</b> <i>a</i> 这是<b>重点</b>内容", rendered("**2*3** *a* 这是**重点**内容"))
}

func TestANarrowTableIsAGridAndAWideOneGoesRowByRow(t *testing.T) {
	assert.Equal(t, "```\ncity  n\n----  -\n東京  1\nRom\n```", rendered("|city|n|\n|-|-|\n|東京|**1**|\n|Rom|"))

	long := strings.Repeat("x", maxGridWidth)
	assert.Equal(t, "<b>a:</b> <i>1</i>\n<b>b:</b> "+long+"\n\n<b>b:</b> 2 | extra",
		rendered("| a | b |\n|---|---|\n| *1* | "+long+" |\n| | 2 | extra |"))
}

func TestALiteralShowsAsItIs(t *testing.T) {
	const name = `__init__ [a](b) *c* &amp; \.py`
	assert.Equal(t, name, rendered(Literal(name)))
}
