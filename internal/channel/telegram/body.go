package telegram

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/brood-agents/brood/internal/channel"
)

// A body is what a message holds.
type body struct {
	Text, Caption   string
	Entities        []entity
	CaptionEntities []entity                     `json:"caption_entities"`
	Rich            struct{ Blocks []richBlock } `json:"rich_message"`

	Photo                                    photo
	Document, Animation, Voice, Audio, Video *file
	VideoNote                                *file `json:"video_note"`

	Sticker  *struct{ Emoji string }
	Location *struct{ Latitude, Longitude float64 }
	Venue    *struct{ Title, Address string }
	Contact  *struct {
		FirstName string `json:"first_name"`
		LastName  string `json:"last_name"`
		Phone     string `json:"phone_number"`
	}
	Poll *struct {
		Question string
		Options  []struct{ Text string }
	}
	Dice *struct {
		Emoji string
		Value int
	}
	PaidMedia *struct{} `json:"paid_media"`
}

// An entity marks a stretch of a text, in UTF-16 units. Only a link behind words has a URL.
type entity struct {
	Offset, Length int
	URL            string
}

type file struct {
	ID       string `json:"file_id"`
	Name     string `json:"file_name"`
	Size     int64  `json:"file_size"`
	MimeType string `json:"mime_type"`
}

// A photo is one picture, in rising sizes.
type photo []file

func (b *Bot) read(in body) channel.Content {
	content := channel.Content{Text: cmp.Or(in.Text, in.Caption), Unreadable: in.descriptions()}
	content.Links = linksIn(content.Text, slices.Concat(in.Entities, in.CaptionEntities))
	if content.Text == "" {
		content.Text = richReader{b, &content}.blocks(in.Rich.Blocks)
	}
	b.addPhoto(&content, in.Photo)
	switch document := in.Document; {
	case document == nil, in.Animation != nil: // an animation comes as a document too
	case channel.IsImage(document.MimeType) && document.Size <= channel.MaxImageBytes:
		content.Images = append(content.Images, b.fetch(*document, b.api.Download))
	default:
		fetch := b.fetch(*document, b.api.DownloadDocument)
		content.Documents = append(content.Documents, channel.Document{Name: document.Name, Fetch: fetch})
	}
	return content
}

func linksIn(text string, entities []entity) (links []channel.Link) {
	units := utf16.Encode([]rune(text))
	for _, e := range entities {
		if e.URL != "" && e.Offset >= 0 && e.Length >= 0 && e.Offset+e.Length <= len(units) {
			words := string(utf16.Decode(units[e.Offset : e.Offset+e.Length]))
			links = append(links, channel.Link{Words: words, URL: e.URL})
		}
	}
	return links
}

// addPhoto takes the largest size that is within the limit, or else the smallest.
func (b *Bot) addPhoto(content *channel.Content, sizes photo) {
	for i, size := range slices.Backward(sizes) {
		if size.Size <= channel.MaxImageBytes || i == 0 {
			content.Images = append(content.Images, b.fetch(size, b.api.Download))
			return
		}
	}
}

// descriptions tell of what a model cannot be given.
func (in body) descriptions() []string {
	var thing string
	switch {
	case in.Sticker != nil:
		thing = channel.Described("a sticker", in.Sticker.Emoji)
	case in.Location != nil && in.Venue != nil:
		thing = channel.Location(in.Location.Latitude, in.Location.Longitude, in.Venue.Title, in.Venue.Address)
	case in.Location != nil:
		thing = channel.Location(in.Location.Latitude, in.Location.Longitude)
	case in.Contact != nil:
		name := strings.TrimSpace(in.Contact.FirstName + " " + in.Contact.LastName)
		thing = channel.Described("a contact", name, in.Contact.Phone)
	case in.Poll != nil:
		details := []string{in.Poll.Question}
		for _, option := range in.Poll.Options {
			details = append(details, option.Text)
		}
		thing = channel.Described("a poll", details...)
	case in.Dice != nil:
		thing = channel.Described("a throw of dice", in.Dice.Emoji, fmt.Sprint(in.Dice.Value))
	case in.Voice != nil:
		thing = "a voice message"
	case in.Audio != nil:
		thing = channel.Described("an audio file", in.Audio.Name)
	case in.Animation != nil:
		thing = "an animation"
	case in.Video != nil, in.VideoNote != nil:
		thing = "a video"
	case in.PaidMedia != nil:
		thing = "media that must be paid for"
	default:
		return nil
	}
	return []string{thing}
}

func (b *Bot) fetch(f file, download func(ctx context.Context, address string) ([]byte, error)) channel.Fetch {
	return func(ctx context.Context) ([]byte, error) {
		var found struct {
			Path string `json:"file_path"`
		}
		err := b.call(ctx, "getFile?file_id="+url.QueryEscape(f.ID), nil, &found)
		if err != nil {
			return nil, err
		}
		return download(ctx, b.api.APIURL+"/file/bot"+string(b.api.Token)+"/"+found.Path)
	}
}
