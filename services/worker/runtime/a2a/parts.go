package a2a

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// maxShownFileBytes is the largest file of text that goes into a reply.
const maxShownFileBytes = 256 << 10

func partsOf(message *broodv1.Message) (parts []*sdk.Part) {
	for _, part := range message.GetParts() {
		if image := part.GetImage(); image != nil {
			parts = append(parts, &sdk.Part{Content: sdk.Raw(image.GetData()), MediaType: image.GetMediaType()})
		}
		if part.GetText() != "" {
			parts = append(parts, sdk.NewTextPart(part.GetText()))
		}
	}
	return parts
}

// resultOf returns a task's artifacts, or else the last that its agent has said.
func resultOf(task *sdk.Task) string {
	var texts []string
	for _, artifact := range task.Artifacts {
		if artifact != nil {
			texts = append(texts, joinParts(artifact.Parts, "")) // they are often the chunks of a stream
		}
	}
	var lastSaid string
	for _, message := range task.History {
		if message != nil && message.Role == sdk.MessageRoleAgent {
			lastSaid = textOf(message)
		}
	}
	return cmp.Or(strings.TrimSpace(strings.Join(texts, "\n\n")), textOf(task.Status.Message), lastSaid)
}

// textOf takes nil too.
func textOf(message *sdk.Message) string {
	if message == nil {
		return ""
	}
	return joinParts(message.Parts, "\n")
}

// joinParts puts a separator after each text. Any other part gets lines of its own.
func joinParts(parts sdk.ContentParts, separator string) string {
	var joined strings.Builder
	for _, part := range parts {
		if part == nil {
			continue
		}
		if text, isText := part.Content.(sdk.Text); isText {
			joined.WriteString(string(text) + separator)
		} else {
			joined.WriteString("\n" + describe(part) + "\n")
		}
	}
	return strings.TrimSpace(joined.String())
}

// describe gives data as JSON, and a file by its content if that is text. It fetches no URL.
func describe(part *sdk.Part) string {
	name := cmp.Or(part.Filename, part.MediaType, "unnamed")
	switch data := part.Raw(); {
	case part.URL() != "":
		return fmt.Sprintf("[The file %q is at %s]", name, part.URL())
	case part.Data() != nil:
		encoded, _ := json.Marshal(part.Data()) // it was decoded from JSON
		return string(encoded)
	case len(data) <= maxShownFileBytes && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0:
		return fmt.Sprintf("[The file %q:]\n%s", name, data)
	default:
		return fmt.Sprintf("[The file %q, of %d bytes, is left out: it is too large, or is not text.]", name, len(data))
	}
}
