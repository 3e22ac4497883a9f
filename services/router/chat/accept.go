package chat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/access"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

const greeting = "Hello. Write to me, and I will answer."

// A request is one message or command, with where it goes.
type request struct {
	*Chats
	cfg  *config.Config
	key  string // makes it take effect once
	rank access.Rank
	// message has the agent and the session, and for a chat the origin and the reply address.
	message submit.Message
	// bound is the first run of the sub-agent that the thread is bound to, if it is.
	bound *storev1.RunRecord
}

func (c *Chats) inbox() channel.Inbox {
	return channel.Inbox{Accept: c.accept, AcceptAsOne: c.acceptAsOne, Fail: c.failDelivery}
}

// keyOf makes a message take effect once.
func keyOf(m *channel.Message) string {
	return fmt.Sprintf("chat:%s:%s:%x", m.Origin.GetChannel(), m.Origin.GetAccountId(), sha256.Sum256([]byte(m.ID)))
}

// accept stores a message. All that it changes has a key made of the message's id,
// so a message may come any number of times.
func (c *Chats) accept(ctx context.Context, m *channel.Message) error {
	cfg := c.config.Current()
	account := cfg.Account(m.Origin.GetChannel(), m.Origin.GetAccountId())
	if account == nil {
		return refusal.New(refusal.Unavailable, "the account has left the config")
	}
	if m.IsEmpty() && m.Forwarded == nil && m.Quoted == nil || strings.ContainsFunc(m.SenderID, unicode.IsControl) {
		return nil
	}
	paired, err := c.db.Paired(ctx, account.Name(), m.SenderID)
	if err != nil {
		return err
	}
	senderRank, needsMention := access.RankOf(cfg, account, m, paired)
	if paired && senderRank >= access.Guest {
		senderRank, err = c.pairedRank(ctx, account, m, senderRank)
		if err != nil {
			return err
		}
	}
	if senderRank == access.Ignored {
		c.log.Debug("ignored a chat message",
			"account", account.Name(), "sender", m.SenderID, "peer", m.Origin.GetPeer().GetId())
		return nil
	}
	replyTo := &storev1.Address{Kind: &storev1.Address_Chat{Chat: m.ReplyTo}}
	r := &request{
		Chats:   c,
		cfg:     cfg,
		key:     keyOf(m),
		rank:    senderRank,
		message: submit.Message{Rights: rights.Operator(), Origin: m.Origin, ReplyTo: replyTo},
	}
	if senderRank == access.Stranger {
		return r.offerPairing(ctx, account, m)
	}
	r.message.Rights, err = c.trees.RightsOfChat(ctx, cfg, m.Origin)
	if err != nil {
		return err
	}
	addressed := !needsMention || mentions(cfg, m)
	err = r.handle(ctx, account, m, addressed)
	if trees.IsFinalRefusal(err) {
		// The answer takes the message's own key, so that the message cannot be both refused and run.
		return r.say(ctx, r.key, "Not done: "+err.Error()+".")
	}
	return err
}

func mentions(cfg *config.Config, m *channel.Message) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(m.Text) }
	return m.Mentioned || slices.ContainsFunc(cfg.Messages.Mentions, matches)
}

// pairedRank raises the rank of a sender who was paired as an owner.
func (c *Chats) pairedRank(
	ctx context.Context, account *config.Account, m *channel.Message, usual access.Rank,
) (access.Rank, error) {
	isOwner, err := c.db.PairedAsOwner(ctx, account.Name(), m.SenderID)
	if isOwner {
		return access.Owner, nil
	}
	return usual, err
}

// handle takes a message from someone who is let in. One that is not addressed to the bot is only
// kept for later, unless it is a command of someone who may give them, or is in a bound thread.
func (r *request) handle(ctx context.Context, account *config.Account, m *channel.Message, addressed bool) error {
	if m.OpensChat && addressed {
		return r.say(ctx, r.key, greeting)
	}
	err := r.findSession(ctx)
	if err != nil {
		return err
	}
	cmd, args := parseCommand(m.Text)
	if cmd != nil && !r.cfg.Messages.NoCommands {
		if !addressed && r.rank < access.Commander {
			return nil
		}
		answer, err := r.runCommand(auth.WithChatSender(ctx, m.Origin.GetChannel(), m.SenderID), cmd, args)
		if err != nil || answer.GetText() == "" {
			return err
		}
		return r.say(ctx, r.key+":answer", answer.GetText())
	}
	inBoundThread := r.bound != nil && m.Origin.GetParentPeer() != nil
	if !addressed && !inBoundThread {
		return r.overhear(ctx, account, m)
	}
	return r.startRun(ctx, account, m)
}

