package core

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/trait"
)

const (
	maxSessionQueue = 1000
	maxLiveRuns     = 1_000_000
)

// noLimits is the budget of every run that has none of its own. It is never changed.
var noLimits = &broodv1.Budget{}

func (c *Core) submit(submit *busv1.Submit) (*broodv1.Run, error) {
	held := submit.GetSpec().GetRights()
	if err := c.checkUser(held); err != nil {
		return nil, err
	}
	if err := c.checkTenants(held, 1); err != nil {
		return nil, err
	}
	var parent *run
	if id := submit.GetRun().GetParentRunId(); id != "" {
		parent = c.liveRun(id)
		if parent == nil {
			return nil, refusal.New(refusal.RunEnded, "the parent run %s has ended", id)
		}
	}
	if s := c.sessionInMemory(record.SessionOf(submit)); s != nil && len(s.runs) > 0 && parent == nil {
		s.narrow(submit.GetSpec())
		if root := c.answerWith(s, submit); root != nil {
			return root.view, nil
		}
		if submit.GetMode() == busv1.QueueMode_QUEUE_MODE_IF_IDLE {
			return nil, refusal.New(refusal.Busy, "the session has work in progress")
		}
		if host := s.hostFor(submit); host != nil {
			if err := cmp.Or(c.checkInboxRoom(s), checkQueue(len(host.inbox), submit)); err != nil {
				return nil, err
			}
			c.tell(host, submit.GetInput()...)
			return host.view, nil
		}
	}
	return c.start(submit, parent)
}

// hostFor returns the run that a message joins under its queue mode, if any.
func (s *session) hostFor(submit *busv1.Submit) *run {
	var host *run
	switch last := s.runs[len(s.runs)-1]; {
	case submit.GetMode() == busv1.QueueMode_QUEUE_MODE_STEER:
		host = s.writer
	case submit.GetMode() == busv1.QueueMode_QUEUE_MODE_COLLECT && last.view.GetStartedAt() == nil:
		host = last
	}
	// The same spec means the same reply address and the same rights.
	if host == nil || !proto.Equal(host.rec.GetSpec(), submit.GetSpec()) {
		return nil
	}
	return host
}

func checkQueue(queued int, submit *busv1.Submit) error {
	if limit := min(cmp.Or(int(submit.GetQueueCap()), maxSessionQueue), maxSessionQueue); queued >= limit {
		return refusal.New(refusal.QueueFull, "%d messages are already queued in this session; try again later", limit)
	}
	return nil
}

// start makes a run, below parent if that is not nil.
func (c *Core) start(submit *busv1.Submit, parent *run) (*broodv1.Run, error) {
	if submit.GetRun().GetRetryOf() != "" {
		return c.retry(submit, parent)
	}
	if submit.GetCopy() != nil {
		return c.forkTree(submit)
	}
	if err := c.checkStart(submit, parent); err != nil {
		return nil, err
	}
	r := c.create(submit, parent)
	c.ready(r)
	c.publish(storev1.Event_EVENT_SUBAGENT_SPAWNED, r)
	return r.view, nil
}

// create makes a run that has no state yet.
func (c *Core) create(submit *busv1.Submit, parent *run) *run {
	view := submit.GetRun()
	s := c.sessionInMemory(record.SessionOf(submit))
	if s == nil {
		s = c.newSession(submit, parent)
	} else if submit.GetMode() == busv1.QueueMode_QUEUE_MODE_INTERRUPT && len(s.runs) > 0 {
		c.stopSession(s)
		s.rec.UnansweredAt = 0 // an interruption adds to what it cuts off
	}
	s.narrow(submit.GetSpec())
	s.rec.Session.UpdatedAt = c.stamp
	s.rec.Session.Archived = false
	c.touchSession(s)

	view.Depth = s.rec.GetSession().GetDepth()
	view.Budget = cmp.Or(view.GetBudget(), noLimits)
	view.CreatedAt = c.stamp
	view.RootRunId = view.GetId()
	view.Project = submit.GetSpec().GetRights().GetProject()
	view.User = submit.GetSpec().GetRights().GetUserName()
	if parent != nil {
		view.ParentRunId = parent.view.GetId()
		submit.Spec.Caller = parent.rec.GetSpec().GetCaller()
	}
	r := c.addRun(&storev1.RunRecord{
		Run: view, Spec: submit.GetSpec(),
		Needed: submit.GetNeeded(), ModelRoutes: submit.GetModelRoutes(), Prompt: submit.GetPrompt(),
		Carried: submit.GetCarried(), EarlierCostUsd: submit.GetEarlierCostUsd(),
		TaskIsWhole: showsWholeTask(submit),
	}, s)
	if parent != nil {
		view.RootRunId = parent.view.GetRootRunId()
		view.TraceId = parent.view.GetTraceId()
		parent.adopt(r)
		for above := parent; above != nil; above = above.parent {
			above.rec.Descendants++
			if !trait.Counted(submit.GetSpec()) {
				above.rec.UncountedDescendants++
			}
			c.touch(above)
		}
		parent.updateShare()
		if size := parent.rec.GetPrompt(); submit.GetFork() && size != nil {
			r.rec.Prompt = &storev1.PromptSize{Tokens: size.GetTokens(), Bound: size.GetBound()}
			r.rec.Prompt.ImageBytes = size.GetImageBytes()
			if trait.StartsAsParent(submit.GetSpec()) {
				r.rec.Prompt.Cached = size.GetCached()
				r.rec.Prompt.CachedUntil = size.GetCachedUntil()
			}
		}
	}
	c.tell(r, submit.GetInput()...)
	return r
}

