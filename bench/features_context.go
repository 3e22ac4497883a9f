package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const pruningOn = `contextPruning: {mode: "on"}`

// tell runs a message in a session, to its end.
func (s *stage) tell(session, text string) *broodv1.Run {
	run := must(s.Send(ctx, &broodv1.SendRequest{Text: text, SessionKey: session, Wait: true})).GetRun()
	expectCount(run.GetReply()+run.GetError(), fine, 1)
	return run
}

// forksAfter fills a session for each time that its use is run, since forks make it longer.
func (s *stage) forksAfter(messages, forks int) []use {
	const order, part = "Now divide the work.", "Do one part."
	filled := make(chan string, timings+1)
	spread(cap(filled), cap(filled), func() {
		session := newName()
		for range messages / 2 {
			s.tell(session, textOf("message", 500))
		}
		filled <- session
	})
	spawn := toolCall{"sessions_spawn", `{"task":"` + part + `","context":"fork"}`}
	spawns := calls(1, append(slices.Repeat([]toolCall{spawn}, forks), toolCall{"sessions_yield", "{}"})...)
	s.play(func(request []byte) string {
		last := lastMessageOf(request)
		if bytes.Contains(last, []byte(order)) && !bytes.Contains(last, []byte(part)) {
			return spawns(last)
		}
		return says(fine)(request)
	})
	return []use{{"gRPC", func() {
		if made := s.tell(<-filled, order).GetTreeUsage().GetModelCalls(); int(made) != forks+2 {
			log.Panicf("%d calls for %d forks", made, forks)
		}
	}}}
}

func forksOfLongConversation(s *stage, messages int) []use { return s.forksAfter(messages, 10) }
func manyForks(s *stage, forks int) []use                  { return s.forksAfter(100, forks) }

// readsOfNotes are calls that each give about 4 KB.
func (s *stage) readsOfNotes(count int) []toolCall {
	check(os.MkdirAll(filepath.Join(s.dir, "work"), 0o700))
	check(os.WriteFile(filepath.Join(s.dir, "work", "notes.md"), []byte(textOf("notes", 1000)), 0o600))
	return slices.Repeat([]toolCall{{"read", `{"path":"notes.md"}`}}, count)
}

func prunedInTurn(s *stage, results int) []use { return s.pruned(calls(results, s.readsOfNotes(1)...)) }
func prunedTogether(s *stage, results int) []use {
	return s.pruned(calls(1, s.readsOfNotes(results)...))
}

// pruned has a session read, and then goes on in it until its results are cleared.
func (s *stage) pruned(reading script) []use {
	session := newName()
	s.play(reading)
	s.tell(session, "Read the notes.")
	for range 3 {
		s.tell(session, "Go on.")
	}
	s.play(func(request []byte) string {
		if !bytes.Contains(request, []byte("bytes are cleared")) {
			return says("Nothing is cleared.")(request)
		}
		return says(fine)(request)
	})
	return []use{
		{"One more message", func() { s.tell(session, "Go on.") }},
		{"`brood history`", func() { s.cli("history", "--session", session) }},
	}
}

// usageWithMisses has 100 sessions, whose model has a price for its cache but never reports a read from it.
func usageWithMisses(s *stage, misses int) []use {
	const sessions, roundsInARun = 100, 20
	s.play(calls(roundsInARun, toolCall{"session_status", "{}"}))
	spread(sessions, sessions, func() {
		session := newName()
		for range misses / sessions / roundsInARun {
			s.tell(session, textOf("message", 3000))
			must(s.ResetSession(ctx, &broodv1.ResetSessionRequest{SessionKey: session}))
		}
	})
	var uses []use
	for by := range strings.FieldsSeq("agent user day tree session") {
		list := func() { expectCount(s.cli("usage", "--by", by), "missed", 1) }
		uses = append(uses, use{fmt.Sprintf("`brood usage --by %s`", by), list})
	}
	page := func() {
		for by := range strings.FieldsSeq("HOUR AGENT MODEL CHANNEL") {
			expectCount(s.http("GET", "/v1/usage?by=USAGE_GROUP_"+by, ""), "CACHE_MISS_DROPPED", 1)
		}
	}
	return append(uses, use{"The console's page, its four calls", page})
}
