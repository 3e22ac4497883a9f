package a2a

import (
	"encoding/json"
	"fmt"
	"mime"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/validate"
)

// maxContextBytes leaves room in a session's key for a context's id, however much of it is escaped.
const maxContextBytes = 128

// An input is a request's message, checked, in brood's terms.
type input struct {
	*sdk.Message
	text        string
	attachments []*broodv1.Attachment
	metadata    map[string]string
}

func readInput(req *sdk.SendMessageRequest) (*input, error) {
	if err := checkSend(req); err != nil {
		return nil, err
	}
	in := &input{Message: req.Message, metadata: map[string]string{}}
	var texts []string
	for i, part := range in.Parts {
		if part == nil {
			return nil, fault(sdk.ErrInvalidParams, "message.parts[%d] is null", i)
		}
		switch content := part.Content.(type) {
		case sdk.Text:
			texts = append(texts, string(content))
		case sdk.Data:
			texts = append(texts, jsonText(content.Value))
		case sdk.Raw:
			in.attachments = append(in.attachments, &broodv1.Attachment{Name: fileName(part, i), Data: content})
		default:
			return nil, fault(sdk.ErrUnsupportedContentType,
				"message.parts[%d] is a URL, and brood fetches none: send the file's bytes, or name the URL in text", i)
		}
	}
	in.text = strings.Join(texts, "\n\n")
	for _, pairs := range []map[string]any{req.Metadata, in.Metadata} {
		for key, value := range pairs {
			text, isText := value.(string)
			if !isText {
				text = jsonText(value)
			}
			in.metadata[key] = text
		}
	}
	return in, nil
}

func checkSend(req *sdk.SendMessageRequest) error {
	message := req.Message
	switch {
	case message == nil || message.ID == "" || len(message.Parts) == 0:
		return fault(sdk.ErrInvalidParams, "a request needs a message, with a messageId and parts")
	case message.Role != sdk.MessageRoleUser:
		return fault(sdk.ErrInvalidParams, "message.role must be ROLE_USER")
	case len(message.ContextID) > maxContextBytes:
		return fault(sdk.ErrInvalidParams, "message.contextId can have %d bytes", maxContextBytes)
	case req.Config.PushConfig != nil:
		return errNoPush
	case len(req.Config.AcceptedOutputModes) > 0 && !slices.ContainsFunc(req.Config.AcceptedOutputModes, takesText):
		return fault(sdk.ErrUnsupportedContentType, "a reply is %s, which acceptedOutputModes lacks", textType)
	}
	if err := checkHistoryLength(req.Config.HistoryLength); err != nil {
		return err
	}
	return validate.Key("message.messageId", message.ID)
}

func takesText(mode string) bool {
	mode, _, _ = strings.Cut(strings.ToLower(mode), ";")
	return slices.Contains([]string{textType, "text/markdown", "text/*", "text", anyType}, strings.TrimSpace(mode))
}

// jsonText takes a value that was decoded from JSON, and so can be encoded.
func jsonText(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(text.String())
}

func fileName(part *sdk.Part, index int) string {
	if part.Filename != "" {
		return part.Filename
	}
	name := fmt.Sprint("part-", index+1)
	extensions, _ := mime.ExtensionsByType(part.MediaType) // an unknown type has none
	if len(extensions) > 0 {
		name += extensions[len(extensions)-1]
	}
	return name
}