func (r *request) startRun(ctx context.Context, account *config.Account, m *channel.Message) error {
	isRepeat, err := r.db.HasReceipt(ctx, r.key)
	if err == nil && !isRepeat {
		err = r.submitMessage(ctx, account, m)
	}
	if trees.IsFinalRefusal(err) {
		return cmp.Or(r.talk().Return(ctx, r.key), err)
	}
	if err != nil {
		return err
	}
	return r.db.NoteChat(ctx, r.message.SessionName(), m.ReplyTo)
}

func (r *request) submitMessage(ctx context.Context, account *config.Account, m *channel.Message) error {
	before, err := r.saidBefore(ctx, account, m)
	if err != nil {
		return err
	}
	text, got := contentOf(ctx, m)
	r.message.Text = before + text
	r.message.Images = got.images
	r.message.HasFiles = len(got.documents) > 0
	r.message.Asking = storev1.Asking_ASKING_IN_CHAT
	submission, err := r.submission(ctx)
	if err != nil {
		return err
	}
	err = r.attach(ctx, submission, got.documents)
	if err != nil {
		return err
	}
	submission.Run.Task = submit.Preview(text)
	submission.Answer = cmp.Or(record.Text(submission.GetInput()[0]), "[The answer is the image that follows.]")
	submission.Mode = r.cfg.Messages.Queue(account.Platform)
	submission.QueueCap = int32(r.cfg.Messages.QueueCap)
	answer, err := r.trees.Do(ctx, r.submitCommand(submission))
	if err == nil && !trees.HasOnlyID(answer.GetRun()) {
		r.showTyping(account, m, answer.GetRun().GetId())
	}
	return err
}

// attach puts documents in the run's inbox. If they cannot go there, the rest of the message still counts.
func (r *request) attach(ctx context.Context, submission *busv1.Submit, documents []*broodv1.Attachment) error {
	if len(documents) == 0 {
		return nil
	}
	err := r.files.PutInInbox(ctx, r.key, submission, documents)
	if err == nil || stored.MayPass(err) {
		return err
	}
	reason := "the folder cannot be written to"
	if refusal.Reason(err) != 0 {
		reason = err.Error()
	}
	r.log.Warn("a chat's documents could not be stored", "error", err)
	input := submission.GetInput()[0]
	input.Parts = append(input.Parts, record.TextPart("[The attached files could not be stored: "+reason+"]"))
	return nil
}

func (r *request) submitCommand(submission *busv1.Submit) *busv1.Command {
	return &busv1.Command{Key: r.key, Kind: &busv1.Command_Submit{Submit: submission}}
}

// findSession takes the session that the thread is bound to, or else the one that the config's bindings give.
func (r *request) findSession(ctx context.Context) (err error) {
	if r.cfg.Messages.BindThreads {
		thread := route.ThreadMark(r.message.ReplyTo.GetChat())
		r.bound, err = r.db.BoundRun(ctx, r.message.Rights.GetUserId(), thread, r.cfg.Messages.ThreadIdle)
		if err != nil {
			return err
		}
	}
	boundAgent := r.cfg.Agent(r.bound.GetRun().GetAgentId())
	if boundAgent == nil {
		return r.routeByConfig()
	}
	r.message.Agent = boundAgent
	r.message.SessionKey = r.bound.GetRun().GetSessionKey()
	return nil
}

func (r *request) routeByConfig() error {
	to, err := route.Resolve(r.cfg, r.message.Origin)
	r.bound = nil
	r.message.Agent = to.Agent
	r.message.SessionKey = to.SessionKey
	return err
}

// submission describes the run that the message starts.
func (r *request) submission(ctx context.Context) (*busv1.Submit, error) {
	if r.bound == nil {
		return submit.Root(r.cfg, r.message)
	}
	session, err := r.trees.Session(ctx, r.message.SessionName())
	if err != nil {
		return nil, err
	}
	return submit.FollowUp(r.cfg, r.message, r.bound.GetSpec(), session)
}

// say answers in the chat, once for each key.
func (r *request) say(ctx context.Context, key, text string) error {
	post := &busv1.Post{Id: uid.New(), Rights: r.message.Rights, Address: r.message.ReplyTo, Text: text}
	_, err := r.trees.Do(ctx, &busv1.Command{Key: key, Kind: &busv1.Command_Post{Post: post}})
	return err
}

// offerPairing tells a stranger their code once, however much they write.
func (r *request) offerPairing(ctx context.Context, account *config.Account, m *channel.Message) error {
	code, err := r.db.PairingCode(ctx, account.Name(), m.SenderID, tidyName(m.SenderName))
	if err != nil || code == "" {
		return err
	}
	const offer = "I do not know you yet. Your id is `%s`. Within an hour, my owner can let you in with:\n\n" +
		"`brood pairing approve %s`"
	return r.say(ctx, "pairing:"+code, fmt.Sprintf(offer, m.SenderID, code))
}
