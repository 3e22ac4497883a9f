package openai

import (
	"fmt"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/validate"
)

const guidanceNote = "[Instructions from the calling program]"

// A transcript gathers a run's input. The roles that a run does not have become the user's, under a note
// that says whose they are. Calls become notes too, since a provider refuses calls that its model did not sign.
type transcript struct {
	guidance, messages []*broodv1.Message
	attachments        []*broodv1.Attachment
	calls              map[string]*storev1.Item // by call_id
}

// transcriptOf makes a run's input, which ends with the user's message, and the files to attach to that.
func transcriptOf(items []*storev1.Item) ([]*broodv1.Message, []*broodv1.Attachment, error) {
	t := transcript{calls: map[string]*storev1.Item{}}
	for _, item := range items {
		err := t.add(item)
		if err != nil {
			return nil, nil, err
		}
	}
	if len(t.messages) == 0 || t.messages[len(t.messages)-1].GetRole() != record.User {
		return nil, nil, invalid("the messages must end with one from the user that is not empty, or with a result")
	}
	if t.guidance == nil && t.messages[0].GetRole() != record.User { // some providers insist that the user begins
		t.guidance = append(t.guidance, record.NewMessage(record.User, "[The conversation begins.]"))
	}
	return append(t.guidance, t.messages...), t.attachments, validate.Attachments(t.attachments)
}

func (t *transcript) add(item *storev1.Item) error {
	switch {
	case item.GetType() == reasoningItem: // it is brood's own account of children that have ended
	case item.GetType() == callItem:
		t.calls[item.GetCallId()] = item
	case item.GetType() == resultItem:
		t.messages = append(t.messages, record.NewMessage(record.User, t.noteOnResult(item)+"\n\n"+textOfItem(item)))
	case item.GetRole() == assistantRole:
		if text := textOfItem(item); strings.TrimSpace(text) != "" {
			t.messages = append(t.messages, record.NewMessage(record.Assistant, text))
		}
	case len(item.GetParts()) > 0:
		return t.addMessage(item)
	}
	return nil
}

func (t *transcript) noteOnResult(result *storev1.Item) string {
	call := t.calls[result.GetCallId()]
	if call == nil {
		return "[A result of one of the calling program's tools]"
	}
	return fmt.Sprintf("[The result of the calling program's tool %s, for %s]", call.GetName(), call.GetArguments())
}

func (t *transcript) addMessage(item *storev1.Item) error {
	message := &broodv1.Message{Role: record.User}
	if isGuidance(item) {
		message.Parts = append(message.Parts, record.TextPart(guidanceNote))
		t.guidance = append(t.guidance, message)
	} else {
		t.messages = append(t.messages, message)
	}
	for _, part := range item.GetParts() {
		switch file := part.GetFile(); {
		case part.GetImage() != nil:
			image, err := imageOf(part.GetImage().GetData())
			if err != nil {
				return err
			}
			message.Parts = append(message.Parts, &broodv1.Part{Kind: &broodv1.Part_Image{Image: image}})
		case file != nil:
			t.attachments = append(t.attachments, &broodv1.Attachment{Name: file.GetName(), Data: file.GetData()})
			message.Parts = append(message.Parts, record.TextPart(fmt.Sprintf("[The file %q]", file.GetName())))
		default:
			message.Parts = append(message.Parts, record.TextPart(part.GetText()))
		}
	}
	return nil
}
