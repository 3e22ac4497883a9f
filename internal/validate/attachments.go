package validate

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	// MaxAttachedBytes is for all of a message's attachments. In base64, and with the longest text, they fit a request.
	MaxAttachedBytes = 5 << 20
	maxAttachments   = 50
	// maxAttachmentName leaves room, in what a file system takes, for what tells two files of one name apart.
	maxAttachmentName = 240
)

// Attachments checks their number, their size and their names.
func Attachments(attachments []*broodv1.Attachment) error {
	const instead = "put larger or more files with `brood files put`, or PUT /v1/agents/{agent}/files/{path}"
	if len(attachments) > maxAttachments {
		return refusal.New(refusal.TooLarge, "a message can have %d attachments; %s", maxAttachments, instead)
	}
	size := 0
	for i, attachment := range attachments {
		if err := FileName(fmt.Sprintf("attachments[%d].name", i), attachment.GetName()); err != nil {
			return err
		}
		size += len(attachment.GetData())
	}
	if size > MaxAttachedBytes {
		return refusal.New(refusal.TooLarge, "a message's attachments can have 5 MiB in all; %s", instead)
	}
	return nil
}

// FileName refuses a name that an attached file cannot have.
func FileName(field, name string) error {
	if fault := faultOfFileName(name); fault != "" {
		return refusal.New(refusal.Invalid, "%s, %.64q, %s", field, name, fault)
	}
	return nil
}

func faultOfFileName(name string) string {
	switch {
	case name == "" || len(name) > maxAttachmentName:
		return "must have 1 to 240 bytes"
	case name == "." || name == ".." || strings.ContainsAny(name, `/\`):
		return "must be a file's name, with no directory"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "must be UTF-8, with no control character"
	default:
		return ""
	}
}
