package core

import (
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/trait"
)

// maxTailBytes bounds the messages that ride in one turn. A worker reads the rest from the store.
const maxTailBytes = 64 << 10

// A session stays in memory while it has live runs.
type session struct {
	rec        *storev1.SessionRecord
	runs       []*run // live, oldest first
	writer     *run   // the one run that may append to the transcript
	queue      []*run // those that wait to be the writer
	inboxBytes int    // of its runs' unread messages
	children   int    // live runs that its runs spawned

	tail            []*broodv1.Message // appended in this batch
	toDelete        bool               // if the batch leaves it without runs
	dirty, reviewed bool
}

func (c *Core) addSession(rec *storev1.SessionRecord) *session {
	s := &session{rec: rec}
	c.sessions[record.NameOf(rec)] = s
	return s
}

// makeSession is addSession for one that is new.
func (c *Core) makeSession(rec *storev1.SessionRecord) *session {
	rec.Session.Project = rec.GetRights().GetProject()
	rec.Session.User = rec.GetRights().GetUserName()
	return c.addSession(rec)
}

func (s *session) shortTail() []*broodv1.Message {
	from, size := len(s.tail), 0
	for ; from > 0; from-- {
		size += s.tail[from-1].SizeVT()
		if size > maxTailBytes {
			break
		}
	}
	return s.tail[from:]
}

// write appends a message to the transcript of the session whose writer r is.
func (c *Core) write(r *run, m *broodv1.Message) {
	s := r.session
	m.Seq = s.rec.GetLength()
	m.RunId = r.view.GetId()
	m.Time = c.stamp
	s.rec.Length++
	s.tail = append(s.tail, m)
	r.growPrompt(m)
	c.review(s)
	c.touch(r)
	c.batch.out.Entries = append(c.batch.out.Entries, Entry{SessionID: s.rec.GetId(), Run: r.rec, Message: m})
}

// openCall returns the place of a call among r's open calls, or -1.
func (r *run) openCall(id string) int {
	return slices.IndexFunc(r.rec.GetOpenCalls(), func(call *storev1.OpenCall) bool { return call.GetId() == id })
}

// closeCalls writes the results that belong to open calls, and ignores any others. Their images follow them.
func (c *Core) closeCalls(r *run, results []*broodv1.ToolResult, images ...*broodv1.Part) {
	var parts []*broodv1.Part
	for _, result := range results {
		id := result.GetCallId()
		i := r.openCall(id)
		if i < 0 {
			continue
		}
		closed := Call{Run: r.rec, Call: r.rec.GetOpenCalls()[i], Failed: result.GetIsError()}
		c.batch.out.Calls = append(c.batch.out.Calls, closed)
		r.rec.OpenCalls = slices.Delete(r.rec.OpenCalls, i, i+1)
		if r.rec.GetStartedCall() == id {
			r.rec.StartedCall = ""
		}
		c.forgetWaitOn(r, id)
		parts = append(parts, &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: result}})
	}
	if len(parts) > 0 {
		c.write(r, &broodv1.Message{Role: record.Tool, Parts: append(parts, images...)})
	}
}

// leaveSession closes r's open calls, which keeps the history valid, and lets the next run in.
func (c *Core) leaveSession(r *run) {
	s := r.session
	if s.writer != r {
		s.queue = without(s.queue, r)
		return
	}
	var results []*broodv1.ToolResult
	for _, call := range r.rec.GetOpenCalls() {
		results = append(results, outcome.Unfinished(call.GetId(), call.GetId() == r.rec.GetStartedCall()))
	}
	c.closeCalls(r, results)
	s.writer = nil
	r.rec.IsWriter = false
	c.admitWriter(s)
}

// admitWriter lets the next run into a session that has no writer.
func (c *Core) admitWriter(s *session) {
	if s.writer == nil && len(s.queue) > 0 {
		next := s.queue[0]
		s.queue = without(s.queue, next)
		c.enterLane(next)
	}
}

// markUnanswered notes that r, which ended early, has left its transcript at something that a model would answer.
func (c *Core) markUnanswered(r *run) {
	s := r.session
	replied := r.rec.GetReplySeq() > 0 && r.rec.GetReplySeq() == s.rec.GetLength()-1
	if replied || r.view.GetStartedAt() == nil || !trait.LeavesRequest(r.rec.GetSpec()) {
		return
	}
	s.rec.UnansweredRunId = r.view.GetId()
	s.rec.UnansweredAt = s.rec.GetLength()
	s.rec.UnansweredFailed = r.view.GetState() == record.Error
	c.touchSession(s)
}

// setApartUnanswered keeps r from carrying out an ended run's request along with its own, unless r is its retry.
func (c *Core) setApartUnanswered(r *run) {
	rec := r.session.rec
	at := rec.GetUnansweredAt()
	if at == rec.GetLength() && at > rec.GetStart() && rec.GetUnansweredRunId() != r.view.GetRetryOf() {
		c.write(r, record.UnansweredNote(rec.GetUnansweredFailed()))
	}
}

// rewind takes the messages of a transient run that is about to end off its
// transcript, if nothing else has come to rest on them.
func (c *Core) rewind(r *run) {
	if !trait.Transient(r.rec.GetSpec()) || r.rec.GetSharesTranscript() || r.view.GetStartedAt() == nil {
		return
	}
	s := r.session
	from := r.rec.GetFirstSeq()
	out := c.batch.out
	if slices.ContainsFunc(out.Forks, func(fork Fork) bool { return fork.From == s.rec.GetId() }) {
		return
	}
	r.rec.OpenCalls = nil
	s.rec.Length = from
	s.rec.Rewinds++
	s.tail = slices.DeleteFunc(slices.Clone(s.tail), func(m *broodv1.Message) bool { return m.GetSeq() >= from })
	out.Entries = slices.DeleteFunc(out.Entries, func(e Entry) bool {
		return e.SessionID == s.rec.GetId() && e.Message.GetSeq() >= from
	})
	out.Rewinds = append(out.Rewinds, Rewind{s.rec.GetId(), from})
	c.touchSession(s)
}

func (c *Core) patch(patch *busv1.Patch) error {
	if err := c.checkUser(patch.GetRights()); err != nil {
		return err
	}
	s := c.sessionInMemory(record.SessionNamed(patch.GetRights(), patch.GetSessionKey()))
	switch {
	case s != nil:
	case patch.GetDelete():
		return nil
	default:
		s = c.makeSession(&storev1.SessionRecord{
			Id:      patch.GetSessionId(),
			Session: &broodv1.Session{Key: patch.GetSessionKey(), AgentId: patch.GetAgentId(), UpdatedAt: c.stamp},
			Rights:  rights.UserOnly(patch.GetRights()),
		})
	}
	s.keepNote(patch)
	if patch.GetFresh() {
		c.stopSession(s)
		s.rec.Start = s.rec.GetLength()
		s.rec.ContextTokens = 0
		s.rec.RuntimeState = nil
	}
	if patch.GetDelete() {
		c.stopSession(s)
		s.toDelete = true
	}
	if patch.Model != nil {
		s.rec.Session.Model = patch.GetModel()
	}
	c.touchSession(s)
	return nil
}

func (c *Core) expire(expire *busv1.Expire) {
	for _, name := range expire.GetSessions() {
		s := c.sessionInMemory(record.SessionNameFrom(name))
		if s != nil && s.rec.GetSession().GetUpdatedAt().AsTime().Before(expire.GetIdleSince().AsTime()) {
			s.toDelete = true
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
