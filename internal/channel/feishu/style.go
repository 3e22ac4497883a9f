package feishu

import (
	"regexp"
	"strings"

	"github.com/brood-agents/brood/internal/channel/markup"
)

const fence = "```"

// Style is the CommonMark that a rich-text message takes.
func (*App) Style() *markup.Style {
	return &markup.Style{
		// A request has at most 30 KB, and a character up to 7 bytes as JSON within JSON.
		Limit:  4000,
		Bold:   markup.Around("**"),
		Italic: markup.Around("*"),
		Strike: markup.Around("~~"),
		Code:   markup.Around("`"),
		Block: func(language string) markup.Mark {
			return markup.Mark{Open: fence + language + "\n", Close: "\n" + fence}
		},
		Link: func(url string) markup.Mark {
			return markup.Mark{Open: "[", Close: "](" + parentheses.Replace(url) + ")"}
		},
		Escape:   markup.Backslashed("\\*_~`|<>[]#&"),
		Verbatim: markup.BreakFences,
	}
}

var (
	parentheses = strings.NewReplacer("(", "%28", ")", "%29")
	// mentionTag is Feishu's addition to Markdown, of which it does not say whether a backslash or code disarms it.
	mentionTag = regexp.MustCompile(`(?i)<(at\b)`)
	lineEnds   = regexp.MustCompile(`\n+`)
)

// A post is the content of a rich-text message. Feishu shows its one language to everyone.
type post struct {
	Body struct {
		Rows [][]element `json:"content"`
	} `json:"zh_cn"`
}

func postOf(text string) (p post) {
	text = mentionTag.ReplaceAllString(withHardBreaks(text), "<\u200b$1")
	p.Body.Rows = [][]element{{{Tag: tagMarkdown, Text: text}}}
	return p
}

// withHardBreaks keeps lines apart that CommonMark would join, by two spaces at their end.
// The style lets three backticks through only as a fence, so every other stretch between them is code.
func withHardBreaks(text string) string {
	stretches := strings.Split(text, fence)
	for i := 0; i < len(stretches); i += 2 {
		stretches[i] = lineEnds.ReplaceAllStringFunc(stretches[i], func(ends string) string {
			if ends == "\n" {
				return "  \n"
			}
			return ends
		})
	}
	return strings.Join(stretches, fence)
}
