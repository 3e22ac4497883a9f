package slack

import (
	"context"
	"net/url"
	"strconv"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

type fileID struct {
	ID string `json:"id"`
}

// SendFile asks for an address, puts the file there, and shares it. Only the last step shows in the chat.
func (a *App) SendFile(ctx context.Context, to *storev1.ChatAddress, file channel.File, _ string) error {
	room, err := a.roomFor(ctx, to)
	if err != nil {
		return err
	}
	var slot struct {
		URL string `json:"upload_url"`
		ID  string `json:"file_id"`
	}
	query := url.Values{"filename": {file.Name}, "length": {strconv.Itoa(len(file.Data))}}
	err = a.api.Call(ctx, "/files.getUploadURLExternal?"+query.Encode(), nil, &slot)
	if err != nil {
		return err
	}
	signed := a.api
	signed.Authorization = ""
	err = signed.PostFile(ctx, slot.URL, file)
	if err != nil {
		return err
	}
	share := struct {
		Files   []fileID `json:"files"`
		Channel string   `json:"channel_id"`
		Thread  string   `json:"thread_ts,omitempty"`
	}{[]fileID{{slot.ID}}, room, to.GetThreadId()}
	return a.api.Call(ctx, "/files.completeUploadExternal", share, nil)
}

// roomFor returns the id of a conversation. Text can be posted to a person's id, but a file cannot.
func (a *App) roomFor(ctx context.Context, to *storev1.ChatAddress) (string, error) {
	person := config.PersonOf(a.api.Chat(to.GetPeerId(), ""))
	if person == "" {
		return to.GetPeerId(), nil
	}
	request := struct {
		Users string `json:"users"`
	}{person}
	var opened struct{ Channel struct{ ID string } }
	err := a.api.Call(ctx, "/conversations.open", request, &opened)
	return opened.Channel.ID, err
}
