package platforms

import (
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
)

var all = []config.Platform{config.Telegram, config.Discord, config.Slack, config.WhatsApp}

func style(p config.Platform) *markup.Style { return Open(config.Connection{Platform: p}).Style() }

func TestMarkdownBecomesEachPlatformsMarkup(t *testing.T) {
	// Each has its forms in the order of all.
	for markdown, want := range map[string][4]string{
		"# A\n\n**b** *c* ~~d~~ `e<`": {
			"<b>A</b>\n\n<b>b</b> <i>c</i> <s>d</s> <code>e&lt;</code>", "**A**\n\n**b** *c* ~~d~~ `e<`",
			"*A*\n\n*b* _c_ ~d~ `e&lt;`", "*A*\n\n*b* _c_ ~d~ `e<`",
		},
		"[a](https://x.test/?b&c) https://x.test/a_b": {
			`<a href="https://x.test/?b&amp;c">a</a> https://x.test/a_b`,
			"[a](<https://x.test/?b&c>) https://x.test/a_b",
			"<https://x.test/?b&amp;c|a> https://x.test/a_b",
			"a (https://x.test/?b&c) https://x.test/a_b",
		},
		"a <b>c</b> <@1> [d](!here) 2\\*3 &amp;": {
			"a &lt;b&gt;c&lt;/b&gt; &lt;@1&gt; d (!here) 2*3 &amp;", `a \<b\>c\</b\> \<@1\> d (!here) 2\*3 &`,
			"a &lt;b&gt;c&lt;/b&gt; &lt;@1&gt; d (!here) 2*3 &amp;", "a <b>c</b> <@1> d (!here) 2*3 &",
		},
		"````go\n  a\n```\n````": {
			"<pre><code class=\"language-go\">  a\n```</code></pre>", "```go\n  a\n``\u200b`\u200b\n```",
			"```\n  a\n``\u200b`\u200b\n```", "```\n  a\n``\u200b`\u200b\n```",
		},
		"3. a\n   - b\n4. c\n\n> d\n> e": {
			"3. a\n  • b\n4. c\n\n<blockquote>d\ne</blockquote>", "3. a\n  • b\n4. c\n\n> d\n> e",
			"3. a\n  • b\n4. c\n\n> d\n> e", "3. a\n  • b\n4. c\n\n> d\n> e",
		},
	} {
		for i, p := range all {
			assert.Equal(t, []string{want[i]}, style(p).Render(markdown), p)
		}
	}
}

func TestLongTextIsSplitWithinTheLimitAndLosesNothing(t *testing.T) {
	const family = "👨‍👩‍👧‍👦"
	for unit, markdown := range map[string]string{
		family: strings.Repeat(family, 1500),
		"word": "**" + strings.Repeat("word ", 1499) + "word**",
		"Z":    "[" + strings.Repeat("Z<& ", 1500) + "](https://x.test/" + strings.Repeat("y", 400) + ")",
		"deep": strings.Repeat("> - ", 200) + strings.Repeat("deep\n", 1500),
	} {
		for _, p := range all {
			s := style(p)
			count := 0
			for _, piece := range s.Render(markdown) {
				assert.True(t, utf8.ValidString(piece))
				assert.LessOrEqual(t, len(utf16.Encode([]rune(piece))), s.Limit)
				count += strings.Count(piece, unit)
				if unit == "word" {
					assert.True(t, strings.HasPrefix(piece, s.Bold.Open+unit), piece)
					assert.True(t, strings.HasSuffix(piece, unit+s.Bold.Close), piece)
				}
			}
			assert.Equal(t, 1500, count, "%s on %s", unit, p)
		}
	}
}

func TestAMessageEndsAtAParagraphWhereItCan(t *testing.T) {
	paragraph := strings.TrimSpace(strings.Repeat("some words\n", 120))
	assert.Equal(t, []string{paragraph, paragraph}, style(config.Discord).Render(paragraph+"\n\n"+paragraph))
}
