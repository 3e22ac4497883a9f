package openai

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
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
		converted, err := m.convert()
		if err != nil {
			return nil, invalid("messages[%d]: %v", i, err)
		}
		switch {
		case m.Role == "assistant" && !withHistory:
			input = nil
		case converted == nil:
		case m.Role == "system" || m.Role == "developer":
			instructions = append(instructions, converted)
		default:
			input = append(input, converted)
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

// convert returns nil for a message with nothing in it. The roles that a run does not have become the user's,
// under a note that says whose they are.
func (m message) convert() (*broodv1.Message, error) {
	parts, err := m.Content.parts()
	if err != nil {
		return nil, err
	}
	var note []*broodv1.Part
	switch m.Role {
	case "user":
	case "system", "developer":
		note = append(note, record.TextPart("[Instructions from the calling program]"))
	case "tool", "function":
		note = append(note, record.TextPart("[A result of one of the calling program's tools]"))
	case "assistant":
		text := record.Text(&broodv1.Message{Parts: parts})
		if text == "" {
			return nil, nil
		}
		return record.NewMessage(record.Assistant, text), nil
	default:
		return nil, fmt.Errorf("there is no role %.64q", m.Role)
	}
	if len(parts) == 0 {
		return nil, nil
	}
	return &broodv1.Message{Role: record.User, Parts: append(note, parts...)}, nil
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
			err := validate.Text("its text", p.Text)
			if err != nil {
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
