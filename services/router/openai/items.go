package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/validate"
)

// The types of item and the roles, by shorter names.
const (
	messageItem   = storev1.ItemType_ITEM_TYPE_MESSAGE
	callItem      = storev1.ItemType_ITEM_TYPE_FUNCTION_CALL
	resultItem    = storev1.ItemType_ITEM_TYPE_FUNCTION_CALL_OUTPUT
	reasoningItem = storev1.ItemType_ITEM_TYPE_REASONING
	referenceItem = storev1.ItemType_ITEM_TYPE_ITEM_REFERENCE

	userRole      = storev1.ItemRole_ITEM_ROLE_USER
	assistantRole = storev1.ItemRole_ITEM_ROLE_ASSISTANT
	systemRole    = storev1.ItemRole_ITEM_ROLE_SYSTEM
	developerRole = storev1.ItemRole_ITEM_ROLE_DEVELOPER
)

const maxItems = 10_000

var roles = map[string]storev1.ItemRole{
	"user": userRole, "assistant": assistantRole, "system": systemRole, "developer": developerRole,
}

func isGuidance(item *storev1.Item) bool {
	return item.GetRole() == systemRole || item.GetRole() == developerRole
}

func textPart(text string) *storev1.ItemPart {
	return &storev1.ItemPart{Kind: &storev1.ItemPart_Text{Text: text}}
}

func textMessage(role storev1.ItemRole, text string) *storev1.Item {
	return &storev1.Item{Type: messageItem, Role: role, Parts: []*storev1.ItemPart{textPart(text)}}
}

func textOfItem(item *storev1.Item) string {
	var texts []string
	for _, part := range item.GetParts() {
		texts = append(texts, part.GetText())
	}
	return strings.Join(texts, "\n\n")
}

// An inputItem is an item as a caller writes it. Clients send back what they were given,
// with fields of their own, so unlike a request's settings it may have fields that mean nothing here.
type inputItem struct {
	Type, ID, Role, Phase    string
	Content, Output, Summary content
	CallID                   string `json:"call_id"`
	Name, Arguments          string
}

// content is written as a string or as a list of parts.
type content []inputPart

func (c *content) UnmarshalJSON(data []byte) error {
	if !isString(data) {
		return json.Unmarshal(data, (*[]inputPart)(c))
	}
	*c = content{{Type: "text", Text: textOf(data)}}
	return nil
}

type inputPart struct {
	inputFile
	Type, Text, Refusal string
	ImageURL            imageURL  `json:"image_url"`
	File                inputFile // as a completion has it
}

type inputFile struct {
	Filename string
	ID       string `json:"file_id"`
	Data     string `json:"file_data"`
}

// An imageURL is a string in a response's request, and an object in a completion's.
type imageURL struct{ URL string }

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if isString(data) {
		u.URL = textOf(data)
		return nil
	}
	return json.Unmarshal(data, (*struct{ URL string })(u))
}

// parseList reads the entries of a list of items or messages, and names the place of one that is bad.
func parseList[T any](
	field string, entries []json.RawMessage, parse func(T) ([]*storev1.Item, error),
) (items []*storev1.Item, _ error) {
	if len(entries) > maxItems {
		return nil, invalid("%s has %d entries, and the limit is %d", field, len(entries), maxItems)
	}
	for i, data := range entries {
		var entry T
		if err := json.Unmarshal(data, &entry); err != nil {
			return nil, explainDecoding(fmt.Sprintf("%s[%d]", field, i), err)
		}
		parsed, err := parse(entry)
		if err != nil {
			return nil, invalid("%s[%d]: %v", field, i, err)
		}
		items = append(items, parsed...)
	}
	return items, nil
}

func parseItems(field string, entries []json.RawMessage) ([]*storev1.Item, error) {
	return parseList(field, entries, func(written inputItem) ([]*storev1.Item, error) {
		item, err := written.parse()
		return []*storev1.Item{item}, err
	})
}

