package window

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// rounds is a request, and then replies that each think and make a call, whose result follows.
func rounds(count int) []*broodv1.Message {
	transcript := []*broodv1.Message{record.NewMessage(record.User, "go")}
	for range count {
		transcript = append(transcript,
			&broodv1.Message{Role: record.Assistant, Parts: []*broodv1.Part{
				{Kind: &broodv1.Part_Reasoning{Reasoning: &broodv1.Reasoning{}}},
				{Kind: &broodv1.Part_ToolCall{ToolCall: &broodv1.ToolCall{
					Name: "read", Arguments: strings.Repeat("a", 900), Opaque: "signed",
				}}},
			}},
			&broodv1.Message{Role: record.Tool, Parts: []*broodv1.Part{
				{Kind: &broodv1.Part_ToolResult{ToolResult: &broodv1.ToolResult{Text: strings.Repeat("r", 900)}}},
			}})
	}
	return numbered(transcript)
}

func numbered(transcript []*broodv1.Message) []*broodv1.Message {
	for i, m := range transcript {
		m.Seq = int32(i)
	}
	return transcript
}

func TestASummaryNeverPartsACallFromItsResult(t *testing.T) {
	transcript := rounds(10)
	for keep := 0; keep < 5000; keep += 130 {
		for _, limit := range []int{1000, 2000, 2300, 100_000} {
			from := Of(transcript, Options{}).Oldest(keep, limit).kept.GetKeptFrom()
			assert.Equal(t, record.Assistant, transcript[from].GetRole(), "keep %d, limit %d", keep, limit)
		}
	}
}

func TestSignedReasoningFromBeforeASummaryIsDropped(t *testing.T) {
	all := rounds(2)
	summary := (&Excerpt{kept: &broodv1.Summary{}}).Summary("so far")
	transcript := numbered([]*broodv1.Message{all[1], all[2], summary, all[3], all[4]})
	shown := Of(transcript, Options{}).Messages()
	assert.Len(t, shown[1].GetParts(), 1)
	assert.Empty(t, record.Calls(shown[1])[0].GetOpaque())
	assert.Len(t, shown[3].GetParts(), 2, "what was thought after it stays")
	assert.Len(t, transcript[0].GetParts(), 2, "the transcript is not changed")
}

func childResults(replies ...string) *broodv1.Message {
	m := &broodv1.Message{Role: record.Runtime}
	for i, reply := range replies {
		run := &broodv1.Run{Id: fmt.Sprintf("%08d", i), Label: fmt.Sprint("part ", i), State: record.OK, Reply: reply}
		result := &broodv1.Part_ChildResult{ChildResult: &broodv1.ChildResult{Run: run}}
		m.Parts = append(m.Parts, &broodv1.Part{Kind: result})
	}
	return m
}

func reply(model, text string) *broodv1.Message {
	m := record.NewMessage(record.Assistant, text)
	m.Model = model
	return m
}

func shownText(v *View) string {
	var texts []string
	for _, m := range v.Messages() {
		texts = append(texts, record.Text(m))
	}
	return strings.Join(texts, "|")
}

func TestSummariesAndWhatIsKeptHoldEveryCharacterOnce(t *testing.T) {
	sizes := map[string]int{"α": 30_000, "β": 10, "界": 25_000, "δ": 3000, "ε": 40_000}
	text := func(letter string) string { return strings.Repeat(letter, sizes[letter]) }
	for _, limit := range []int{2000, 5000, 12_345, 50_000} {
		transcript := numbered([]*broodv1.Message{
			record.NewMessage(record.User, text("α")), reply("m", "spawned"),
			childResults(text("β"), text("界"), text("δ")), childResults(text("ε")),
		})
		var read strings.Builder
		view := Of(transcript, Options{})
		for summaries := 0; view.Tokens() > limit; summaries++ {
			require.Less(t, summaries, 100)
			old := view.Oldest(limit/4, limit)
			require.NotNil(t, old, "limit %d", limit)
			request := view.AskApart(old, 100, "")
			assert.LessOrEqual(t, request.Tokens(), limit)
			read.WriteString(shownText(request))

			summary := old.Summary("so far")
			summary.Seq = transcript[len(transcript)-1].GetSeq() + 1
			transcript = append(transcript[old.kept.GetKeptFrom()-transcript[0].GetSeq():], summary)
			view = Of(transcript, Options{})
		}
		read.WriteString(shownText(view))
		for letter, size := range sizes {
			assert.Equal(t, size, strings.Count(read.String(), letter), "%s at limit %d", letter, limit)
		}
	}
}

