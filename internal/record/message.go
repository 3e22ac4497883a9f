package record

import (
	"iter"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// The roles, by shorter names.
const (
	User      = broodv1.Role_ROLE_USER
	Assistant = broodv1.Role_ROLE_ASSISTANT
	Tool      = broodv1.Role_ROLE_TOOL
	Runtime   = broodv1.Role_ROLE_RUNTIME
)

// TextPart makes a part of plain text.
func TextPart(text string) *broodv1.Part {
	return &broodv1.Part{Kind: &broodv1.Part_Text{Text: text}}
}

// NewImage names an image's type by its bytes, since a provider refuses one that
// is misnamed. It returns nil unless that is PNG, JPEG, GIF or WebP.
func NewImage(data []byte) *broodv1.Image {
	kind := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return nil
	}
	return &broodv1.Image{MediaType: kind, Data: data}
}

// NewMessage makes a message of plain text.
func NewMessage(role broodv1.Role, text string) *broodv1.Message {
	return &broodv1.Message{Role: role, Parts: []*broodv1.Part{TextPart(text)}}
}

// Text joins a message's text parts.
func Text(m *broodv1.Message) string {
	var texts []string
	for _, part := range m.GetParts() {
		if text := part.GetText(); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// Calls returns a message's tool calls, in order.
func Calls(m *broodv1.Message) []*broodv1.ToolCall {
	var calls []*broodv1.ToolCall
	for _, part := range m.GetParts() {
		if call := part.GetToolCall(); call != nil {
			calls = append(calls, call)
		}
	}
	return calls
}

// StripReasoning removes from a message what only the provider that wrote it may see, and returns it.
func StripReasoning(m *broodv1.Message) *broodv1.Message {
	m.Parts = slices.DeleteFunc(m.Parts, func(part *broodv1.Part) bool { return part.GetReasoning() != nil })
	for _, call := range Calls(m) {
		call.Opaque = ""
	}
	return m
}

// Clean makes text from outside fit for a protobuf string, which must be UTF-8.
func Clean(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// Clip cuts text to at most limit bytes, never inside a character. A cut text
// is a copy, so it does not keep the whole alive.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return strings.Clone(text[:limit])
}

// ImageParts yields the parts of some messages that are images.
func ImageParts(messages ...*broodv1.Message) iter.Seq[*broodv1.Part] {
	return func(yield func(*broodv1.Part) bool) {
		for _, m := range messages {
			for _, part := range m.GetParts() {
				if part.GetImage() != nil && !yield(part) {
					return
				}
			}
		}
	}
}

// LastFromUser returns the last of some messages that a user wrote, or nil.
func LastFromUser(messages []*broodv1.Message) *broodv1.Message {
	for _, m := range slices.Backward(messages) {
		if m.GetRole() == User {
			return m
		}
	}
	return nil
}
