// Package feishu speaks the open API of Feishu and Lark as a custom app, and hears messages on its long connection.
//
// A direct chat's address is its person's open id, after config.UserPrefix, and a group's is its chat id.
// A thread goes by the id of its first message, since the API writes to a thread only by replying to a message.
package feishu

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"sync"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

const (
	uuidBytes = 20 // a uuid has at most 50 characters
	// maxPictureBytes is the most that Feishu takes as an image.
	maxPictureBytes = 10_000_000
)

// App is a channel.Channel, a channel.FileSender, a channel.ThreadOpener and a channel.Listener.
type App struct {
	api channel.API
	// reacted has the ids of the messages that show the typing reaction.
	reacted sync.Map
}

// New returns the app of an account.
func New(c config.Connection) *App { return &App{api: channel.API{Connection: c, Explain: explain}} }

// Send pings nobody. For an hour Feishu sends no second message under the same key.
func (a *App) Send(ctx context.Context, to *storev1.ChatAddress, text, key string) error {
	_, err := a.send(ctx, to, kindPost, postOf(text), key)
	return err
}

// SendFile uploads a file, and then sends a message that names it.
func (a *App) SendFile(ctx context.Context, to *storev1.ChatAddress, file channel.File, key string) error {
	uploadedAs, uploaded, err := a.upload(ctx, file)
	if err != nil {
		return err
	}
	_, err = a.send(ctx, to, uploadedAs, uploaded, key)
	return err
}

// OpenThread sends the title, and replies to it. Until that reply a person's own would be no thread.
func (a *App) OpenThread(
	ctx context.Context, in *storev1.ChatAddress, title, key string,
) (*storev1.ChatAddress, error) {
	if in.GetThreadId() != "" {
		return nil, nil
	}
	id, err := a.send(ctx, in, kindPost, postOf(a.Style().Escape(title)), key)
	if err != nil {
		return nil, err
	}
	thread := a.api.Chat(in.GetPeerId(), id)
	return thread, a.Send(ctx, thread, "Reply in this thread.", key+":reply")
}

// fileKeys is both the answer to an upload and the content of the message that shows it.
type fileKeys struct {
	Image string `json:"image_key,omitempty"`
	File  string `json:"file_key,omitempty"`
}

// upload takes a picture that Feishu refuses as an image, say for its resolution, as a plain file.
func (a *App) upload(ctx context.Context, file channel.File) (kind, fileKeys, error) {
	var answer data[fileKeys]
	post := func(path, field string, fields url.Values) error {
		return a.authorized(ctx, func(api channel.API) error {
			return api.Upload(ctx, path, fields, field, file, &answer)
		})
	}
	if file.IsPicture() && len(file.Data) <= maxPictureBytes {
		err := post("/open-apis/im/v1/images", "image", url.Values{"image_type": {"message"}})
		if err == nil || channel.AsError(err).Temporary {
			return kindImage, answer.Data, err
		}
	}
	err := post("/open-apis/im/v1/files", "file", url.Values{"file_type": {"stream"}, "file_name": {file.Name}})
	return kindFile, answer.Data, err
}

type outgoing struct {
	Receiver string `json:"receive_id,omitempty"`
	InThread bool   `json:"reply_in_thread,omitempty"`
	Kind     kind   `json:"msg_type"`
	Content  string `json:"content"` // JSON
	UUID     string `json:"uuid"`
}

// send returns the id of the message.
func (a *App) send(ctx context.Context, to *storev1.ChatAddress, k kind, content any, key string) (string, error) {
	encoded, err := json.Marshal(content)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(key))
	out := outgoing{Kind: k, Content: string(encoded), UUID: hex.EncodeToString(digest[:uuidBytes])}
	person, isDirect := strings.CutPrefix(to.GetPeerId(), config.UserPrefix)
	var path string
	switch {
	case to.GetThreadId() != "":
		path = messagePath(to.GetThreadId()) + "/reply"
		out.InThread = true
	case isDirect:
		path = messagesPath + "?receive_id_type=open_id"
		out.Receiver = person
	default:
		path = messagesPath + "?receive_id_type=chat_id"
		out.Receiver = to.GetPeerId()
	}
	var sent data[header]
	err = a.call(ctx, path, out, &sent)
	return sent.Data.ID, err
}
