package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func sayAndUse(text string, calls ...scripted.ToolCall) scripted.Response {
	return scripted.Response{Text: text, Calls: calls}
}

func cutOff(text string) scripted.Response {
	return scripted.Response{Text: text, Finish: scripted.FinishLength}
}

func sendToChat(text string) scripted.ToolCall {
	return scripted.Tool("message", fmt.Sprintf(`{"message":%q}`, text))
}

var saveNote = scripted.Tool("write", `{"path":"trip.md","content":"9:14"}`)

// ownerOn returns an id, and the keys that make it the one person who may write, and so the one who gets alerts.
func ownerOn(name string) (id, access string) {
	id = "1"
	if name == "slack" {
		id = "U1"
	}
	return id, fmt.Sprintf("allowFrom: [%q]", id)
}

const theOwner = "allowFrom: [1]"

// postsUntilIdle returns what the chat is sent from now until no run is live. A command's answer marks the end.
func (c *chatRig) postsUntilIdle(owner string, roots int) (texts []string) {
	c.T.Helper()
	c.Eventually("the runs have ended", func() bool {
		started := c.roots() >= roots
		live, _ := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Live: true})
		return started && len(live.GetRuns()) == 0
	})
	c.Eventually("all is delivered", func() bool {
		list, _ := c.ListDeliveries(c.Ctx, &broodv1.ListDeliveriesRequest{})
		return !slices.ContainsFunc(list.GetDeliveries(), func(d *broodv1.Delivery) bool {
			return d.GetState() == broodv1.DeliveryState_DELIVERY_STATE_PENDING
		})
	})
	c.chat.Say(direct(owner, "/stop"))
	for post := c.next(); !strings.HasPrefix(post.Text, "Nothing is running"); post = c.next() {
		texts = append(texts, post.Text)
	}
	return texts
}

func runJob(c *rig.Cluster) {
	prints(c, "cron", "add", "--id", "mail", "--every", "24h", "--channel", "owner", "Check the mail")
	prints(c, "cron", "run", "mail")
}

func TestWhatAChatIsSent(t *testing.T) {
	t.Parallel()
	const train = "It leaves at 9:14."
	type responses = []scripted.Response
	for name, test := range map[string]struct {
		job   bool
		model responses
		sent  []string
		reply string
	}{
		"text before a call": {
			false, responses{sayAndUse(train, saveNote), {Text: "Saved."}}, []string{train, "Saved."}, "Saved.",
		},
		"nothing to add": {false, responses{sayAndUse(train, saveNote), {}}, []string{train}, train},
		"NO_REPLY to add": {
			false, responses{sayAndUse(train, saveNote), {Text: "NO_REPLY"}}, []string{train}, train,
		},
		"said again": {
			false, responses{sayAndUse(train, saveNote), {Text: train + "\n\nSaved."}}, []string{train, "Saved."},
			train + "\n\nSaved.",
		},
		"said and posted": {
			false, responses{sayAndUse(train, sendToChat(train)), {Text: train}}, []string{train}, train,
		},
		"control words": {
			false, responses{{Text: "[[reply_to_current]] " + train + "\n\nNO_REPLY"}}, []string{train}, train,
		},
		"cut at the cap":   {false, responses{cutOff("It leaves a"), {Text: "t 9:14."}}, []string{train}, train},
		"whole at the cap": {false, responses{cutOff(train), {}}, []string{train}, train},
		"a job's narration": {
			true, responses{sayAndUse("Let me see.", saveNote), {Text: train}}, []string{train}, train,
		},
		"a job with no news": {true, responses{{Text: "No mail.\n\nNO_REPLY"}}, nil, "No mail.\n\nNO_REPLY"},
		"a job that has sent": {
			true, responses{scripted.Use(sendToChat(train)), {Text: train}}, []string{train}, train,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startChat(t, "telegram", theOwner, rig.Options{Script: inTurn(test.model...)})
			if test.job {
				runJob(c.Cluster)
			} else {
				c.chat.Say(direct("1", "When is my train?"))
			}
			assert.Equal(t, test.sent, c.postsUntilIdle("1", 1))
			runs, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{})
			require.NoError(t, err)
			assert.Equal(t, test.reply, c.Reply(runs.GetRuns()[0]))
			assert.Len(t, c.Model.Calls(), len(test.model))
		})
	}
}

func TestAJobThatWaitsForAChildSendsOnlyItsConclusion(t *testing.T) {
	t.Parallel()
	child := rig.NewLatch()
	c := startChat(t, "telegram", theOwner, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() == "part 0":
			return child.Then(call, didPart(call))
		case call.Replies() == 0:
			return scripted.Use(scripted.Spawn("part 0"))
		case len(rig.Results(call)) == 0:
			child.Open()
			return scripted.Say("I am waiting.")
		default:
			return scripted.Say("Two mails.")
		}
	}})
	runJob(c.Cluster)
	assert.Equal(t, []string{"Two mails."}, c.postsUntilIdle("1", 1))
}

func TestAPersonWhoAsksAgainIsAnsweredAgain(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", theOwner, rig.Options{})
	assert.Equal(t, []string{"hello", "hello"}, []string{c.talk(direct("1", "hi")), c.talk(direct("1", "hi"))})
}

// story writes a numbered text in pieces, and begins each piece with the words that it is asked for.
func story(words int) (whole string, script func(*scripted.Call) scripted.Response) {
	whole = strings.Join(numberedLines("story", words), " ")
	const piece = 30_000
	return whole, func(call *scripted.Call) scripted.Response {
		start := 0
		if _, seam, asked := strings.Cut(call.Last(), "last words exactly:\n"); asked {
			start = strings.Index(whole, seam)
		}
		if start+piece < len(whole) {
			return cutOff(whole[start : start+piece])
		}
		return scripted.Say(whole[start:])
	}
}

