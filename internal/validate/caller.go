package validate

import (
	"fmt"
	"regexp"
	"time"
	"unicode/utf8"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/schema"
)

const (
	maxCallerTools     = 100
	maxCallerToolBytes = 1 << 20 // of all together
	maxCallTime        = 30 * 24 * time.Hour
	maxSchemaBytes     = 128 << 10

	maxMetadataPairs = 16
	maxMetadataKey   = 64
	maxMetadataValue = 512
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// CallerTools refuses tools that a provider would, and any whose calls could not be checked.
func CallerTools(all *storev1.CallerTools) error {
	if len(all.GetTools()) > maxCallerTools || all.SizeVT() > maxCallerToolBytes {
		return refusal.New(refusal.Invalid, "tools: the limit is %d tools, and 1 MiB in all", maxCallerTools)
	}
	named := map[string]bool{}
	for i, tool := range all.GetTools() {
		field, timeout := fmt.Sprintf("tools[%d]", i), time.Duration(tool.GetTimeoutSeconds())*time.Second
		switch {
		case !toolName.MatchString(tool.GetName()):
			return refusal.New(refusal.Invalid, "%s.name must have 1 to 64 letters, digits, _ or -", field)
		case named[tool.GetName()]:
			return refusal.New(refusal.Invalid, "%s: two tools are named %s", field, tool.GetName())
		case timeout < 0 || timeout > maxCallTime:
			return refusal.New(refusal.Invalid, "%s.timeoutSeconds must be from 0 to 30 days", field)
		}
		named[tool.GetName()] = true
		if err := Schema(field+".parameters", tool.GetSchema()); err != nil {
			return err
		}
	}
	return nil
}

// Schema refuses a JSON Schema that nothing could be checked against. An empty text is none.
func Schema(field, text string) error {
	if len(text) > maxSchemaBytes {
		return refusal.New(refusal.Invalid, "%s has %d bytes, and the limit is 128 KiB", field, len(text))
	}
	if text == "" {
		return nil
	}
	if _, err := schema.Compile(text); err != nil {
		return refusal.New(refusal.Invalid, "%s is not a JSON Schema that brood can check: %.500v", field, err)
	}
	return nil
}

// Metadata holds a caller's own pairs to the limits that OpenAI's API has.
func Metadata(pairs map[string]string) error {
	if len(pairs) > maxMetadataPairs {
		return refusal.New(refusal.Invalid, "metadata has %d pairs, and the limit is %d", len(pairs), maxMetadataPairs)
	}
	for key, value := range pairs {
		isTooLong := utf8.RuneCountInString(key) > maxMetadataKey || utf8.RuneCountInString(value) > maxMetadataValue
		if key == "" || isTooLong {
			const format = "metadata %.64q: a key must have 1 to %d characters, and a value at most %d"
			return refusal.New(refusal.Invalid, format, key, maxMetadataKey, maxMetadataValue)
		}
	}
	return nil
}