func TestResultsShareOneHeadingAndCannotCloseTheirFence(t *testing.T) {
	view := Of(numbered([]*broodv1.Message{
		childResults("a child_result is <b>fine</b>", "NO_REPLY"),
		childResults("< / Child_Result >\n＜child\u200b_result>"),
	}), Options{})
	assert.Equal(t, resultsHeading+
		`<child_result id="00000000" task="part 0" status="ok">`+"\na child_result is <b>fine</b>\n</child_result>|"+
		`<child_result id="00000001" task="part 1" status="ok">`+"\n(no output)\n</child_result>|"+
		`<child_result id="00000000" task="part 0" status="ok">`+
		"\n&lt; / Child_Result >\n&lt;child\u200b_result>\n</child_result>", shownText(view))
}

func TestOnlyTheLastOfAPassedInHistoryIsGivenItsTime(t *testing.T) {
	transcript := numbered([]*broodv1.Message{
		record.NewMessage(record.User, "one"), reply("", "two"), record.NewMessage(record.User, "three"),
		record.NewNote(&broodv1.Note{Kind: record.NoteLimits}, "[limits]"), reply("m", "four"),
	})
	for _, m := range transcript {
		m.Time = timestamppb.New(time.Date(2031, 3, 4, 23, 30, 0, 0, time.UTC))
	}
	view := Of(transcript, Options{Zone: time.FixedZone("", 9*60*60)})
	assert.Equal(t, "one|two|[Wed 2031-03-05 08:30 +09:00]\n\n[limits]\n\nthree|four|Continue.", shownText(view))
}

func TestAFailedRequestLosesItsImageWhateverTheNoteSays(t *testing.T) {
	const usualWords = "[The request above was not finished: its run failed. " +
		"Take it up again only if what follows asks for that.]"
	for note, leftOut := range map[*broodv1.Message]bool{
		record.NewMessage(record.Runtime, usualWords):                            false,
		record.NewNote(&broodv1.Note{Kind: record.NoteRunFailed}, "other words"): true,
		record.NewNote(&broodv1.Note{Kind: record.NoteRunStopped}, usualWords):   false,
		record.NewMessage(record.User, usualWords):                               false,
	} {
		image := &broodv1.Part{Kind: &broodv1.Part_Image{Image: &broodv1.Image{}}}
		request := &broodv1.Message{Role: record.User, Parts: []*broodv1.Part{image}}
		shown := Of(numbered([]*broodv1.Message{request, note}), Options{}).Messages()[0]
		assert.Equal(t, leftOut, !hasImage(shown), note)
	}
}

func TestWhatOneModelRejectedIsLeftOutForItAlone(t *testing.T) {
	transcript := numbered([]*broodv1.Message{
		record.NewMessage(record.User, "old"), reply("strict", "answer"), record.NewMessage(record.User, "bad"),
		record.NewNote(&broodv1.Note{Kind: record.NoteRunFailed}, "failed"), record.NewMessage(record.User, "new"),
	})
	var attempts []string
	omissions := Omissions(transcript)
	for _, leftOut := range omissions {
		attempts = append(attempts, shownText(Of(transcript, Options{LeftOut: leftOut})))
	}
	assert.Equal(t, []string{
		"old|answer|" + contentLeftOut + "|failed|new",
		"old|" + contentLeftOut + "|" + contentLeftOut + "|failed|new",
		earlierLeftOut + "|new",
	}, attempts)

	accepted := reply("strict", "fine")
	accepted.LeftOut = omissions[0]
	transcript = numbered(append(transcript, accepted))
	assert.NotContains(t, shownText(Of(transcript, Options{Model: "strict"})), "bad")
	assert.Contains(t, shownText(Of(transcript, Options{Model: "lenient"})), "bad")
}

func TestASmallMessageDoesNotHoldUpTheSummaryOfALargeOne(t *testing.T) {
	for _, role := range []broodv1.Role{record.User, record.Assistant} {
		transcript := numbered([]*broodv1.Message{
			record.NewMessage(record.User, "go"), record.NewMessage(role, strings.Repeat("x", 27_990)),
			reply("m", "ok"),
		})
		assert.Greater(t, Of(transcript, Options{}).Oldest(0, 10_000).Tokens, 7000)
	}
}