func TestAParentAndACallerGetAllOfACutReply(t *testing.T) {
	t.Parallel()
	whole, write := story(5000)
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(1, write)})
	assert.True(t, c.Reply(c.Post("go")) == whole)
	assert.Len(t, c.Model.Calls(), 2+3)
}

func TestACutReplyOutlivesTheSummaryOfItsStart(t *testing.T) {
	t.Parallel()
	whole, write := story(6000)
	c := rig.Start(t, rig.Options{Config: smallWindow, Script: func(call *scripted.Call) scripted.Response {
		if isSummary(call) {
			return scripted.Say("it is writing a story")
		}
		return write(call)
	}})
	assert.True(t, c.Reply(c.Post("go")) == whole)
	assert.NotZero(t, summaries(c))
}

func TestAReplyThatNeverEndsIsGivenUpAndARetryGoesOnWithIt(t *testing.T) {
	t.Parallel()
	var pieces atomic.Int32
	c := startChat(t, "telegram", theOwner, rig.Options{Script: func(*scripted.Call) scripted.Response {
		if piece := pieces.Add(1); piece < 6 {
			return cutOff(fmt.Sprint(piece, ","))
		}
		return scripted.Say("end")
	}})
	assert.Equal(t, "1,2,3,4,", c.talk(direct("1", "count")))
	assert.Contains(t, c.next().Text, "cut off 4 times")
	runs, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{})
	require.NoError(t, err)
	assert.Equal(t, "1,2,3,4,", runs.GetRuns()[0].GetPartial())
	retry, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: runs.GetRuns()[0].GetId()})
	require.NoError(t, err)
	assert.Equal(t, "1,2,3,4,5,end", c.Reply(retry.GetRun()))
}

func TestAModelThatThinksUpToItsCapIsAskedToThinkLess(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {model: "claude/c", thinkingDefault: "medium"}}`,
		Script: inTurn(scripted.Response{Thinking: "on and on", Finish: scripted.FinishLength}),
	})
	assert.Equal(t, "go", c.Reply(c.Post("go")))
	assert.Contains(t, string(c.Model.Calls()[0].Body), `"budget_tokens":8192`)
	assert.Contains(t, string(c.Model.Calls()[1].Body), `"budget_tokens":1024`)
}

func TestAChatsSessionKnowsWhatAJobAndAHeartbeatSent(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		owner, access := ownerOn(name)
		c := startChat(t, name, access, rig.Options{Script: func(call *scripted.Call) scripted.Response {
			if strings.HasSuffix(call.Last(), "Check the mail") {
				return scripted.Say("Invoice 88 is overdue\nShall I chase it?")
			}
			return obeyChecklist(call)
		}})
		c.chat.Fail(platform.LoseAnswer)
		runJob(c.Cluster)
		assert.Equal(t, "alert: Disk full", beatWith(c.Cluster, "say Disk full"))
		c.postsUntilIdle(owner, 2)
		for range 2 {
			c.talk(direct(owner, "Yes please"))
			told := lastCall(c.Cluster).Text()
			assert.Equal(t, 1, strings.Count(told, "> Invoice 88 is overdue\n> Shall I chase it?"), told)
			assert.Equal(t, 1, strings.Count(told, "> Disk full"), told)
			assert.Less(t, strings.Index(told, "Invoice"), strings.Index(told, "Yes please"))
			assert.NotContains(t, told, "> hello", "its own replies are not quoted to it")
		}
	})
}

func TestARoomsSessionKnowsWhatAJobSent(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{Script: repeatLast})
	inRoom := platform.Message{From: "1", Room: "100", Mention: true, Text: "hi"}
	c.talk(inRoom)
	prints(c.Cluster, "cron", "add", "--id", "j", "--every", "24h", "--channel", "slack", "--to",
		c.chat.PlaceOf(inRoom).Room, "lunch")
	prints(c.Cluster, "cron", "run", "j")
	assert.Len(t, c.postsUntilIdle("1", 2), 1)
	c.talk(inRoom)
	assert.Contains(t, lastCall(c.Cluster).Text(), "> lunch")
}

func TestAHeartbeatThatHasSentItsNewsStaysAndSendsNoMore(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", theOwner, rig.Options{
		Config: `session: {dmScope: "main"},`,
		Script: inTurn(scripted.Use(sendToChat("Disk full")), scripted.Say("Disk full")),
	})
	beatWith(c.Cluster, "- Is the disk full?")
	assert.Equal(t, []string{"Disk full"}, c.postsUntilIdle("1", 1))
	c.talk(direct("1", "Which?"))
	assert.Contains(t, string(lastCall(c.Cluster).Body), "Disk full")
}

func TestAFailingCallIsWarnedOfAndThenEndsItsRun(t *testing.T) {
	t.Parallel()
	halfWritten := scripted.Response{
		Calls:  []scripted.ToolCall{scripted.Tool("write", `{"path":"big.html","content":"<html>`)},
		Finish: scripted.FinishLength,
	}
	c := rig.Start(t, rig.Options{Script: func(*scripted.Call) scripted.Response { return halfWritten }})
	run := c.Ask("Write the page")
	assert.Equal(t, []any{record.Error, broodv1.EndReason_END_REASON_REPEATED_FAILURE},
		[]any{run.GetState(), run.GetEndReason()})
	calls := c.Model.Calls()
	require.Len(t, calls, 5)
	assert.Contains(t, calls[1].Last(), "send less at a time")
	assert.Contains(t, calls[3].Last(), "has failed 3 times")
}
