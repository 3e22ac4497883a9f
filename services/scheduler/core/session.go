package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// maxTailBytes bounds the messages that ride in one turn. A worker reads the rest from the store.
const maxTailBytes = 64 << 10

// A session stays in memory while it has live runs.
type session struct {
	rec      *busv1.SessionRecord
	runs     []*run // live, oldest first
	holder   *run   // the one run that may append to the transcript
	queue    []*run // those that wait to hold it
	children int    // live runs that its runs spawned

	tail            []*broodv1.Message // appended in this batch
	doomed          bool               // to be deleted, if the batch leaves it without runs
	dirty, reviewed bool
}

func (c *Core) addSession(rec *busv1.SessionRecord) *session {
	s := &session{rec: rec}
	c.sessions[rec.GetSession().GetKey()] = s
	return s
}

func (s *session) shortTail() []*broodv1.Message {
	from, size := len(s.tail), 0
	for ; from > 0; from-- {
		if size += proto.Size(s.tail[from-1]); size > maxTailBytes {
			break
		}
	}
	return s.tail[from:]
}

// write appends a message to the transcript of the session that r holds.
func (c *Core) write(r *run, m *broodv1.Message) {
	s := r.session
	m.Seq, m.RunId, m.Time = s.rec.GetLength(), r.view.GetId(), c.stamp
	s.rec.Length++
	s.tail = append(s.tail, m)
	r.growPrompt(m)
	c.review(s)
	c.touch(r)
	c.batch.out.Entries = append(c.batch.out.Entries, Entry{s.rec.GetId(), m})
}

// closeCalls writes the results that belong to open calls, and ignores any others.
func (c *Core) closeCalls(r *run, results ...*broodv1.ToolResult) {
	var parts []*broodv1.Part
	for _, result := range results {
		id := result.GetCallId()
		i := slices.Index(r.rec.GetOpenCalls(), id)
		if i < 0 {
			continue
		}
		r.rec.OpenCalls = slices.Delete(r.rec.OpenCalls, i, i+1)
		if r.rec.GetStartedCall() == id {
			r.rec.StartedCall = ""
		}
		if r.rec.GetParkedCall() == id {
			r.rec.ParkedCall, r.rec.PeerRunId = "", ""
		}
		parts = append(parts, &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: result}})
	}
	if len(parts) > 0 {
		c.write(r, &broodv1.Message{Role: record.Tool, Parts: parts})
	}
}

// leaveSession closes r's open calls, which keeps the history valid, and lets the next run in.
func (c *Core) leaveSession(r *run) {
	s := r.session
	if s.holder != r {
		s.queue = without(s.queue, r)
		return
	}
	var results []*broodv1.ToolResult
	for _, id := range r.rec.GetOpenCalls() {
		text := "Not run: the run ended first."
		if id == r.rec.GetStartedCall() {
			text = "Interrupted: the run ended while this call was under way. It may have taken effect."
		}
		results = append(results, &broodv1.ToolResult{CallId: id, Text: text, IsError: true})
	}
	c.closeCalls(r, results...)
	s.holder, r.rec.InSession = nil, false
	if len(s.queue) > 0 {
		next := s.queue[0]
		s.queue = without(s.queue, next)
		c.enterLane(next)
	}
}

// markUnanswered notes that r, which ended early, has left its transcript at something that a model would answer.
func (c *Core) markUnanswered(r *run) {
	s, spec := r.session, r.rec.GetSpec()
	replied := r.rec.GetReplySeq() > 0 && r.rec.GetReplySeq() == s.rec.GetLength()-1
	if replied || r.view.GetStartedAt() == nil || spec.GetRuntime() != busv1.Runtime_RUNTIME_UNSPECIFIED || spec.GetDuty().GetBeat() {
		return
	}
	s.rec.UnansweredRunId, s.rec.UnansweredAt, s.rec.UnansweredFailed = r.view.GetId(), s.rec.GetLength(), r.view.GetState() == record.Error
	c.touchSession(s)
}

// setApartUnanswered keeps r from carrying out an ended run's request along with its own, unless r is its retry.
func (c *Core) setApartUnanswered(r *run) {
	rec := r.session.rec
	if at := rec.GetUnansweredAt(); at == rec.GetLength() && at > rec.GetStart() && rec.GetUnansweredRunId() != r.view.GetRetryOf() {
		c.write(r, record.UnansweredNote(rec.GetUnansweredFailed()))
	}
}

// forget takes the messages of a heartbeat that is about to end off its
// transcript, if nothing else has come to rest on them.
func (c *Core) forget(r *run) {
	s, from, out := r.session, r.rec.GetFirstSeq(), c.batch.out
	forked := func(fork Fork) bool { return fork.From == s.rec.GetId() }
	if !r.rec.GetSpec().GetDuty().GetBeat() || r.rec.GetEntangled() || r.view.GetStartedAt() == nil || slices.ContainsFunc(out.Forks, forked) {
		return
	}
	r.rec.OpenCalls = nil
	s.rec.Length, s.rec.Rewinds = from, s.rec.GetRewinds()+1
	s.tail = slices.DeleteFunc(slices.Clone(s.tail), func(m *broodv1.Message) bool { return m.GetSeq() >= from })
	out.Entries = slices.DeleteFunc(out.Entries, func(e Entry) bool { return e.SessionID == s.rec.GetId() && e.Message.GetSeq() >= from })
	out.Rewinds = append(out.Rewinds, Rewind{s.rec.GetId(), from})
	c.touchSession(s)
}

func (c *Core) patch(patch *busv1.Patch) {
	s := c.sessions[patch.GetSessionKey()]
	if s == nil {
		s = c.addSession(&busv1.SessionRecord{
			Id:      patch.GetSessionId(),
			Session: &broodv1.Session{Key: patch.GetSessionKey(), AgentId: patch.GetAgentId(), UpdatedAt: c.stamp},
		})
	}
	s.keepSentToChat(patch)
	if patch.GetFresh() {
		c.stopSession(s)
		s.rec.Start, s.rec.Acp = s.rec.GetLength(), nil
	}
	if patch.GetDelete() {
		c.stopSession(s)
		s.doomed = true
	}
	if patch.Model != nil {
		s.rec.Session.Model = patch.GetModel()
	}
	c.touchSession(s)
}

func (c *Core) expire(expire *busv1.Expire) {
	for _, key := range expire.GetSessionKeys() {
		if s := c.sessions[key]; s != nil && s.rec.GetSession().GetUpdatedAt().AsTime().Before(expire.GetIdleSince().AsTime()) {
			s.doomed = true
			c.review(s)
		}
	}
}

func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}
