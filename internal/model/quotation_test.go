package model

import (
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

func TestAQuotationSharesNoTurnWithAPersonsWords(t *testing.T) {
	sent := func(text string) *broodv1.Message {
		return record.NewNote(&broodv1.Note{Kind: record.NoteSentToChat}, text)
	}
	messages := []*broodv1.Message{sent("> one"), sent("> two"), record.NewMessage(record.User, "yes, do that")}
	var said []string
	for _, turn := range turns(&Request{Model: &config.Model{}, Messages: messages}) {
		said = append(said, turn.role()+": "+textOf(turn.parts))
	}
	assert.Equal(t, []string{
		"user: > one", "assistant: (Noted.)", "user: > two", "assistant: (Noted.)", "user: yes, do that",
	}, said)
}
