// Package markup turns Markdown into messages that a chat platform takes.
package markup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// A Mark is what stands before and after a stretch of text.
type Mark struct{ Open, Close string }

// A Style is one platform's markup.
type Style struct {
	Limit                      int // of one message with its markup, in UTF-16 units
	Bold, Italic, Strike, Code Mark
	Quote                      Mark // without one, each line starts with ">"
	Block                      func(language string) Mark
	Link                       func(url string) Mark
	// Escape keeps text from being read as markup. Verbatim does so within code, and for a bare URL.
	Escape, Verbatim func(string) string
	// CommandPrefix is what people write before a command's name, if a slash alone does not reach the bot.
	CommandPrefix string
}

// Command returns a command as people write it on the platform.
func (s *Style) Command(name string) string { return cmp.Or(s.CommandPrefix, "/") + name }

// Around makes a mark that is the same on both sides.
func Around(sign string) Mark { return Mark{sign, sign} }

// Fenced is the code block of a platform that knows no languages.
func Fenced(string) Mark { return Mark{"```\n", "\n```"} }

// BreakFences keeps code from closing the fence around it, by a zero-width space.
func BreakFences(code string) string { return strings.ReplaceAll(code, "```", "``\u200b`\u200b") }

// Unchanged is the escape of a platform that has none.
func Unchanged(text string) string { return text }

// Literal writes one line of any text as Markdown that shows just that.
func Literal(line string) string {
	var out []byte
	for _, c := range []byte(line) {
		if util.IsPunct(c) {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return string(out)
}

// Quoted writes any text as a Markdown code block.
func Quoted(code string) string {
	longest := 2
	for run := range strings.FieldsFuncSeq(code, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + code + "\n" + fence
}

// These keep marks and indents a small part of a message, whatever the input.
const (
	maxURLBytes      = 500
	maxLanguageBytes = 20
	maxIndentBytes   = 24
)

// Render returns the messages for a text, each within the style's limit and whole in its markup.
func (s *Style) Render(markdown string) []string {
	r := &renderer{Style: s, source: []byte(markdown)}
	dialect := goldmark.New(
		goldmark.WithExtensions(extension.Strikethrough, extension.Linkify, extension.Table),
		goldmark.WithParserOptions(parser.WithInlineParsers(util.Prioritized(productParser{}, productPriority))),
	)
	r.blocks(dialect.Parser().Parse(text.NewReader(r.source)), "\n\n")
	return split(r.atoms, s.Limit)
}

// A renderer turns a Markdown document into atoms.
type renderer struct {
	*Style
	source []byte
	atoms  []atom
	marks  []Mark // those in force, outermost first
	indent string
	inLink bool
}

func (r *renderer) within(mark Mark, do func()) {
	outer := r.marks
	if mark != (Mark{}) && !slices.Contains(outer, mark) {
		r.marks = append(slices.Clip(outer), mark)
	}
	do()
	r.marks = outer
}

func (r *renderer) indented(by string, do func()) {
	outer := r.indent
	if len(outer) < maxIndentBytes {
		r.indent += by
	}
	do()
	r.indent = outer
}

// raw adds text that is markup already.
func (r *renderer) raw(text string) { r.atoms = append(r.atoms, atom{text, r.marks}) }

func (r *renderer) write(text string, escape func(string) string) {
	for word := range words(text) {
		r.raw(escape(word))
	}
}

func (r *renderer) newLine(gap string) {
	r.raw(gap)
	if r.indent != "" {
		r.raw(r.indent)
	}
}

func (r *renderer) blocks(parent ast.Node, gap string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if node.PreviousSibling() != nil {
			r.newLine(gap)
		}
		r.block(node)
	}
}

func (r *renderer) block(node ast.Node) {
	switch n := node.(type) {
	case *ast.Heading:
		r.within(r.Bold, func() { r.inlines(n) })
	case *ast.FencedCodeBlock:
		r.code(n, string(n.Language(r.source)))
	case *ast.CodeBlock:
		r.code(n, "")
	case *ast.HTMLBlock:
		html := n.Lines().Value(r.source)
		if n.HasClosure() {
			html = append(html, n.ClosureLine.Value(r.source)...)
		}
		r.write(strings.TrimRight(string(html), "\r\n"), r.Escape)
	case *ast.ThematicBreak:
		r.raw("———")
	case *ast.Blockquote:
		if r.Quote != (Mark{}) {
			r.within(r.Quote, func() { r.blocks(n, "\n\n") })
			return
		}
		r.raw("> ")
		r.indented("> ", func() { r.blocks(n, "\n") })
	case *ast.List:
		r.list(n)
	case *extast.Table:
		r.table(n)
	default:
		r.inlines(n)
	}
}

func (r *renderer) list(list *ast.List) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		if item.PreviousSibling() != nil {
			r.newLine("\n")
		}
		if list.IsOrdered() {
			r.raw(fmt.Sprint(number, ". "))
			number++
		} else {
			r.raw("• ")
		}
		r.indented("  ", func() { r.blocks(item, "\n") })
	}
}

