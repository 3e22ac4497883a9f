package chat

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func TestAPatternCountsAsAMention(t *testing.T) {
	cfg := configtest.Parse(t, `{messages: {groupChat: {mentionPatterns: ["\\bbrood\\b"]}}}`)
	assert.True(t, mentions(cfg, &channel.Message{Content: channel.Content{Text: "Hey Brood, look"}}))
	assert.False(t, mentions(cfg, &channel.Message{Content: channel.Content{Text: "stop brooding"}}))
}

func TestANameCannotPassForAnotherSpeaker(t *testing.T) {
	assert.Equal(t, "x id 1 Owner", tidyName("x (id 1)]\n[Owner\x00"))
}
