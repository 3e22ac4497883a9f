//go:build external

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

// openReply shows a conversation whose one reply is a text.
func openReply(t *testing.T, text string) *browser {
	b := openBrowser(rig.Start(t, rig.Options{Script: func(*scripted.Call) scripted.Response {
		return scripted.Say(text)
	}}))
	b.signIn()
	b.openChatOf(b.Ask("Show me."))
	b.see(".markdown", "")
	return b
}

func TestConsoleMarkdownHasItsShapes(t *testing.T) {
	t.Parallel()
	b := openReply(t, "# Title\n\nSome **bold**, *slanted*, ~~gone~~ and `a < b` &amp; \\*more\\*.\n\n"+
		"3. three\n4. four\n   - inner\n\n- [x] done\n- [ ] open\n\n> A quote\n\n---\n\n"+
		"| Name | Sum |\n|---|--:|\n| **tea** | 12 |\n\n"+
		"```go\nif a < b {\n\t"+strings.Repeat("long(); ", 40)+"\n}\n```")
	for selector, text := range map[string]string{
		"h3": "Title", "p strong": "bold", "em": "slanted", "del": "gone", "p code": "a < b", "p": "& *more*.",
		"ol[start='3'] ul li": "inner", "li:has(input:checked)": "done", "blockquote": "A quote", "hr": "",
		"th[data-align=right]": "Sum", "td strong": "tea", "pre": "if a < b {\n\tlong();",
	} {
		b.see(".markdown "+selector, text)
	}
	b.checkLooks("chat-markdown")
}

func TestConsoleMarkdownRunsAndLoadsNothing(t *testing.T) {
	t.Parallel()
	const block = `<script>window.ran = true</script>`
	const inline = `<img src="/x" onerror="window.ran = true">`
	b := openReply(t, block+"\n\nA tag "+inline+" in a line.\n\n"+
		"[web](https://example.com/a) <mailto:ann@example.com> ![chart](http://example.com/c.png)\n\n"+
		"[script](javascript:window.ran=true) [mixed](JaVa&#x53;cript:1) [data](data:text/html,x) "+
		"[own](/v1/runs) [page](#/keys) [bare](//example.com) ![inline](data:image/png;base64,AA==)")
	b.see(".markdown", block)
	b.see(".markdown", inline)
	b.see(".markdown p", "script mixed data own page bare Image: inline")
	assert.Equal(t, []string{
		"web https://example.com/a noopener noreferrer",
		"mailto:ann@example.com mailto:ann@example.com noopener noreferrer",
		"Image: chart http://example.com/c.png noopener noreferrer",
	}, evaluate[[]string](b,
		`[...document.querySelectorAll(".markdown a")].map((a) => [a.textContent, a.href, a.rel].join(" "))`))
	assert.False(t, evaluate[bool](b, `"ran" in window || document.querySelector("main script, main img") !== null`))
}

func TestConsoleMarkdownThatIsTooIntricateIsShownAsWritten(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{}))
	b.signIn()
	isRead := func(script string) bool {
		return await[bool](b, `import("/console/markdown/lex.js").then(({lex}) => lex(%s) !== undefined)`, script)
	}
	assert.True(t,
		isRead(`"## A part\n\nSome **words** and a [link](https://example.com).\n\n- a\n- b\n\n".repeat(900)`))
	for _, script := range []string{
		`"*a ".repeat(60_000)`,
		`"[a](".repeat(40_000)`,
		`"> ".repeat(20_000) + "deep"`,
		`"- ".repeat(20_000) + "deep"`,
		`"|a".repeat(9000) + "|\n" + "|-".repeat(9000) + "|\n" + "a\n".repeat(9000)`,
		`"word ".repeat(200_000)`,
	} {
		assert.False(t, isRead(script), script)
	}

	text := strings.Repeat("> ", 100) + "**deep**"
	b = openReply(t, text)
	assert.Equal(t, []string{text}, b.texts(".markdown"))
}
