package agent

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
)

// rememberedRounds is how many replies back a text counts as already sent.
const rememberedRounds = 20

// reader describes who gets the run's text. What a chat has been sent is read
// off the transcript, which holds each reply in the commit that sent it.
func (s *stepMaker) reader() outgoing.Reader {
	spec := s.Record.GetSpec()
	reader := outgoing.Reader{Scheduled: spec.GetScheduled()}
	if spec.GetChat() == nil {
		return reader
	}
	fromUser := func(m *broodv1.Message) bool { return m.GetRole() == record.User }
	for _, r := range latestRounds(s.transcript, rememberedRounds, fromUser) {
		if !s.owns(r.reply) || r.reply.GetCutOff() {
			continue
		}
		if s.repliesToChat() && spec.GetScheduled() == nil {
			reader.Sent = append(reader.Sent, outgoing.Clean(record.Text(r.reply)))
		}
		reader.Sent = append(reader.Sent, s.posted(r)...)
	}
	return reader
}

func (s *stepMaker) repliesToChat() bool { return s.Record.GetSpec().GetReplyTo().GetChat() != nil }

func (s *stepMaker) isOwnChat(post *busv1.Post) bool {
	return post != nil && proto.Equal(post.GetAddress().GetChat(), s.Record.GetSpec().GetChat())
}

// posted returns what a round's calls of the message tool sent to the run's own chat.
func (s *stepMaker) posted(r round) []string {
	var texts []string
	for _, call := range record.Calls(r.reply) {
		if call.GetName() != string(policy.Message) || !r.succeeded(call) {
			continue
		}
		prepared, err := s.prepare(call)
		if err == nil && s.isOwnChat(prepared.Action.GetPost()) {
			texts = append(texts, prepared.Action.GetPost().GetText())
		}
	}
	return texts
}

// aside returns what the run's chat is sent, at once, of a text that does not end the run.
func (s *stepMaker) aside(text string) string {
	if text == "" || !s.repliesToChat() {
		return ""
	}
	return s.reader().Aside(text)
}

// withChatFiles stores the files that a step's text for a chat names. It returns nil if that was cut off.
// A file that cannot be sent does not hold the text back: the chat is told of it.
func (s *stepMaker) withChatFiles(step *busv1.Step) *busv1.Step {
	finish := step.GetFinish()
	isForChat := s.repliesToChat() || s.Record.GetSpec().GetScheduled().GetHeartbeat()
	if !isForChat || finish.GetSilent() {
		return step
	}
	_, err := s.KeepChatFiles(s.ctx, cmp.Or(step.GetSay(), finish.GetSay(), finish.GetReply()))
	if s.wasCutOff(err) {
		return nil
	}
	return step
}

// repeatsToChat reports whether a post would give the run's chat only what it has, or gets with this step.
func (s *stepMaker) repeatsToChat(step *busv1.Step, post *busv1.Post) bool {
	if !s.isOwnChat(post) {
		return false
	}
	reader := s.reader()
	reader.Sent = append(reader.Sent, step.GetSay())
	for _, action := range step.GetActions() {
		if s.isOwnChat(action.GetPost()) {
			reader.Sent = append(reader.Sent, action.GetPost().GetText())
		}
	}
	return reader.Unsent(post.GetText()) == ""
}

// closingTools are those that a model calls to finish its work, and not to learn something.
var closingTools = []policy.Tool{policy.Write, policy.Edit, policy.Message, policy.Cron}

// lastWordsOr is for a last reply that says nothing. A model that has answered, and saved or sent
// something in the same breath, often has nothing to add: that answer is then the run's reply.
// In every other case, and always for a sub-agent, what came before was narration, and is not used.
func (s *stepMaker) lastWordsOr(nothing string) string {
	rounds := latestRounds(s.transcript, 1, isNews)
	if len(rounds) == 0 || !s.owns(rounds[0].reply) || s.Session.GetDepth() > 0 {
		return nothing
	}
	last := rounds[0]
	for _, call := range record.Calls(last.reply) {
		if !last.succeeded(call) || !slices.Contains(closingTools, policy.Tool(call.GetName())) {
			return nothing
		}
	}
	if text := record.Text(last.reply); s.Record.GetSpec().GetScheduled() == nil && !outgoing.SaysNothing(text) {
		return text
	}
	if posted := s.posted(last); len(posted) > 0 {
		return posted[len(posted)-1]
	}
	return nothing
}
