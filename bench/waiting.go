package main

import (
	"log"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// waiting has many trees wait for the result of their caller's tool, all in one process.
func waiting() {
	const runs = 100_000
	b := install("", nil)
	defer b.stop()
	begin := func() *broodv1.PendingCall {
		return must(b.Send(ctx, &broodv1.SendRequest{
			Text: orderOf("look_up", `{"order":4711}`), SessionKey: newName(), Wait: true,
			Tools: []*broodv1.CallerTool{{Name: "look_up", Description: "Finds an order by its number"}},
		})).GetRun().GetPendingCalls()[0]
	}
	exchange := func() {
		result := &broodv1.AnswerCallRequest_Output{Output: orderDone}
		answer := must(b.AnswerCall(ctx, &broodv1.AnswerCallRequest{Id: begin().GetId(), Result: result, Wait: true}))
		if answer.GetRun().GetReply() != orderDone {
			log.Panic("the result has not reached the model")
		}
	}
	header("Runs that wait", "`brood up`, MiB", "Its peak", "A message, its call and its reply", "A page of calls")
	made := 0
	for _, count := range []int{0, runs / 10, runs} {
		spread(count-made, 64, func() { begin() })
		made = count
		time.Sleep(time.Second)
		up := b.processes[0]
		page := median(21, func() { b.http("GET", "/v1/tool-calls", "") })
		row(count, up.memory(), up.peakMemory(), median(101, exchange), page)
	}
}
