package telegram

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
)

// A richBlock is a block of a rich message, or an item of a list. It has the fields of all their types together.
type richBlock struct {
	Type, Label, Expression string
	Summary, Text, Credit   richText
	Caption                 richText
	Blocks, Items           []richBlock
	Cells                   [][]struct{ Text richText }
	HasCheckbox             bool `json:"has_checkbox"`
	IsChecked               bool `json:"is_checked"`
	Photo                   photo
}

// richText comes as a string, as a list of rich texts, or as an object that puts a style or a link on one.
type richText struct {
	plain string
	links []channel.Link
}

// UnmarshalJSON never fails, so that one odd part does not cost the rest of its message.
func (t *richText) UnmarshalJSON(data []byte) error {
	var parts []richText
	var styled struct {
		Text, Credit    richText
		URL, Expression string
		Emoji           string `json:"alternative_text"`
	}
	switch {
	case bytes.HasPrefix(data, []byte("[")):
		_ = json.Unmarshal(data, &parts)
	case bytes.HasPrefix(data, []byte("{")):
		_ = json.Unmarshal(data, &styled)
		parts = []richText{styled.Text, {plain: styled.Expression + styled.Emoji}}
	default:
		_ = json.Unmarshal(data, &t.plain)
	}
	if styled.Credit.plain != "" {
		parts = append(parts, richText{plain: " — "}, styled.Credit)
	}
	for _, part := range parts {
		t.plain += part.plain
		t.links = append(t.links, part.links...)
	}
	if styled.URL != "" && styled.URL != t.plain {
		t.links = append(t.links, channel.Link{Words: t.plain, URL: styled.URL})
	}
	return nil
}

// A richReader turns blocks into lines of text, and adds all else that they hold to some content.
type richReader struct {
	*Bot
	content *channel.Content
}

func (r richReader) blocks(blocks []richBlock) string {
	var lines []string
	for _, block := range blocks {
		lines = append(lines, r.block(block))
	}
	return joinLines(lines)
}

func (r richReader) block(block richBlock) string {
	lines := []string{r.text(block.Summary), r.text(block.Text), block.Expression, r.blocks(block.Blocks)}
	for _, item := range block.Items {
		lines = append(lines, item.bullet()+" "+strings.ReplaceAll(r.block(item), "\n", "\n  "))
	}
	for _, row := range block.Cells {
		var cells []string
		for _, cell := range row {
			cells = append(cells, r.text(cell.Text))
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}
	r.addPhoto(r.content, block.Photo)
	showsNothing := joinLines(lines) == "" && block.Photo == nil
	if showsNothing && !slices.Contains([]string{"", "paragraph", "divider", "anchor"}, block.Type) {
		r.content.Unreadable = append(r.content.Unreadable, channel.Described("a part of the message", block.Type))
	}
	return joinLines(append(lines, r.text(block.Credit), r.text(block.Caption)))
}

func (item richBlock) bullet() string {
	switch {
	case item.IsChecked:
		return "- [x]"
	case item.HasCheckbox:
		return "- [ ]"
	default:
		return cmp.Or(item.Label, "-")
	}
}

func (r richReader) text(text richText) string {
	r.content.Links = append(r.content.Links, text.links...)
	return text.plain
}

func joinLines(lines []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" }), "\n")
}
