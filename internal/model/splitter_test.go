package model

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

var readTool = NewPreamble("", []Tool{{
	Name: "read", Schema: []byte(`{"properties":{"path":{"type":"string"},"limit":{"type":"integer"}}}`),
}})

const (
	hermesCall = `<tool_call>` + "\n" + `{"name": "read", "arguments": {"path":"a"}}` + "\n" + `</tool_call>`
	readA      = `read{"path":"a"}`
)

// splitInto gives the reply that a text makes when it streams in pieces of this many characters, and what was shown.
func splitInto(text string, size int) (*Reply, string) {
	var shown strings.Builder
	req := requestTo("", chat)
	req.Preamble = readTool
	req.OnText = func(s string) { shown.WriteString(s) }
	d := newDraft(&req)
	b := d.open(textBlock, "")
	for runes := []rune(text); len(runes) > 0; {
		n := min(size, len(runes))
		d.write(b, string(runes[:n]))
		runes = runes[n:]
	}
	return d.reply(), shown.String()
}

func reasoningOf(reply *Reply) (reasoning string) {
	for _, part := range reply.Message.GetParts() {
		reasoning += part.GetReasoning().GetText()
	}
	return reasoning
}

var markedTexts = []struct {
	text, reasoning string
	want            []string
}{
	{"<think>hm 好</think>\n\nYes.", "hm 好", []string{"Yes."}},
	{"\n <thinking>a <b></thinking>Yes.", "a <b>", []string{"Yes."}},
	{"<think>a</think>One.\n<think>b</think>\nTwo.", "ab", []string{"One.\nTwo."}},
	{"<think>\nnever closed", "\nnever closed", nil},
	{"<think>" + hermesCall + "</think>No.", hermesCall, []string{"No."}},
	{"<think>hm</think>\n" + hermesCall, "hm", []string{readA}},
	{hermesCall + "\n" + hermesCall + "\n", "", []string{readA, readA}},
	{"Let me look:\n" + hermesCall, "", []string{"Let me look:\n", readA}},
	{"Let me look." + hermesCall, "", []string{"Let me look.", readA}},
	{"```\nx\n```\n" + hermesCall, "", []string{"```\nx\n```\n", readA}},
	{"<tool_call> is a tag.\n" + hermesCall, "", []string{"<tool_call> is a tag.\n", readA}},
	{
		"<tool_call>\n<function=read>\n<parameter=path>\n12\n</parameter>\n<parameter=limit>12</parameter>\n" +
			"</function>\n</tool_call>", "", []string{`read{"path":"12","limit":12}`},
	},
	{"<function=read><parameter=path>a</parameter></function>", "", []string{readA}},
	{`<function=read>{"path":"a"}</function>`, "", []string{readA}},
	{"<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a</arg_value></tool_call>", "", []string{readA}},
	{
		`<minimax:tool_call><invoke name="read"><parameter name="path">a</parameter></invoke></minimax:tool_call>`,
		"", []string{readA},
	},
	{`[TOOL_CALLS][{"name":"read","arguments":{"path":"a"},"id":"x"}]`, "", []string{readA}},
	{`[TOOL_CALLS]read[ARGS]{"path":"a"}[TOOL_CALLS]read[ARGS]{}`, "", []string{readA, "read{}"}},
	{`<|python_tag|>{"name":"read","parameters":{"path":"a"}}`, "", []string{readA}},
	{"{\n  \"name\": \"read\",\n  \"arguments\": {\"path\":\"a\"}\n}", "", []string{readA}},
	{
		`<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path":"a"}` +
			`<|tool_call_end|><|tool_calls_section_end|>`, "", []string{readA},
	},
	{
		`<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>` +
			`{"path":"a"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
		"", []string{readA},
	},
	{`<tool_call>{"name": "read", "arguments": {"path": "a`, "", []string{"read{}!"}},
	{`<tool_call>{"name": "read", "path": "a"}</tool_call>`, "", []string{"read{}!"}},
	{"<tool_call><function=read><parameter=path>a</function></tool_call>", "", []string{"read{}!"}},
	{hermesCall + "\nThe file says hello.", "", []string{"The file says hello.", "read{}!"}},
}

var plainTexts = []string{
	"The <think> tag holds reasoning.",
	"<think> is what it writes first.",
	"It writes <think>a</think> and then answers.",
	"It opens with <think> and closes with\n</think>",
	"```xml\n<think>a</think>\n" + hermesCall + "\n```",
	"````\n```\n" + hermesCall,
	"~~~\n" + hermesCall,
	"Indented:\n\n    " + hermesCall,
	"It writes `" + hermesCall + "`",
	"> " + hermesCall,
	"The format is: " + hermesCall,
	"Like this:\n" + hermesCall + "\nThat is all.",
	hermesCall + " is the format.",
	strings.ReplaceAll(hermesCall, "read", "get_weather"),
	`{"name": "read", "description": "Reads.", "parameters": {}}`,
	`{"name": "Kim", "age": 9}`,
	`{"name":"read","arguments":{}} is a call.`,
	"a < b, [1], {x}.\n<thin",
	"\n",
}

func TestMarkupIsNeverShownHoweverItIsCut(t *testing.T) {
	for _, tc := range markedTexts {
		for _, size := range []int{1, 2, 3, 7, 1000} {
			reply, shown := splitInto(tc.text, size)
			assert.Equal(t, tc.want, outline(reply), "%q in %d", tc.text, size)
			assert.Equal(t, tc.reasoning, reasoningOf(reply), tc.text)
			assert.Equal(t, record.Text(reply.Message), shown, tc.text)
		}
	}
}

func TestTextThatSpeaksOfMarkupStaysText(t *testing.T) {
	for _, text := range plainTexts {
		for _, size := range []int{1, 3, 1000} {
			reply, shown := splitInto(text, size)
			assert.Equal(t, []string{text}, outline(reply))
			assert.Equal(t, text, shown)
		}
	}
}

func TestPlainTextIsNotHeldBack(t *testing.T) {
	for _, text := range []string{"a < b.\n[1] <b>", `{"answer": 4`} {
		var shown string
		s := &splitter{tools: readTool, show: func(piece string) { shown += piece }}
		for _, r := range text {
			s.write(string(r))
		}
		assert.Equal(t, text, shown)
	}
}

func TestReasoningWhoseOpeningTagWasInThePromptIsNotDelivered(t *testing.T) {
	reply, _ := splitInto("Let me see.\n</think>\n\nYes.", 3)
	assert.Equal(t, []string{"Yes."}, outline(reply))
	assert.Equal(t, "Let me see.\n", reasoningOf(reply))
}

func TestMarkupIsSortedInEveryProtocol(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Say("<think>let me see</think> On it.\n"+hermesCall))
		reply, shown := r.askAndWatch()
		assert.Equal(t, []string{"On it.\n", readA}, outline(reply))
		assert.Equal(t, "On it.\n", shown)
		r.follow(reply)
		assert.Len(t, r.sent().Messages[1].Calls, 1)
	})
}

