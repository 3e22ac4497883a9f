package telegram

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

type user struct {
	ID        json.Number
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Username  string
	// ReadsGroups is only in the answer to getMe. It says that the bot's privacy mode is off.
	ReadsGroups bool `json:"can_read_all_group_messages"`
}

func (u user) name() string { return strings.TrimSpace(u.FirstName + " " + u.LastName) }

type chat struct {
	ID          json.Number
	Type, Title string
}

// An author is where a forwarded or quoted message comes from. One field is set.
type author struct {
	User       user   `json:"sender_user"`
	HiddenName string `json:"sender_user_name"`
	Group      chat   `json:"sender_chat"`
	Channel    chat   `json:"chat"`
}

type message struct {
	ID      json.Number `json:"message_id"`
	Date    int64
	Thread  json.Number `json:"message_thread_id"`
	InTopic bool        `json:"is_topic_message"`
	From    user
	// SenderChat is set if someone writes in a group's or a channel's name. From is then a stand-in.
	SenderChat *chat `json:"sender_chat"`
	Chat       chat
	Album      string `json:"media_group_id"`
	body

	ForwardOrigin *author  `json:"forward_origin"`
	ReplyTo       *message `json:"reply_to_message"`
	// ReplyElsewhere is a message in another chat or topic. It comes without its text.
	ReplyElsewhere *struct {
		Origin author
		body
	} `json:"external_reply"`
	// Quote is the part of either that the sender has chosen.
	Quote *struct{ Text string }

	fields []string // the names of all that it has
}

// UnmarshalJSON keeps what it can read of a message whose form has changed, or every later poll would fail too.
func (m *message) UnmarshalJSON(data []byte) error {
	type withoutMethods message
	_ = json.Unmarshal(data, (*withoutMethods)(m))
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(data, &fields)
	m.fields = slices.Sorted(maps.Keys(fields))
	return nil
}

// serviceField matches the fields of the notices that Telegram puts in a chat, which nobody has written.
var serviceField = regexp.MustCompile(`^(new_chat_|left_chat_|delete_chat_|chat_owner_|chat_background_|migrate_|` +
	`forum_topic_|general_forum_|video_chat_|giveaway_c|suggested_post_[adpr]|checklist_tasks_|poll_option_[ad]|` +
	`message_auto_delete_|pinned_message|boost_added|write_access_|connected_website|proximity_alert_)|` +
	`_(chat_created|price_changed)$`)

func (m *message) isService() bool { return slices.ContainsFunc(m.fields, serviceField.MatchString) }

func (m *message) isDirect() bool { return m.Chat.Type == "private" }

// topic is empty outside one. A plain reply in a group has a thread's id too.
func (m *message) topic() string {
	if !m.InTopic {
		return ""
	}
	return m.Thread.String()
}

// repliedTo is nil for the notice that opens a topic, to which every other message in it counts as a reply.
func (m *message) repliedTo() *message {
	if m.ReplyTo == nil || m.ReplyTo.isService() {
		return nil
	}
	return m.ReplyTo
}

// command matches the start of "/command" and of "/command@some_bot", and has both names as groups.
var command = regexp.MustCompile(`^/(\w+)(?:@(\w+))?(?:[\s:]|$)`)

// A reader converts the messages that one bot hears.
type reader struct {
	*Bot
	me      user
	mention *regexp.Regexp
}

func newReader(b *Bot, me user) reader {
	return reader{b, me, regexp.MustCompile(`(?i)@` + regexp.QuoteMeta(me.Username) + `\b`)}
}

// isForOtherBot recognises "/command@other_bot".
func (r reader) isForOtherBot(text string) bool {
	names := command.FindStringSubmatch(text)
	namesABot := names != nil && strings.HasSuffix(strings.ToLower(names[2]), "bot")
	return namesABot && !strings.EqualFold(names[2], r.me.Username)
}

func (r reader) convert(in *message) *channel.Message {
	chatID := in.Chat.ID.String()
	m := &channel.Message{
		// The id names the bot, as an account's token can change and two bots number their messages alike.
		ID:         fmt.Sprint(r.me.ID, ":", chatID, ":", in.ID),
		Origin:     channel.Origin(r.api.Connection, config.PeerDirect, chatID),
		ReplyTo:    r.api.Chat(chatID, in.topic()),
		SenderID:   in.From.ID.String(),
		SenderName: in.From.name(),
		FromBot:    in.From.IsBot || in.SenderChat != nil,
		Quoted:     r.quoted(in),
	}
	if !in.isDirect() {
		m.Origin.Peer.Kind = string(config.PeerGroup)
		m.Rooms = [][]string{{chatID}}
		if in.InTopic {
			m.EnterThread(chatID + ":topic:" + in.topic())
			m.Rooms = append(m.Rooms, []string{in.topic()})
		}
	}
	content := r.contentOf(in)
	if in.ForwardOrigin != nil {
		m.Forwarded = channel.Given(r.excerpt(*in.ForwardOrigin, content))
		return m
	}
	repliesToMe := in.repliedTo() != nil && in.repliedTo().From.ID == r.me.ID
	m.Mentioned = r.mention.MatchString(content.Text) || repliesToMe
	m.Content = content
	m.Text = r.withoutMention(content.Text)
	names := command.FindStringSubmatch(m.Text)
	m.OpensChat = names != nil && names[1] == "start"
	return m
}

// withoutMention removes the bot's name from the start of a text, or from a command, unless nothing would be left.
func (r reader) withoutMention(text string) string {
	span := r.mention.FindStringIndex(text)
	if span == nil || span[0] > 0 && !strings.HasPrefix(text, "/") {
		return text
	}
	return cmp.Or(strings.TrimSpace(text[:span[0]]+text[span[1]:]), text)
}

func (r reader) quoted(in *message) channel.Excerpts {
	var excerpt channel.Excerpt
	switch earlier := in.repliedTo(); {
	case earlier != nil:
		excerpt = r.excerpt(earlier.author(), r.contentOf(earlier))
	case in.ReplyElsewhere != nil:
		excerpt = r.excerpt(in.ReplyElsewhere.Origin, r.read(in.ReplyElsewhere.body))
	default:
		return nil
	}
	if in.Quote != nil {
		excerpt.Text = in.Quote.Text
	}
	return channel.Given(excerpt)
}

// author is whoever wrote the message's content, which for a forward is not its sender.
func (m *message) author() author {
	switch {
	case m.ForwardOrigin != nil:
		return *m.ForwardOrigin
	case m.SenderChat != nil:
		return author{Group: *m.SenderChat}
	default:
		return author{User: m.From}
	}
}

func (r reader) excerpt(from author, content channel.Content) channel.Excerpt {
	return channel.Excerpt{
		SenderID:   cmp.Or(from.User.ID, from.Group.ID, from.Channel.ID).String(),
		SenderName: cmp.Or(from.User.name(), from.HiddenName, from.Group.Title, from.Channel.Title),
		FromMe:     from.User.ID == r.me.ID,
		FromBot:    from.User.IsBot,
		Content:    content,
	}
}

// contentOf is never empty. Of a kind that Telegram has added since, the names of the fields tell the most.
func (r reader) contentOf(in *message) channel.Content {
	content := r.read(in.body)
	if content.IsEmpty() {
		usual := []string{"message_id", "from", "chat", "date"}
		isUsual := func(field string) bool { return slices.Contains(usual, field) }
		fields := strings.Join(slices.DeleteFunc(slices.Clone(in.fields), isUsual), ", ")
		content.Unreadable = []string{"a message of a kind that cannot be read (" + fields + ")"}
	}
	return content
}
