package auth

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestATicketHoldsOnlyForItsKindTokenAndTime(t *testing.T) {
	isCode := func(text string) bool {
		_, valid := readTicket("the-token", codeTicket, text)
		return valid
	}
	link := SignInLink("http://localhost:1/", "the-token")
	assert.NotContains(t, link, "the-token")
	assert.True(t, isCode(path.Base(link)))

	future := time.Unix(9_000_000_000, 0)
	code := ticket{codeTicket, "one", future}
	pass := ticket{passTicket, "one", future}.signedBy("the-token")
	for name, text := range map[string]string{
		"empty":            "",
		"expired":          ticket{codeTicket, "one", time.Now().Add(-time.Second)}.signedBy("the-token"),
		"another token":    code.signedBy("another"),
		"another time":     strings.Replace(code.signedBy("the-token"), ".9", ".8", 1),
		"another id":       strings.Replace(code.signedBy("the-token"), "one", "two", 1),
		"a pass":           pass,
		"a pass, renamed ": strings.Replace(pass, "pass", "code", 1),
	} {
		assert.False(t, isCode(text), name)
	}
}
