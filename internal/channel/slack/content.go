package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
)

type file struct {
	Name, Mimetype, Subtype string

	Size int
	URL  string `json:"url_private"`
}

// An attachment is a shared message, a link's preview, a pasted table, or an app's way to lay a message out.
type attachment struct {
	Pretext, Title, Text, Fallback string

	IsShare    bool   `json:"is_share"`
	IsUnfurl   bool   `json:"is_msg_unfurl"`
	From       string `json:"from_url"`
	AuthorID   string `json:"author_id"`
	AuthorName string `json:"author_name"`
	Files      []file
	Blocks     []block
}

func (a attachment) isMessage() bool { return a.IsShare || a.IsUnfurl }

// words leaves out a link's preview, which is the linked site's text and not the sender's.
func (a attachment) words() string {
	if a.isMessage() || a.From != "" {
		return ""
	}
	return cmp.Or(joined("\n", a.Pretext, a.Title, a.Text, wordsOf(a.Blocks, "\n")), a.Fallback)
}

// A block is a part of a laid-out message, at any depth.
type block struct {
	Text             blockText
	URL              string
	Elements, Fields []block
	Rows             [][]block
}

// A blockText is a string, or an object that holds one.
type blockText string

func (t *blockText) UnmarshalJSON(encoded []byte) error {
	var object struct{ Text string }
	if json.Unmarshal(encoded, &object) != nil {
		_ = json.Unmarshal(encoded, &object.Text) // anything else has no words
	}
	*t = blockText(object.Text)
	return nil
}

func wordsOf(blocks []block, gap string) string {
	var parts []string
	for _, b := range blocks {
		lines := []string{cmp.Or(string(b.Text), b.URL), wordsOf(b.Elements, " "), wordsOf(b.Fields, "\n")}
		for _, row := range b.Rows {
			lines = append(lines, wordsOf(row, " | "))
		}
		parts = append(parts, joined("\n", lines...))
	}
	return strings.Join(parts, gap)
}

// joined leaves out empty parts.
func joined(gap string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" }), gap)
}

func (a *App) contentOf(in message) (content channel.Content) {
	// A person's blocks repeat the text. An app may send only blocks.
	parts := []string{cmp.Or(in.Text, wordsOf(in.Blocks, "\n"))}
	for _, attached := range in.Attachments {
		parts = append(parts, attached.words())
	}
	content.Text, content.Links = plain(joined("\n", parts...))
	for _, f := range in.Files {
		a.addFile(&content, f)
	}
	return content
}

var (
	// reference is a link or a mention: its target, and perhaps a label.
	reference = regexp.MustCompile(`<([^<>|]+)(?:\|([^<>]*))?>`)
	unescape  = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace
)

// plain returns Slack's text as its reader sees it, and the addresses that this hides.
func plain(text string) (_ string, links []channel.Link) {
	text = reference.ReplaceAllStringFunc(text, func(whole string) string {
		parts := reference.FindStringSubmatch(whole)
		target, label := parts[1], parts[2]
		switch target[0] {
		case '@', '#':
			return target[:1] + cmp.Or(label, target[1:])
		case '!':
			return cmp.Or(label, "@"+target[1:])
		}
		_, afterScheme, _ := strings.Cut(target, ":")
		if label != "" && label != target && label != strings.TrimPrefix(afterScheme, "//") {
			links = append(links, channel.Link{Words: unescape(label), URL: unescape(target)})
		}
		return cmp.Or(label, target)
	})
	return unescape(text), links
}

func (a *App) addFile(to *channel.Content, f file) {
	switch {
	case f.Subtype == "slack_audio":
		to.Unreadable = append(to.Unreadable, "a voice message")
	case !a.isOwnFile(f.URL):
		to.Unreadable = append(to.Unreadable, channel.Described("a file that Slack does not give out", f.Name))
	case channel.IsImage(f.Mimetype) && f.Size <= channel.MaxImageBytes:
		to.Images = append(to.Images, a.fetch(f))
	default:
		to.Documents = append(to.Documents, channel.Document{Name: f.Name, Fetch: a.fetch(f)})
	}
}

// fetch knows that Slack answers an app that may not read files with its sign-in page, and status 200.
func (a *App) fetch(f file) channel.Fetch {
	return func(ctx context.Context) ([]byte, error) {
		data, err := a.api.DownloadDocument(ctx, f.URL)
		if err == nil && len(data) != f.Size && strings.HasPrefix(http.DetectContentType(data), "text/html") {
			return nil, &channel.Error{Message: "Slack sent its sign-in page; the app needs the scope files:read"}
		}
		return data, err
	}
}

// isOwnFile says whether Slack hosts a file. A shared file can lie anywhere, and the token must not follow it there.
func (a *App) isOwnFile(address string) bool {
	file, fileErr := url.Parse(address)
	api, apiErr := url.Parse(a.api.APIURL)
	if fileErr != nil || apiErr != nil {
		return false
	}
	return file.Scheme == api.Scheme && (file.Host == api.Host || file.Host == "files."+api.Host)
}
