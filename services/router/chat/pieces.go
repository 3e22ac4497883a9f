package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
)

// acceptAsOne joins pieces into one message, which takes the id of the last. So a piece whose id has
// taken effect stands for all before it too, however the pieces are grouped when they come again.
func (c *Chats) acceptAsOne(ctx context.Context, pieces []*channel.Message) error {
	if len(pieces) == 1 {
		return c.accept(ctx, pieces[0])
	}
	for i, piece := range slices.Backward(pieces) {
		isStored, err := c.db.HasReceipt(ctx, keyOf(piece))
		if err != nil {
			return err
		}
		if isStored {
			pieces = pieces[i+1:]
			break
		}
	}
	if len(pieces) == 0 {
		return nil
	}
	return c.accept(ctx, joined(pieces))
}

func joined(pieces []*channel.Message) *channel.Message {
	whole := *pieces[0]
	for _, piece := range pieces[1:] {
		whole.ID = piece.ID
		whole.Mentioned = whole.Mentioned || piece.Mentioned
		whole.Text = strings.TrimSpace(whole.Text + "\n" + piece.Text)
		whole.Links = slices.Concat(whole.Links, piece.Links)
		whole.Images = slices.Concat(whole.Images, piece.Images)
		whole.Documents = slices.Concat(whole.Documents, piece.Documents)
		whole.Unreadable = slices.Concat(whole.Unreadable, piece.Unreadable)
		whole.Forwarded = inTurn(whole.Forwarded, piece.Forwarded)
		if whole.Quoted == nil { // every piece of a reply quotes the same message
			whole.Quoted = piece.Quoted
		}
	}
	return &whole
}

// inTurn gives the excerpts of first, and then those of second. Either may be nil.
func inTurn(first, second channel.Excerpts) channel.Excerpts {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	return func(ctx context.Context) ([]channel.Excerpt, error) {
		earlier, err := first(ctx)
		if err != nil {
			return nil, err
		}
		later, err := second(ctx)
		return slices.Concat(earlier, later), err
	}
}
