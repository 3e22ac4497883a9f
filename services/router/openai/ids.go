package openai

import (
	"crypto/rand"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// An idPrefix starts the ids that callers see. The rest of such an id is a stored UUID, without its dashes.
type idPrefix string

const (
	responseID     idPrefix = "resp_"
	conversationID idPrefix = "conv_"
	fileID         idPrefix = "file-"

	uuidDigits   = 32
	randomDigits = 12
)

// show returns "" for no id.
func (p idPrefix) show(id string) string {
	if id == "" {
		return ""
	}
	return string(p) + strings.ReplaceAll(id, "-", "")
}

// parse returns "" for an id that is not of this kind.
func (p idPrefix) parse(shown string) string {
	digits, hasPrefix := strings.CutPrefix(shown, string(p))
	id, err := uuid.Parse(digits)
	if !hasPrefix || err != nil {
		return ""
	}
	return id.String()
}

var itemPrefixes = map[storev1.ItemType]idPrefix{
	messageItem: "msg_", callItem: "fc_", resultItem: "fco_", reasoningItem: "rs_",
}

// newItemID makes an id that starts with that of the item's response or conversation, by which it is found again.
func newItemID(kind storev1.ItemType, ownerID string) string {
	return itemPrefixes[kind].show(ownerID) + strings.ToLower(rand.Text()[:randomDigits])
}

// ownerOfItem returns "" for an id that newItemID has not made.
func ownerOfItem(id string) string {
	_, rest, _ := strings.Cut(id, "_")
	return idPrefix("").parse(rest[:min(len(rest), uuidDigits)])
}

// nameItems gives each item an id that no other of them has. It keeps those that the caller gave.
func nameItems(items []*storev1.Item, ownerID string) []*storev1.Item {
	named := make([]*storev1.Item, len(items))
	taken := map[string]bool{"": true}
	for i, item := range items {
		if taken[item.GetId()] {
			item = proto.CloneOf(item)
			item.Id = newItemID(item.GetType(), ownerID)
		}
		taken[item.GetId()] = true
		named[i] = item
	}
	return named
}