func (written inputItem) parse() (item *storev1.Item, err error) {
	if err := validate.Key("its id", written.ID); err != nil {
		return nil, err
	}
	item = &storev1.Item{Id: written.ID}
	switch {
	case written.Type == "item_reference", written.Type == "" && written.Role == "" && written.ID != "":
		item.Type = referenceItem
	case written.Type == "message", written.Type == "":
		item.Type = messageItem
		item.Role = roles[written.Role]
		item.Commentary = written.Phase == "commentary"
		if item.GetRole() == storev1.ItemRole_ITEM_ROLE_UNSPECIFIED {
			return nil, fmt.Errorf("there is no role %.64q", written.Role)
		}
		item.Parts, err = written.Content.parse()
	case written.Type == "function_call":
		item.Type = callItem
		item.CallId = written.CallID
		item.Name = written.Name
		item.Arguments = written.Arguments
	case written.Type == "function_call_output":
		item.Type = resultItem
		item.CallId = written.CallID
		item.Parts, err = written.Output.parseText()
	case written.Type == "reasoning":
		item.Type = reasoningItem
		item.Parts, err = written.Summary.parseText()
	default:
		const types = "message, function_call, function_call_output, reasoning or item_reference"
		err = fmt.Errorf("an item can be %s, not %.64q", types, written.Type)
	}
	return item, err
}

func (c content) parseText() ([]*storev1.ItemPart, error) {
	parts, err := c.parse()
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		if part.GetImage() != nil || part.GetFile() != nil {
			return nil, errors.New("only a message can hold an image or a file")
		}
	}
	size := len(textOfItem(&storev1.Item{Parts: parts}))
	if size > validate.MaxTextBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is 1 MiB", size)
	}
	return parts, nil
}

// parse leaves out text that is blank.
func (c content) parse() (parts []*storev1.ItemPart, _ error) {
	for _, written := range c {
		part, err := written.parse()
		if err != nil {
			return nil, err
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

func (p inputPart) parse() (*storev1.ItemPart, error) {
	switch p.Type {
	case "text", "input_text", "output_text", "summary_text", "refusal":
		text := cmp.Or(p.Text, p.Refusal)
		if strings.TrimSpace(text) == "" {
			return nil, nil
		}
		return textPart(text), validate.Text("its text", text)
	case "image_url", "input_image":
		image, err := inputFile{ID: p.ID, Data: p.ImageURL.URL}.parse("an image")
		if err == nil && image.GetUploadId() == "" {
			_, err = imageOf(image.GetData())
		}
		return &storev1.ItemPart{Kind: &storev1.ItemPart_Image{Image: image}}, err
	case "file", "input_file":
		written := cmp.Or(p.File, p.inputFile)
		if written.Data != "" && !strings.HasPrefix(written.Data, "data:") {
			written.Data = "data:;base64," + written.Data
		}
		file, err := written.parse("a file")
		if err == nil && (file.GetUploadId() == "" || file.GetName() != "") {
			err = validate.FileName("its filename", file.GetName())
		}
		return &storev1.ItemPart{Kind: &storev1.ItemPart_File{File: file}}, err
	default:
		return nil, fmt.Errorf("a part can be text, an image or a file, not %.64q", p.Type)
	}
}

func (f inputFile) parse(what string) (*storev1.ItemFile, error) {
	if f.ID != "" {
		id := fileID.parse(f.ID)
		if id == "" {
			return nil, notFound("file", f.ID)
		}
		return &storev1.ItemFile{Name: f.Filename, UploadId: id}, nil
	}
	head, encoded, isBase64 := strings.Cut(f.Data, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !isBase64 || !strings.HasPrefix(head, "data:") {
		return nil, fmt.Errorf("%s must be a data: URL in base64, or have a file_id; brood fetches none", what)
	}
	return &storev1.ItemFile{Name: f.Filename, Data: data}, nil
}

func imageOf(data []byte) (*broodv1.Image, error) {
	image := record.NewImage(data)
	if image == nil {
		return nil, invalid("an image must be PNG, JPEG, GIF or WebP")
	}
	return image, nil
}
