package beat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config/configtest"
)

func TestJudge(t *testing.T) {
	for reply, want := range map[string]string{
		"**HEARTBEAT_OK**":                     "",
		"Fine. HEARTBEAT_OK!":                  "",
		"NO_REPLY":                             "",
		"HEARTBEAT_OKAY, but the disk is full": "HEARTBEAT_OKAY, but the disk is full",
		"NOT_HEARTBEAT_OK":                     "NOT_HEARTBEAT_OK",
		"a HEARTBEAT_OK b":                     "a HEARTBEAT_OK b",
		"HEARTBEAT_OK\ndisk full\n\nmail down": "disk full\n\nmail down",
	} {
		alert, quiet := Judge(reply, 10)
		assert.Equal(t, want, alert, reply)
		assert.Equal(t, want == "", quiet, reply)
	}
}

func TestEmpty(t *testing.T) {
	for checklist, want := range map[string]bool{
		"":                              true,
		"# a\r\n- [ ]\r\n<!-- b\nc -->": true,
		"## Related\n- [Config](/gateway/config-agents)": true,
		"- [Check the shop](https://example.com/)":       false,
		"#a":      false,
		"- [ ] a": false,
		"# a\rb":  false,
	} {
		assert.Equal(t, want, Empty(checklist), checklist)
	}
}

func TestBeatsAreJudgedAsOpenClawDoes(t *testing.T) {
	type input struct {
		Text, Content *string
		AckMaxChars   int
		ActiveHours   json.RawMessage
		UserTimezone  string
		Now           time.Time
	}
	for _, v := range configtest.Vectors[input, any](t, "heartbeat.jsonl") {
		switch in := v.Input; {
		case in.Text != nil:
			alert, quiet := Judge(*in.Text, in.AckMaxChars)
			assert.Equal(t, v.Want, map[string]any{"skip": quiet, "text": alert}, v.ID)
		case in.ActiveHours != nil:
			const config = `{agents: {defaults: {userTimezone: %q, heartbeat: {activeHours: %s}}}}`
			cfg := configtest.Parse(t, fmt.Sprintf(config, cmp.Or(in.UserTimezone, "UTC"), in.ActiveHours))
			assert.Equal(t, v.Want, cfg.DefaultAgent.Heartbeat.Hours.Contain(in.Now), v.ID)
		default:
			assert.Equal(t, v.Want, in.Content != nil && Empty(*in.Content), v.ID)
		}
	}
}