// showsWholeTask reports whether a run's own fields hold all the text that a user has given it.
func showsWholeTask(submit *busv1.Submit) bool {
	task := record.LastFromUser(submit.GetInput())
	return task == nil || record.Text(task) == submit.GetRun().GetTask()
}

func (c *Core) checkStart(submit *busv1.Submit, parent *run) error {
	view := submit.GetRun()
	switch lane := int(view.GetLane()); {
	case view.GetId() == "" || view.GetSessionKey() == "" || lane <= 0 || lane >= len(c.lanes):
		return refusal.New(refusal.Invalid, "a run needs an id, a session and a lane")
	case !rights.NamesUser(submit.GetSpec().GetRights()):
		return errNoUser
	case parent != nil && parent.rec.GetSpec().GetRights().GetUserId() != submit.GetSpec().GetRights().GetUserId():
		return refusal.New(refusal.Forbidden, "a run belongs to the user of its parent")
	case c.liveRun(view.GetId()) != nil:
		return refusal.New(refusal.KeyReused, "run %s exists", view.GetId())
	case c.countLiveRuns() >= maxLiveRuns:
		return refusal.New(refusal.QueueFull, "%d runs are already queued or running; try again later", maxLiveRuns)
	}
	s := c.sessionInMemory(record.SessionOf(submit))
	if s != nil && s.rec.GetSealed() && !trait.Sealed(submit.GetSpec()) {
		return errSealed
	}
	if s != nil && submit.GetMode() != busv1.QueueMode_QUEUE_MODE_INTERRUPT {
		if err := checkQueue(len(s.queue), submit); err != nil {
			return err
		}
	}
	if parent != nil && submit.GetSpec().GetSenderSessionKey() == "" {
		if err := c.checkSpawn(parent); err != nil {
			return err
		}
	}
	return cmp.Or(checkRunBudget(parent, submit), c.checkInboxRoom(s))
}

func (c *Core) checkSpawn(parent *run) error {
	limits := c.limits.Agents[parent.view.GetAgentId()]
	if depth := int(parent.view.GetDepth()); depth >= limits.MaxDepth {
		return refusal.New(refusal.DepthLimit,
			"a run at depth %d cannot spawn: maxSpawnDepth is %d", depth, limits.MaxDepth)
	}
	if parent.session.children >= limits.MaxChildren && !trait.PacesChildren(parent.rec.GetSpec()) {
		return refusal.New(refusal.ChildrenLimit,
			"this session already has %d live children (maxChildrenPerAgent); wait for one to end", limits.MaxChildren)
	}
	return nil
}

func (c *Core) newSession(submit *busv1.Submit, parent *run) *session {
	view, spec := submit.GetRun(), submit.GetSpec()
	rec := &storev1.SessionRecord{
		Id:      view.GetId(),
		Session: &broodv1.Session{Key: view.GetSessionKey(), AgentId: view.GetAgentId(), Depth: view.GetDepth()},
		Rights:  rights.UserOnly(spec.GetRights()),
		Sealed:  trait.Sealed(spec),
		Links:   submit.GetSessionLinks(),
	}
	if parent != nil && spec.GetSenderSessionKey() == "" {
		rec.Session.Depth = parent.view.GetDepth() + 1
		rec.Session.ParentSessionKey = parent.view.GetSessionKey()
		if submit.GetFork() {
			c.fork(parent.session, rec)
		}
	}
	if source := submit.GetCopy(); source != nil {
		c.copyTranscript(source.GetSessionId(), rec, source.GetStart(), source.GetEnd())
	}
	isChild := rec.GetSession().GetDepth() > 0
	if isChild {
		rec.Session.Label = view.GetLabel()
	}
	if isChild || rec.GetSealed() {
		rec.Rights = spec.GetRights()
		rec.Temporary = spec.GetDeleteSession()
	}
	return c.makeSession(rec)
}

var errSealed = refusal.New(refusal.WrongState, trait.SealedRefusal)

// narrow holds a run to the rights that its session was made with, whoever starts
// it: what the transcript says was not trusted with more. Doing it twice changes nothing.
func (s *session) narrow(spec *storev1.Spec) {
	spec.Rights = rights.Narrow(s.rec.GetRights(), spec.GetRights())
	spec.DeleteSession = spec.GetDeleteSession() || s.rec.GetTemporary() // whichever run ends last deletes it
}

// fork copies what the model sees of a session, short of a reply whose calls are still open.
func (c *Core) fork(from *session, to *storev1.SessionRecord) {
	end := from.rec.GetLength()
	if r := from.writer; r != nil && len(r.rec.GetOpenCalls()) > 0 {
		end = r.rec.GetReplySeq()
	}
	c.copyTranscript(from.rec.GetId(), to, from.rec.GetStart(), end)
}

func (c *Core) copyTranscript(fromID string, to *storev1.SessionRecord, start, end int32) {
	if start < end {
		to.Start = start
		to.Length = end
		fork := Fork{From: fromID, To: to.GetId(), UserID: to.GetRights().GetUserId(), Start: start, End: end}
		c.batch.out.Forks = append(c.batch.out.Forks, fork)
	}
}
