package telegram

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/brood-agents/brood/internal/channel"
)

const (
	pollSeconds = 25

	// Telegram's apps cut a long paste at a break in the second half of the 4,096 characters that a message can have.
	shortestCutPiece = 2000
	// maxGapSeconds is how far apart the dates of two pieces can be.
	maxGapSeconds = 3
	// pieceWait is how long a next piece is waited for, and repollEvery how often it is asked for in that time.
	pieceWait   = 1500 * time.Millisecond
	repollEvery = 150 * time.Millisecond

	privacyAdvice = "the bot's privacy mode is on, so in a group where it is no admin Telegram passes on only " +
		"commands and replies to it; turn the mode off with BotFather's /setprivacy, then add the bot again"
)

type update struct {
	ID      int64 `json:"update_id"`
	Message *message
}

type pollRequest struct {
	Offset  int64    `json:"offset,omitempty"`
	Timeout int      `json:"timeout"`
	Kinds   []string `json:"allowed_updates"`
}

// A poller passes on one connection's updates. Telegram keeps an update until a poll asks for a later one. So a
// piece that waits for the next is simply not confirmed, and is there again for whichever router polls next.
type poller struct {
	reader
	receiver channel.Receiver
	// These two are by update, for those that are not confirmed yet.
	firstSeen map[int64]time.Time
	passedOn  map[int64]bool
	hasWarned bool
}

// Listen polls, and needs no bookmark.
func (b *Bot) Listen(ctx context.Context, receiver channel.Receiver) error {
	var me user
	err := b.call(ctx, "getMe", nil, &me)
	if err != nil {
		return err
	}
	p := &poller{
		reader: newReader(b, me), receiver: receiver, firstSeen: map[int64]time.Time{}, passedOn: map[int64]bool{},
	}
	// The first poll does not wait, so that it soon shows whether polling works.
	poll := pollRequest{Kinds: []string{"message"}}
	for {
		var updates []update
		err := b.call(ctx, "getUpdates", poll, &updates)
		if err != nil {
			return err
		}
		if poll.Timeout == 0 {
			poll.Timeout = pollSeconds
			receiver.Up("@" + me.Username)
		}
		err = p.passOn(ctx, updates)
		if err != nil {
			return err
		}
		for _, u := range updates {
			if !p.passedOn[u.ID] {
				channel.Sleep(ctx, repollEvery) // a poll returns at once while an update is not confirmed
				break
			}
			poll.Offset = u.ID + 1
			delete(p.passedOn, u.ID)
			delete(p.firstSeen, u.ID)
		}
	}
}

// passOn leaves out the pieces that more may yet follow.
func (p *poller) passOn(ctx context.Context, updates []update) error {
	polledAt := time.Now()
	var fresh []update
	for _, u := range updates {
		if p.firstSeen[u.ID].IsZero() {
			p.firstSeen[u.ID] = polledAt
			p.noticePrivacyMode(u.Message)
		}
		if u.Message == nil || u.Message.isService() || p.isForOtherBot(u.Message.Text) {
			p.passedOn[u.ID] = true
		}
		if !p.passedOn[u.ID] {
			fresh = append(fresh, u)
		}
	}
	for _, s := range inSeries(fresh) {
		last := s.last()
		if !s.isClosed && last.Message.mayGoOn() && polledAt.Sub(p.firstSeen[last.ID]) < pieceWait {
			continue
		}
		var pieces []*channel.Message
		for _, u := range s.updates {
			pieces = append(pieces, p.convert(u.Message))
			p.passedOn[u.ID] = true // a failure ends the poller
		}
		err := p.receiver.AcceptAsOne(ctx, pieces)
		if err != nil {
			return err
		}
	}
	return nil
}

// noticePrivacyMode warns at the first sign of a group, such as the notice that the bot has been added to one.
func (p *poller) noticePrivacyMode(m *message) {
	if m != nil && !m.isDirect() && !p.me.ReadsGroups && !p.hasWarned {
		p.hasWarned = true
		p.receiver.Warn(privacyAdvice)
	}
}

// A series is what one person has sent in one go: a message, the pieces of a paste, an album, or some forwards.
type series struct {
	updates  []update
	isClosed bool // they have sent something else since
}

func (s *series) last() update { return s.updates[len(s.updates)-1] }

// inSeries goes only by what the messages say, so that every router finds the same.
func inSeries(updates []update) (all []*series) {
	for _, u := range updates {
		isTheirs := func(s *series) bool { return !s.isClosed && s.last().Message.hasSourceOf(u.Message) }
		i := slices.IndexFunc(all, isTheirs)
		if i >= 0 && u.Message.continues(all[i].last().Message) {
			all[i].updates = append(all[i].updates, u)
			continue
		}
		if i >= 0 {
			all[i].isClosed = true
		}
		all = append(all, &series{updates: []update{u}})
	}
	return all
}

func (m *message) hasSourceOf(other *message) bool {
	return m.Chat.ID == other.Chat.ID && m.topic() == other.topic() && m.From.ID == other.From.ID
}

func (m *message) mayGoOn() bool { return m.mayBeCut() || m.Album != "" || m.ForwardOrigin != nil }

func (m *message) mayBeCut() bool { return len(utf16.Encode([]rune(m.Text))) >= shortestCutPiece }

// continues also joins a forward to the comment that an app sends just ahead of it. A command stands alone.
func (m *message) continues(earlier *message) bool {
	if m.Date-earlier.Date > maxGapSeconds || m.looksLikeCommand() || earlier.looksLikeCommand() {
		return false
	}
	return earlier.mayBeCut() || m.Album != "" && m.Album == earlier.Album || m.ForwardOrigin != nil
}

// looksLikeCommand does not take a line of code or a path for one, with which a piece of a paste may start.
func (m *message) looksLikeCommand() bool {
	return m.ForwardOrigin == nil && !m.mayBeCut() && command.MatchString(m.Text) && !strings.Contains(m.Text, "\n")
}