func TestWrittenCallDoesNotRunForAModelThatMakesRealOnes(t *testing.T) {
	both := answering(t, chat, scripted.Response{Text: hermesCall, Calls: []scripted.ToolCall{scripted.Yield()}})
	assert.Equal(t, []string{"read{}!", "sessions_yield{}"}, outline(both.ask()))

	quoting := answering(t, messages, scripted.Say("The page ends with:\n"+hermesCall))
	quoting.Model.ID = "claude-opus-5-6"
	assert.Equal(t, []string{"The page ends with:\n", "read{}!"}, outline(quoting.ask()))

	quoting.Preamble = nil
	assert.Equal(t, []string{"The page ends with:\n" + hermesCall}, outline(quoting.ask()), "no tool is offered")
}

func FuzzSplitter(f *testing.F) {
	for _, tc := range markedTexts {
		f.Add(tc.text)
	}
	for _, text := range plainTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, _ := splitInto(text, len(text)+1)
		cut, shown := splitInto(text, 1)
		require.Equal(t, outline(whole), outline(cut))
		require.Equal(t, reasoningOf(whole), reasoningOf(cut))
		require.True(t, utf8.ValidString(shown) && utf8.ValidString(reasoningOf(cut)))
		require.True(t, strings.HasSuffix(shown, record.Text(cut.Message)))
	})
}