func (r *renderer) code(node ast.Node, language string) {
	oddCharacters := strings.Trim(strings.ToLower(language), "abcdefghijklmnopqrstuvwxyz0123456789+#-")
	if len(language) > maxLanguageBytes || oddCharacters != "" {
		language = ""
	}
	code := strings.TrimRight(string(node.Lines().Value(r.source)), "\r\n")
	r.within(r.Block(language), func() { r.write(code, r.Verbatim) })
}

func (r *renderer) inlines(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			r.write(unescaped(n.Value(r.source)), r.Escape)
			if n.SoftLineBreak() || n.HardLineBreak() {
				r.newLine("\n")
			}
		case *ast.CodeSpan:
			r.codeSpan(n)
		case *ast.Emphasis:
			mark := r.Italic
			if n.Level == 2 {
				mark = r.Bold
			}
			r.within(mark, func() { r.inlines(n) })
		case *extast.Strikethrough:
			r.within(r.Strike, func() { r.inlines(n) })
		case *ast.Link:
			r.link(n, string(n.Destination))
		case *ast.Image:
			r.link(n, string(n.Destination))
		case *ast.AutoLink:
			r.write(string(n.Label(r.source)), r.Verbatim)
		case *ast.RawHTML:
			r.write(string(n.Segments.Value(r.source)), r.Escape)
		default:
			r.inlines(n)
		}
	}
}

// unescaped resolves Markdown's character references and backslashes.
func unescaped(text []byte) string {
	text = util.ResolveNumericReferences(text)
	text = util.ResolveEntityNames(text)
	return string(util.UnescapePunctuations(text))
}

func (r *renderer) codeSpan(span *ast.CodeSpan) {
	var code []byte
	for node := span.FirstChild(); node != nil; node = node.NextSibling() {
		part, ok := node.(*ast.Text)
		if ok {
			code = append(code, part.Value(r.source)...)
		}
	}
	line := strings.ReplaceAll(string(code), "\n", " ")
	if strings.Contains(r.Verbatim(line), r.Code.Close) {
		r.write(line, r.Escape)
		return
	}
	r.within(r.Code, func() { r.write(line, r.Verbatim) })
}

// link writes the address after the text, if it cannot make a link of the two.
func (r *renderer) link(node ast.Node, url string) {
	if !node.HasChildren() || !r.canLinkTo(url) {
		r.inlines(node)
		r.write(" ("+cmp.Or(url, "no address")+")", r.Escape)
		return
	}
	r.inLink = true
	r.within(r.Link(url), func() { r.inlines(node) })
	r.inLink = false
}

// canLinkTo takes only a web address. Any other destination could be a platform's sign for a mention.
func (r *renderer) canLinkTo(url string) bool {
	if r.Link == nil || r.inLink {
		return false
	}
	isWeb := strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://")
	if !isWeb || len(url) > maxURLBytes || strings.ContainsAny(url, "<>|\" \n") {
		return false
	}
	mark := r.Link(url) // escapes can make it much longer than the address
	return len(mark.Open+mark.Close) <= 2*maxURLBytes
}
