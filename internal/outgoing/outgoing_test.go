package outgoing

import (
	"strings"
	"testing"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"

	"github.com/stretchr/testify/assert"
)

var cleaned = map[string]string{
	"**NO_REPLY**":                             "",
	"ANNOUNCE_SKIP":                            "",
	"`HEARTBEAT_OK`.":                          "",
	"[[reply_to_current]] NO_REPLY":            "",
	"It leaves at 9:14.\n\nNO_REPLY":           "It leaves at 9:14.",
	"Saved 👍 **NO_REPLY**\n":                   "Saved 👍",
	"NO_REPLY\nOne more thing.":                "One more thing.",
	"HEARTBEAT_OK. The disk is full.":          "The disk is full.",
	"[[reply_to_current]] Here it is.":         "Here it is.",
	"Done. [[ reply_to: 41 ]] Anything else?":  "Done. Anything else?",
	"Listen.\n[[audio_as_voice]]\nREPLY_SKIP!": "Listen.",
}

var untouched = []string{
	" spaces stay \n", "I say NO_REPLY", "NO_REPLY means nothing is sent", "The word is `NO_REPLY`.",
	"state = NO_REPLY",
	"So:\n```\nNO_REPLY\n```", "Write `[[reply_to_current]]` first.", "[[1, 2], [3, 4]] and [[a wiki link]]",
}

func TestControlWordsAreTakenOutUnlessTheyAreSpokenOf(t *testing.T) {
	for text, want := range cleaned {
		assert.Equal(t, want, Clean(text), text)
	}
	for _, text := range untouched {
		assert.Equal(t, text, Clean(text))
	}
}

func TestNothingIsStreamedThatIsLaterTakenOut(t *testing.T) {
	stream := func(text string, chunk int) (shown string) {
		for end := 0; end < len(text); {
			end = min(end+chunk, len(text))
			shown += Streamable(text[len(shown):end], shown == "")
		}
		return shown
	}
	for chunk := 1; chunk < 20; chunk++ {
		for text, want := range cleaned {
			shown := stream(text, chunk)
			assert.True(t, strings.HasPrefix(want, shown), "%q in chunks of %d showed %q", text, chunk, shown)
		}
		assert.Equal(t, "No, [[1]] is **Not** it.", stream("No, [[1]] is **Not** it.", chunk))
	}
}

func TestWhatEachReaderGetsAtTheEnd(t *testing.T) {
	job, heartbeat := &storev1.Scheduled{}, &storev1.Scheduled{Heartbeat: true, AckMaxChars: 300}
	long := strings.Repeat("The disk is full. ", 20) + "Act now."
	sent := []string{"Rain at  noon.", "Take a coat."}
	type outcome struct {
		reply, say string
		silent     bool
	}
	for _, test := range []struct {
		reader Reader
		text   string
		want   outcome
	}{
		{Reader{}, "Yes.\n\nNO_REPLY", outcome{reply: "Yes."}},
		{Reader{}, "NO_REPLY", outcome{reply: "NO_REPLY", silent: true}},
		{Reader{Scheduled: job}, "No new mail.\n\nNO_REPLY", outcome{reply: "No new mail.\n\nNO_REPLY", silent: true}},
		{Reader{Scheduled: job}, long + "\nNO_REPLY", outcome{reply: long}},
		{Reader{Scheduled: job}, "Two new mails. HEARTBEAT_OK", outcome{reply: "Two new mails."}},
		{
			Reader{Scheduled: heartbeat}, "All quiet. `HEARTBEAT_OK`",
			outcome{reply: "All quiet. `HEARTBEAT_OK`", silent: true},
		},
		{Reader{Scheduled: heartbeat}, "[[reply_to_current]] Disk full.", outcome{reply: "Disk full."}},
		{Reader{Scheduled: heartbeat, Sent: sent}, "Rain at noon.", outcome{reply: "HEARTBEAT_OK", silent: true}},
		{Reader{Sent: sent}, "Rain at noon.\n", outcome{reply: "Rain at noon.\n", silent: true}},
		{Reader{Sent: sent}, "Rain at noon.\nTake a coat.\n\nBye.",
			outcome{reply: "Rain at noon.\nTake a coat.\n\nBye.", say: "Bye."}},
		{Reader{Sent: sent}, "Take a coat. Or not.", outcome{reply: "Take a coat. Or not."}},
	} {
		finish := test.reader.Finish(test.text)
		assert.Equal(t, test.want, outcome{finish.GetReply(), finish.GetSay(), finish.GetSilent()}, test.text)
		if test.reader.Scheduled.GetHeartbeat() {
			_, quiet := Alert(finish.GetReply(), 300)
			assert.Equal(t, test.want.silent, quiet, "the heartbeat service reads %q as the worker did", test.text)
		}
	}
}

func TestOnlyAPersonWhoWaitsIsSentTextBesideCalls(t *testing.T) {
	assert.Equal(t, "At 9:14.", Reader{}.Aside("[[reply_to_current]] At 9:14."))
	assert.Empty(t, Reader{Sent: []string{"At 9:14."}}.Aside("At 9:14."))
	assert.Empty(t, Reader{}.Aside("\n\n"))
	assert.Empty(t, Reader{Scheduled: &storev1.Scheduled{}}.Aside("Let me look."))
}

func TestPiecesJoinWhereverTheCutFell(t *testing.T) {
	for _, whole := range []string{
		"It was a dark and stormy night; the rain fell in torrents,\n\n  except at occasional intervals.",
		"| 1 | yes | yes | yes | yes | yes |\n| 2 | yes | yes | yes | yes | yes |\n| 3 | no |",
		"ある日の暮方の事である。一人の下人が、羅生門の下で雨やみを待っていた。",
	} {
		for cut := range whole {
			soFar := whole[:cut]
			seam := Seam(soFar)
			assert.True(t, seam != "" || cut < 2*minSeam, "%q has a seam", soFar)
			assert.Equal(t, whole, Join(soFar, whole[cut:]), "the model simply goes on")
			if seam != "" {
				assert.Equal(t, whole, Join(soFar, "…"+whole[strings.Index(whole, seam):]), "it repeats the seam")
				assert.Equal(t, whole, Join(soFar, whole), "it starts again")
			}
		}
	}
}

func TestTextThatRepeatsItselfLosesNothing(t *testing.T) {
	piece := strings.Repeat("on and on ", 100)
	assert.Equal(t, piece+piece, Join(piece, piece))
}
