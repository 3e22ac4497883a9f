package skills

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

const (
	intro = "When a skill fits the task, read its file first and follow it. " +
		"Relative paths and {baseDir} in a skill stand for its own folder.\n"
	fullDescription  = 4096
	shortDescription = 120
)

// forms are the ways to list skills, from the longest to the shortest.
var forms = []struct {
	descriptionBytes int
	note             string
}{
	{fullDescription, ""},
	{shortDescription, "\nDescriptions are shortened to save room."},
	{0, "\nDescriptions are left out to save room."},
}

// list writes as much as the limits allow: whole descriptions, then short ones, then none, then fewer skills.
func list(skills []skill, limits config.SkillLimits) string {
	if len(skills) == 0 {
		return ""
	}
	shown := skills[:min(len(skills), limits.MaxInPrompt)]
	var entries []string
	var note string
	for _, form := range forms {
		entries = entriesWithin(shown, form.descriptionBytes, limits.MaxPromptChars)
		note = form.note
		if len(entries) == len(shown) {
			break
		}
	}
	if len(entries) < len(skills) {
		note += fmt.Sprintf("\nOnly %d of %d skills are listed.", len(entries), len(skills))
	}
	return intro + "<available_skills>\n" + strings.Join(entries, "") + "</available_skills>" + note
}

// entriesWithin returns the entries of as many of the first skills as fit in so many characters.
func entriesWithin(skills []skill, descriptionBytes, room int) []string {
	var entries []string
	for _, s := range skills {
		entry := s.entry(descriptionBytes)
		room -= utf8.RuneCountInString(entry)
		if room < 0 {
			break
		}
		entries = append(entries, entry)
	}
	return entries
}

func (s skill) entry(descriptionBytes int) string {
	fields := element("name", s.name)
	if descriptionBytes > 0 {
		description := record.Clip(s.description, descriptionBytes)
		if description != s.description {
			description += "…"
		}
		fields += element("description", description)
	}
	return record.Clean("<skill>" + fields + element("location", s.path) + "</skill>\n")
}

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func element(tag, text string) string {
	return "<" + tag + ">" + markup.Replace(text) + "</" + tag + ">"
}
