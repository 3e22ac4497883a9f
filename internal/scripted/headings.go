package scripted

import (
	"regexp"
	"strings"
	"sync"
)

// heading matches what brood puts before a user's message: its time, and the limits of its run.
var heading = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\[(?:\w{3} \d{4}-\d\d-\d\d \d\d:\d\d [-+]\d\d:\d\d|Limits of this task: .*)\]\n\n`)
})

// setApartHeadings moves them out of the messages, so that a script sees a message as it was sent.
func (c *Call) setApartHeadings() {
	for i, m := range c.Messages {
		if m.Role != RoleUser {
			continue
		}
		c.Messages[i].Text = heading().ReplaceAllStringFunc(m.Text, func(line string) string {
			c.Headings = append(c.Headings, strings.TrimSpace(line))
			return ""
		})
	}
}
