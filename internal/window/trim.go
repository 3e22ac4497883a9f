package window

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	// minTrimmed is the least that Trim leaves of a result.
	minTrimmed = 1000
	// cutNoticeBytes is about what the notices of one cut add.
	cutNoticeBytes = 120
)

// Trim shortens the largest results of tools and children until the request
// is within limit, as far as that goes, and reports whether it cut any. What a
// user wrote is never cut.
func (v *View) Trim(limit int) bool {
	excess := v.bytes(v.Tokens() - limit)
	if excess <= 0 {
		return false
	}
	var sizes []int
	v.eachResult(func(text string) string {
		sizes = append(sizes, len(text))
		return text
	})
	// The highest cap that saves enough.
	capped := minTrimmed + sort.Search(slices.Max(append(sizes, 0)), func(above int) bool {
		saved := 0
		for _, size := range sizes {
			saved += max(size-(minTrimmed+above+1)-cutNoticeBytes, 0)
		}
		return saved < excess
	})
	return v.capResults(capped)
}

func (v *View) capResults(capped int) (cut bool) {
	v.recipe.ResultCaps = append(v.recipe.ResultCaps, int32(capped))
	v.eachResult(func(text string) string {
		if len(text) <= capped+cutNoticeBytes {
			return text
		}
		cut = true
		return Shorten(text, capped)
	})
	if cut {
		v.editedAt = v.end
	}
	return cut
}

// eachResult replaces the text of each result of a tool or a child, and of each message from brood.
func (v *View) eachResult(change func(string) string) {
	for i := range v.items {
		it := &v.items[i]
		switch role := it.source.GetRole(); {
		case it.result != nil:
			if text := change(it.text); text != it.text {
				it.text, it.shortened = text, true
				it.show(it.fenced())
			}
		case role == record.Tool || role == record.Runtime:
			it.show(withTexts(it.shown, change))
		}
	}
}

// withTexts returns a copy of a message in which each text and each tool's result is changed.
func withTexts(m *broodv1.Message, change func(string) string) *broodv1.Message {
	changed := &broodv1.Message{Role: m.GetRole(), Model: m.GetModel()}
	for _, part := range m.GetParts() {
		if old := part.GetToolResult(); old != nil {
			result := &broodv1.ToolResult{CallId: old.GetCallId(), IsError: old.GetIsError()}
			result.Text = change(old.GetText())
			part = &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: result}}
		} else if part.GetText() != "" {
			part = record.TextPart(change(part.GetText()))
		}
		changed.Parts = append(changed.Parts, part)
	}
	return changed
}

// Shorten cuts the middle out of a text that has more than limit bytes, and says so.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := record.Clip(text, limit*3/4), strings.ToValidUTF8(text[len(text)-limit/4:], "")
	return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", head, len(text)-len(head)-len(tail), tail)
}
