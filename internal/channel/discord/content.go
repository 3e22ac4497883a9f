package discord

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
)

// A body is what a message shows, and all that a forward keeps of it.
type body struct {
	Content     string
	Mentions    []user
	Attachments []attachment
	Embeds      []embed
	Components  []component
	Stickers    []struct{ Name string } `json:"sticker_items"`
	Poll        *poll
}

type attachment struct {
	Filename, URL string
	Size          int
	Type          string `json:"content_type"`
	Waveform      string // of a voice message
}

// An embed is a link's preview, or a bot's way to lay a message out.
type embed struct {
	Title, Description, URL string

	Author struct{ Name string }
	Fields []struct{ Name, Value string }
	Footer struct{ Text string }
}

func (e embed) words() string {
	lines := []string{e.Author.Name, e.Title, e.Description}
	for _, field := range e.Fields {
		lines = append(lines, field.Name+": "+field.Value)
	}
	return joinLines(append(lines, e.Footer.Text))
}

// A component is a part of a bot's newer kind of layout, at any depth.
type component struct {
	Content    string
	Components []component
}

func wordsOf(components []component) string {
	var lines []string
	for _, c := range components {
		lines = append(lines, c.Content, wordsOf(c.Components))
	}
	return joinLines(lines)
}

type poll struct {
	Question struct{ Text string }
	Answers  []struct {
		Media struct{ Text string } `json:"poll_media"`
	}
}

func (p *poll) description() string {
	details := []string{p.Question.Text}
	for _, answer := range p.Answers {
		details = append(details, answer.Media.Text)
	}
	return channel.Described("a poll", details...)
}

func joinLines(lines []string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// sendersContent only describes embeds. A person's are previews, whose words are the linked site's and not theirs.
func (b *Bot) sendersContent(in body) channel.Content {
	previews := in.Embeds
	in.Embeds = nil
	content := b.contentOf(in)
	for _, e := range previews {
		content.Unreadable = append(content.Unreadable, channel.Described("a link's preview", cmp.Or(e.words(), e.URL)))
	}
	return content
}

// contentOf leaves a link behind words as it is, since Discord's Markdown shows its address.
func (b *Bot) contentOf(in body) (content channel.Content) {
	var names []string
	for _, u := range in.Mentions {
		name := "@" + cmp.Or(u.shownName(), u.ID)
		names = append(names, "<@"+u.ID+">", name, "<@!"+u.ID+">", name)
	}
	lines := []string{strings.NewReplacer(names...).Replace(in.Content), wordsOf(in.Components)}
	for _, e := range in.Embeds {
		lines = append(lines, e.words())
		if e.URL != "" {
			content.Links = append(content.Links, channel.Link{Words: e.Title, URL: e.URL})
		}
	}
	content.Text = joinLines(lines)
	for _, sticker := range in.Stickers {
		content.Unreadable = append(content.Unreadable, channel.Described("a sticker", sticker.Name))
	}
	if in.Poll != nil {
		content.Unreadable = append(content.Unreadable, in.Poll.description())
	}
	for _, file := range in.Attachments {
		b.addFile(&content, file)
	}
	return content
}

func (b *Bot) addFile(to *channel.Content, file attachment) {
	signed := b.api
	signed.Authorization = ""
	fetch := func(ctx context.Context) ([]byte, error) { return signed.DownloadDocument(ctx, file.URL) }
	switch {
	case file.Waveform != "":
		to.Unreadable = append(to.Unreadable, "a voice message")
	case channel.IsImage(file.Type) && file.Size <= channel.MaxImageBytes:
		to.Images = append(to.Images, fetch)
	default:
		to.Documents = append(to.Documents, channel.Document{Name: file.Filename, Fetch: fetch})
	}
}
