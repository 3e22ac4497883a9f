package openai

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/validate"
)

const maxMessages = 10_000

type message struct {
	Role    string
	Content content
}

// content is written as a string or as a list of parts.
type content []part

type part struct {
	Type, Text string
	ImageURL   struct{ URL string } `json:"image_url"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// convert makes a run's input, which ends with the user's message. A session that has a
// history of its own is not given the caller's copy: all up to the last reply is left out.
func convert(messages []message, withHistory bool) ([]*broodv1.Message, error) {
	if len(messages) > maxMessages {
		return nil, invalid("there are %d messages, and the limit is %d", len(messages), maxMessages)
	}
	var instructions, input []*broodv1.Message
	for i, m := range messages {
		parts, err := m.Content.parts()
		if err != nil {
			return nil, invalid("messages[%d]: %v", i, err)
		}
		noted := func(note string) *broodv1.Message {
			return &broodv1.Message{Role: record.User, Parts: slices.Insert(parts, 0, record.TextPart(note))}
		}
		switch {
		case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool", "function"}, m.Role):
			return nil, invalid("messages[%d]: there is no role %.64q", i, m.Role)
		case m.Role == "assistant" && !withHistory:
			input = nil
		case len(parts) == 0:
		case m.Role == "user":
			input = append(input, &broodv1.Message{Role: record.User, Parts: parts})
		case m.Role == "assistant":
			if text := record.Text(&broodv1.Message{Parts: parts}); text != "" {
				input = append(input, record.NewMessage(record.Assistant, text))
			}
		case m.Role == "tool" || m.Role == "function":
			input = append(input, noted("[A result of one of the calling program's tools]"))
		default:
			instructions = append(instructions, noted("[Instructions from the calling program]"))
		}
	}
	if len(input) == 0 || input[len(input)-1].GetRole() != record.User {
		return nil, invalid("messages must end with one from the user that is not empty")
	}
	if instructions == nil && input[0].GetRole() != record.User { // some providers insist that the user begins
		instructions = append(instructions, record.NewMessage(record.User, "[The conversation begins.]"))
	}
	return append(instructions, input...), nil
}

func (c content) parts() ([]*broodv1.Part, error) {
	var parts []*broodv1.Part
	for _, p := range c {
		switch {
		case p.Type == "image_url":
			image, err := decodeImage(p.ImageURL.URL)
			if err != nil {
				return nil, err
			}
			parts = append(parts, &broodv1.Part{Kind: &broodv1.Part_Image{Image: image}})
		case p.Type != "text" && p.Type != "refusal":
			return nil, fmt.Errorf("a part can be text or image_url, not %.64q", p.Type)
		case strings.TrimSpace(p.Text) != "":
			if err := validate.Text("its text", p.Text); err != nil {
				return nil, err
			}
			parts = append(parts, record.TextPart(p.Text))
		}
	}
	return parts, nil
}

func decodeImage(url string) (*broodv1.Image, error) {
	head, encoded, isBase64 := strings.Cut(url, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !isBase64 || !strings.HasPrefix(head, "data:") {
		return nil, errors.New("an image must be a data: URL in base64; brood fetches none")
	}
	image := record.NewImage(data)
	if image == nil {
		return nil, errors.New("an image must be PNG, JPEG, GIF or WebP")
	}
	return image, nil
}
