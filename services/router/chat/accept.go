package chat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
)

const (
	maxImages    = 4
	maxNameBytes = 64
)

// A request is one message or command, with where it goes.
type request struct {
	*Chats
	cfg  *config.Config
	key  string // makes it take effect once
	rank rank
	// message has the agent and the session, and for a chat the origin and the reply address.
	message submit.Message
	// bound is the first run of the sub-agent that the thread is bound to, if it is.
	bound *storev1.RunRecord
}

// accept is a channel.Accept. All that it changes has a key made of the message's id, so a message may come any number of times.
func (c *Chats) accept(ctx context.Context, m *channel.Message) (err error) {
	cfg := c.config.Current()
	account := cfg.Account(m.Origin.GetChannel(), m.Origin.GetAccountId())
	if account == nil {
		return refusal.New(refusal.Unavailable, "the account has left the config")
	}
	if strings.TrimSpace(m.Text) == "" && len(m.Images)+m.Unread == 0 || strings.ContainsFunc(m.SenderID, unicode.IsControl) {
		return nil
	}
	paired, err := c.db.Paired(ctx, account.Name(), m.SenderID)
	if err != nil {
		return err
	}
	r := &request{
		Chats: c, cfg: cfg, key: fmt.Sprintf("chat:%s:%x", account.Name(), sha256.Sum256([]byte(m.ID))),
		message: submit.Message{Origin: m.Origin, ReplyTo: &storev1.Address{Kind: &storev1.Address_Chat{Chat: m.ReplyTo}}},
	}
	var needsMention bool
	switch r.rank, needsMention = rankOf(cfg, account, m, paired); r.rank {
	case ignored:
		c.log.Debug("ignored a chat message", "account", account.Name(), "sender", m.SenderID, "peer", m.Origin.GetPeer().GetId())
		return nil
	case stranger:
		return r.offerPairing(ctx, account, m)
	default:
	}
	err = r.handle(ctx, account, m, needsMention && !mentions(cfg, m))
	if reason := refusal.Reason(err); reason != 0 && reason != refusal.Unavailable {
		// Under the message's own key, so that it cannot be both refused and run.
		return r.say(ctx, r.key, "Not done: "+err.Error()+".")
	}
	return err
}

// handle takes a message from someone who is let in. Unaddressed, it counts only as a command or in a bound thread.
func (r *request) handle(ctx context.Context, account *config.Account, m *channel.Message, unaddressed bool) error {
	if err := r.findSession(ctx); err != nil {
		return err
	}
	cmd, args := parse(m.Text)
	if r.cfg.Messages.NoCommands {
		cmd = nil
	}
	if unaddressed && (cmd == nil && (r.bound == nil || m.Origin.GetParentPeer() == nil) || cmd != nil && r.rank < commander) {
		return nil
	}
	if cmd != nil {
		answer, err := r.obey(ctx, cmd, args)
		if err != nil || answer.GetText() == "" {
			return err
		}
		return r.say(ctx, r.key+":answer", answer.GetText())
	}

	r.read(ctx, m)
	submission, err := r.plan(ctx)
	if err != nil {
		return err
	}
	submission.Mode, submission.QueueCap = r.cfg.Messages.Queue(account.Platform), int32(r.cfg.Messages.QueueCap)
	answer, err := r.trees.Do(ctx, &busv1.Command{Key: r.key, Kind: &busv1.Command_Submit{Submit: submission}})
	if err != nil {
		return err
	}
	if run := answer.GetRun(); run.GetState() != 0 { // else the message is a repeat, and long dealt with
		r.showTyping(account, m, run.GetId())
	}
	return r.db.NoteChat(ctx, r.message.SessionKey, m.ReplyTo)
}

func (r *request) findSession(ctx context.Context) (err error) {
	if r.cfg.Messages.BindThreads {
		if r.bound, err = r.db.BoundRun(ctx, route.ThreadMark(r.message.ReplyTo.GetChat()), r.cfg.Messages.ThreadIdle); err != nil {
			return err
		}
	}
	if agent := r.cfg.Agent(r.bound.GetRun().GetAgentId()); agent != nil {
		r.message.Agent, r.message.SessionKey = agent, r.bound.GetRun().GetSessionKey()
		return nil
	}
	return r.route()
}

// route applies the config's bindings.
func (r *request) route() error {
	to, err := route.Resolve(r.cfg, r.message.Origin)
	r.bound, r.message.Agent, r.message.SessionKey = nil, to.Agent, to.SessionKey
	return err
}

func (r *request) plan(ctx context.Context) (*busv1.Submit, error) {
	if r.bound == nil {
		return submit.Root(r.cfg, r.message)
	}
	session, err := r.session(ctx)
	if err != nil {
		return nil, err
	}
	return submit.FollowUp(r.cfg, r.message, r.bound.GetSpec(), session)
}

// session returns nil for one that has not been used yet.
func (r *request) session(ctx context.Context) (*broodv1.Session, error) {
	rec, err := r.db.Session(ctx, r.message.SessionKey)
	if refusal.Reason(err) == refusal.NotFound {
		err = nil
	}
	return rec.GetSession(), err
}

// read fills in what the model gets. It is told of any attachment that it does not get.
func (r *request) read(ctx context.Context, m *channel.Message) {
	lines, unread := []string{m.Text}, m.Unread+max(len(m.Images)-maxImages, 0)
	for _, fetch := range m.Images[:min(len(m.Images), maxImages)] {
		data, err := fetch(ctx)
		switch image := record.NewImage(data); {
		case err != nil:
			lines = append(lines, fmt.Sprintf("[An image could not be fetched: %v]", err))
		case image != nil:
			r.message.Images = append(r.message.Images, image)
		default:
			unread++
		}
	}
	if unread > 0 {
		lines = append(lines, fmt.Sprintf("[Attachments that cannot be read here: %d]", unread))
	}
	if !m.Direct() {
		lines[0] = fmt.Sprintf("[%s (id %s)] %s", cmp.Or(tidyName(m.SenderName), "Someone"), m.SenderID, m.Text)
	}
	r.message.Text = strings.TrimSpace(strings.Join(lines, "\n"))
}

// tidyName keeps a name that its owner chose from passing for more than a name.
func tidyName(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(" []()", r) })
	return record.Clip(strings.Join(words, " "), maxNameBytes)
}

// say answers in the chat, once for each key.
func (r *request) say(ctx context.Context, key, text string) error {
	_, err := r.trees.Do(ctx, &busv1.Command{Key: key, Kind: &busv1.Command_Post{Post: &busv1.Post{
		Rights: rights.Operator(),
		Id:     uid.New(), Address: r.message.ReplyTo, Text: text,
	}}})
	return err
}

// offerPairing tells a stranger their code once, however much they write.
func (r *request) offerPairing(ctx context.Context, account *config.Account, m *channel.Message) error {
	code, err := r.db.PairingCode(ctx, account.Name(), m.SenderID, tidyName(m.SenderName))
	if err != nil || code == "" {
		return err
	}
	return r.say(ctx, "pairing:"+code, fmt.Sprintf(
		"I do not know you yet. Your id is `%s`. Within an hour, my owner can let you in with:\n\n`brood pairing approve %s`", m.SenderID, code))
}
