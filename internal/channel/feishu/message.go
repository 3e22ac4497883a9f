package feishu

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/brood-agents/brood/internal/channel/backlog"
)

const (
	senderPerson = "user"
	chatDirect   = "p2p"
	pageSize     = "50"
)

// A header is what events and the API's lists say alike of a message.
type header struct {
	ID   string           `json:"message_id"`
	Chat string           `json:"chat_id"`
	Time backlog.Position `json:"create_time"` // in milliseconds
	// Thread is set only in a thread. There, Root and Parent both name its first message, which has neither.
	// Elsewhere, Parent is the message that this one quotes.
	Thread   string `json:"thread_id"`
	Root     string `json:"root_id"`
	Parent   string `json:"parent_id"`
	Mentions []mention
	// Bundle is the merged forward that this message is a part of.
	Bundle  string `json:"upper_message_id"`
	Deleted bool
}

type mention struct {
	Key, Name string
	ID        openID
}

// An openID is a string in the API's lists, and one of several ids in an event.
type openID string

func (id *openID) UnmarshalJSON(encoded []byte) error {
	var several struct {
		Open string `json:"open_id"`
	}
	if json.Unmarshal(encoded, &several) != nil {
		return json.Unmarshal(encoded, (*string)(id))
	}
	*id = openID(several.Open)
	return nil
}

// A message is from an event or a list.
type message struct {
	header
	kind    kind
	content string // JSON, whose form depends on the kind
	sender  string
	fromBot bool
	direct  bool
}

func (m message) chat() backlog.Conversation {
	return backlog.Conversation{Room: m.Chat, Direct: m.direct}
}

func (m message) conversation() backlog.Conversation {
	return backlog.Conversation{Room: m.Chat, Thread: m.Thread, Direct: m.direct}
}

// firstOfThread returns the id of the message that this one's thread starts with, or "" outside a thread.
func (m message) firstOfThread() string {
	if m.Thread == "" {
		return ""
	}
	return cmp.Or(m.Root, m.ID)
}

func (m message) startsThread() bool { return m.firstOfThread() == m.ID }

// messageIn reads an event, which may be of another type.
func messageIn(event []byte) (_ message, isMessage bool) {
	var e struct {
		Header struct {
			Type string `json:"event_type"`
		}
		Event struct {
			Sender struct {
				ID   openID `json:"sender_id"`
				Type string `json:"sender_type"`
			}
			Message struct {
				header
				Kind     kind   `json:"message_type"`
				ChatType string `json:"chat_type"`
				Content  string
			}
		}
	}
	_ = json.Unmarshal(event, &e) // a field of an unexpected type leaves the others to be read
	from, in := e.Event.Sender, e.Event.Message
	return message{
		header:  in.header,
		kind:    in.Kind,
		content: in.Content,
		sender:  string(from.ID),
		fromBot: from.Type != senderPerson,
		direct:  in.ChatType == chatDirect,
	}, e.Header.Type == eventMessage && in.ID != ""
}

// A page is the API's answer for one message or for many.
type page struct {
	Items []struct {
		header
		Kind   kind `json:"msg_type"`
		Body   struct{ Content string }
		Sender struct {
			ID   string
			Type string `json:"sender_type"`
		}
	}
	HasMore bool   `json:"has_more"`
	Next    string `json:"page_token"`
}

// messages leaves out those that were recalled, and Feishu's own notices.
func (p page) messages(direct bool) (messages []message) {
	for _, item := range p.Items {
		if item.Deleted || item.Kind == kindSystem {
			continue
		}
		messages = append(messages, message{
			header:  item.header,
			kind:    item.Kind,
			content: item.Body.Content,
			sender:  item.Sender.ID,
			fromBot: item.Sender.Type != senderPerson,
			direct:  direct,
		})
	}
	return messages
}

// get returns one message, and its parts if it is a merged forward.
func (a *App) get(ctx context.Context, id string) ([]message, error) {
	var found data[page]
	err := a.call(ctx, messagePath(id), nil, &found)
	return found.Data.messages(false), err
}

// list returns the latest messages of a conversation that are after a position, oldest first.
func (a *App) list(ctx context.Context, c backlog.Conversation, after backlog.Position, limit int) ([]message, error) {
	query := url.Values{
		"container_id_type": {"chat"},
		"container_id":      {c.Room},
		"sort_type":         {"ByCreateTimeDesc"},
		"page_size":         {pageSize},
	}
	if c.Thread != "" {
		query.Set("container_id_type", "thread")
		query.Set("container_id", c.Thread)
	}
	var found []message
	for hasMore := true; hasMore && len(found) < limit; {
		var answer data[page]
		err := a.call(ctx, messagesPath+"?"+query.Encode(), nil, &answer)
		if err != nil {
			return nil, err
		}
		found = append(found, answer.Data.messages(c.Direct)...)
		items := answer.Data.Items
		hasMore = answer.Data.HasMore && len(items) > 0 && items[len(items)-1].Time.After(after)
		query.Set("page_token", answer.Data.Next)
	}
	found = slices.DeleteFunc(found, func(m message) bool { return !m.Time.After(after) })
	found = found[:min(len(found), limit)]
	slices.Reverse(found)
	return found, nil
}
