package gitguard

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// A setting is one entry of a git config file.
type setting struct {
	section, subsection, key string // the first and the last in lower case
	value                    string
	start, end               int // in the file
}

func (s setting) name() string {
	if s.subsection == "" {
		return s.section + "." + s.key
	}
	return s.section + "." + s.subsection + "." + s.key
}

// pattern is the name with * for the subsection.
func (s setting) pattern() string {
	if s.subsection != "" {
		s.subsection = "*"
	}
	return s.name()
}

func (s setting) String() string { return fmt.Sprintf("%q=%q", s.name(), s.value) }

// settingsToken matches one of: space or a comment, a section's header, and a key with its value up to the line's end.
var settingsToken = sync.OnceValue(func() *regexp.Regexp {
	const (
		comment = `[#;][^\n]*`
		header  = `\[([A-Za-z0-9-]+)(?:\.([A-Za-z0-9.-]+)|[ \t]+"((?:[^"\\\n]|\\[^\n])+)")?\]`
		escape  = `\\(?:[ntb"\\]|\r?\n)`
		value   = `(?:[^"\\#;\n]|` + escape + `|"(?:[^"\\\n]|` + escape + `)*")*`
		entry   = `([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=(` + value + `)(?:` + comment + `)?)?(?:\r?\n|$)`
	)
	return regexp.MustCompile(`^(?:[ \t\r\n]+|` + comment + `|` + header + `|` + entry + `)`)
})

// parseSettings reads a git config file. It fails on anything that git might read otherwise.
func parseSettings(text string) (settings []setting, ok bool) {
	if strings.ContainsRune(text, 0) {
		return nil, false
	}
	var section, subsection string
	for at := len(text) - len(strings.TrimPrefix(text, "\ufeff")); at < len(text); {
		match := settingsToken().FindStringSubmatch(text[at:])
		switch {
		case match == nil:
			return nil, false
		case match[1] != "":
			section = strings.ToLower(match[1])
			subsection = match[2] + match[3]
		case match[4] != "":
			settings = append(settings, setting{
				section: section, subsection: subsection, key: strings.ToLower(match[4]),
				value: unquote(match[5]), start: at, end: at + len(match[0]),
			})
		}
		at += len(match[0])
	}
	return settings, true
}

var unquoter = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		"\\\r\n", "", "\\\n", "", // a line that goes on
		`\n`, "\n", `\t`, "\t", `\b`, "\b", `\"`, `"`, `\\`, `\`, `"`, "",
	)
})

func unquote(value string) string { return unquoter().Replace(strings.Trim(value, " \t\r")) }
