package submit

import (
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
)

// Bind applies a spawn's mode. In mode "session" the child's session is linked to the
// mark of the chat that its tree came from, by which store.BoundRun finds it.
func Bind(cfg *config.Config, spawn *busv1.Submit, mode string, thread bool) error {
	asSession, err := isSecondChoice("mode", mode, "run", "session")
	if err != nil {
		return err
	}
	if !asSession && (mode != "" || !thread) { // thread alone implies mode "session"
		return nil
	}
	chat := spawn.GetSpec().GetChat()
	switch {
	case !thread:
		return refusal.New(refusal.Invalid, `mode "session" needs thread: true`)
	case chat == nil:
		return refusal.New(refusal.Invalid, `there is no chat thread to bind to here; use mode "run"`)
	case !cfg.Messages.BindThreads:
		return refusal.New(refusal.Forbidden, `session.threadBindings is off; use mode "run"`)
	case spawn.GetSpec().GetDeleteSession():
		return refusal.New(refusal.Invalid, `mode "session" keeps the session, so cleanup cannot be "delete"`)
	}
	bindTo(spawn, chat)
	return nil
}

func bindTo(spawn *busv1.Submit, chat *storev1.ChatAddress) {
	const separator = ":bound:"
	unbound, _, _ := strings.Cut(spawn.GetRun().GetSessionKey(), separator)
	spawn.Run.SessionKey = unbound + separator + route.ThreadMark(chat)
	spawn.SessionLinks = &storev1.SessionLinks{BoundThread: route.ThreadMark(chat)}
}

// MoveToThread binds a child to a thread that has been opened for it, where it then writes from its first run on.
func MoveToThread(spawn *busv1.Submit, thread *storev1.ChatAddress) {
	bindTo(spawn, thread)
	spawn.Spec.Chat = thread
	spawn.Spec.ReplyTo = &storev1.Address{Kind: &storev1.Address_Chat{Chat: thread}}
}

// FollowUp makes the run for a message to a bound sub-agent, which keeps the limits of its first run.
func FollowUp(cfg *config.Config, m Message, first *storev1.Spec, session *broodv1.Session) (*busv1.Submit, error) {
	m.Lane = broodv1.Lane_LANE_SUBAGENT
	submit, err := root(cfg, m, rights.Narrow(first.GetRights(), m.Rights))
	if err != nil {
		return nil, err
	}
	spec := submit.GetSpec()
	spec.Thinking = first.GetThinking()
	spec.TimeoutSeconds = first.GetTimeoutSeconds()
	spec.Place = first.GetPlace()
	useACP(submit, first.GetAcp())
	if session.GetModel() == "" {
		spec.Models = first.GetModels()
	}
	return submit, ExpectFirstCall(cfg, m.Agent, submit)
}
