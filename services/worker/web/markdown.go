package web

import (
	"io"
	"slices"
	"strings"

	htmltomarkdown "github.com/JohannesKaufmann/html-to-markdown/v2"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxNesting bounds lists and quotes, each level of which indents every line within.
const maxNesting = 8

func markdown(page io.Reader, address string) (title, text string, err error) {
	doc, err := html.Parse(page)
	if err != nil {
		return "", "", err
	}
	for n := range doc.Descendants() {
		if n.DataAtom == atom.Title && n.FirstChild != nil {
			title = strings.Join(strings.Fields(n.FirstChild.Data), " ")
			break
		}
	}
	simplify(doc, 0)
	converted, err := htmltomarkdown.ConvertNode(doc, converter.WithDomain(address))
	return title, string(converted), err
}

// simplify drops what a reader would not see, and makes a table's rows into
// lines. A Markdown table is a full grid, which can be far larger than its page.
func simplify(parent *html.Node, nesting int) {
	for _, n := range slices.Collect(parent.ChildNodes()) {
		if unseen(n) {
			parent.RemoveChild(n)
			continue
		}
		within := nesting
		switch n.DataAtom {
		case atom.Tr:
			n.Data, n.DataAtom = "div", atom.Div
		case atom.Td, atom.Th:
			n.AppendChild(&html.Node{Type: html.TextNode, Data: " | "})
		case atom.Ul, atom.Ol, atom.Blockquote:
			within++
			if within > maxNesting {
				n.Data, n.DataAtom = "div", atom.Div
			}
		default:
		}
		simplify(n, within)
	}
}

func unseen(n *html.Node) bool {
	return n.DataAtom == atom.Svg || n.DataAtom == atom.Template || n.DataAtom == atom.Nav ||
		slices.ContainsFunc(n.Attr, hidesElement)
}

// hidesElement also holds for an inline image, whose source is long and says nothing.
func hidesElement(a html.Attribute) bool {
	switch a.Key {
	case "src":
		return strings.HasPrefix(a.Val, "data:")
	case "style":
		return strings.Contains(strings.ToLower(strings.ReplaceAll(a.Val, " ", "")), "display:none")
	default:
		return a.Key == "hidden"
	}
}
