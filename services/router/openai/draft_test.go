package openai

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A textLog writes a message as <text>, or as <text! if it is not whole.
type textLog struct {
	streamForm
	strings.Builder
}

func (l *textLog) openText(string)     { l.WriteString("<") }
func (l *textLog) addText(text string) { l.WriteString(strings.Replace(text, restartNotice, "~", 1)) }
func (l *textLog) closeText(_ *storev1.Item, whole bool) {
	l.WriteString(map[bool]string{true: ">", false: "!"}[whole])
}

func write(d *draft, attempt, offset int32, texts ...string) {
	for _, text := range texts {
		d.add(&broodv1.TextDelta{Seq: d.seq, Attempt: attempt, Offset: offset, Text: text})
		offset += int32(len(text))
	}
}

func TestADraftNeverSendsTextTwiceUnmarked(t *testing.T) {
	said := func(text string, cutOff bool) *broodv1.Message {
		message := record.NewMessage(record.Assistant, text)
		message.CutOff = cutOff
		return message
	}
	for name, test := range map[string]struct {
		then        func(*draft) // follows the text "one two"
		reply, want string
	}{
		"the rest comes with the reply": {func(*draft) {}, "one two three", "<one two three>"},
		"a delta is lost":               {func(d *draft) { write(d, 1, 9, " 4") }, "one two 3 4", "<one two 3 4>"},
		"the same is written again": {
			func(d *draft) { write(d, 2, 0, "on", "e two 3", " 4") }, "one two 3 4", "<one two 3 4>",
		},
		"another text is written": {func(d *draft) { write(d, 2, 0, "one", " 2") }, "one 2 3", "<one two~!<one 2 3>"},
		"a lost worker goes on": {
			func(d *draft) {
				write(d, 2, 0, "one")
				write(d, 1, 0, "stale")
			}, "one two", "<one two>",
		},
		"another text is committed": {func(*draft) {}, "other", "<one two~!<other>"},
		"it was commentary":         {func(d *draft) { d.commit(said("one two.", false)) }, "end", "<one two.><end>"},
		"it was the last words":     {func(d *draft) { d.commit(said("one two.", false)) }, "one two.", "<one two.>"},
		"a note took its place":     {func(d *draft) { d.commit(&broodv1.Message{}) }, "end", "<one two~!<end>"},
		"it was cut off": {
			func(d *draft) {
				d.commit(said("one two ", true))
				d.begin(3, false)
				write(d, 1, 0, "two three")
			}, "one two three", "<one two three>",
		},
	} {
		log := &textLog{}
		d := &draft{rec: &storev1.Response{}, stream: log}
		d.begin(1, false)
		write(d, 1, 0, "one", " two")
		test.then(d)
		d.finish(test.reply)
		assert.Equal(t, test.want, log.String(), name)
		last := d.rec.GetOutput()[len(d.rec.GetOutput())-1]
		assert.Equal(t, test.reply, textOfItem(last), name)
		assert.False(t, last.GetCommentary(), name)
	}
}
