package feishu

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/brood-agents/brood/internal/channel"
)

// typingPoll bounds how long the reaction outlasts the work.
const typingPoll = 2 * time.Second

// Typing puts a reaction on the message until ctx ends, since a bot has no other way to show it.
func (a *App) Typing(ctx context.Context, m *channel.Message) (time.Duration, error) {
	if a.api.NoTyping {
		return 0, &channel.Error{Message: "typingIndicator is off"}
	}
	_, isShown := a.reacted.Load(m.ID)
	if isShown {
		return typingPoll, nil
	}
	var reaction struct {
		Type struct {
			Emoji string `json:"emoji_type"`
		} `json:"reaction_type"`
	}
	reaction.Type.Emoji = "Typing"
	var added data[struct {
		ID string `json:"reaction_id"`
	}]
	path := messagePath(m.ID) + "/reactions"
	lasting := context.WithoutCancel(ctx) // a call that is cut off could leave a reaction whose id nobody knows
	err := a.call(lasting, path, reaction, &added)
	if err != nil {
		return typingPoll, err
	}
	a.reacted.Store(m.ID, true)
	context.AfterFunc(ctx, func() {
		a.reacted.Delete(m.ID)
		_ = a.remove(lasting, path+"/"+url.PathEscape(added.Data.ID)) // at worst the reaction stays
	})
	return typingPoll, nil
}

func (a *App) remove(ctx context.Context, path string) error {
	return a.authorized(ctx, func(api channel.API) error {
		api.Method = http.MethodDelete
		return api.Call(ctx, path, nil, nil)
	})
}
