package demo

import (
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/window"
)

func TestTheStandInSpawnsForAMessageAndAnswersOnceItHasResults(t *testing.T) {
	answerTo := func(text string) scripted.Response {
		messages := []scripted.Message{{Role: scripted.RoleUser, Text: text}}
		return standIn(&scripted.Call{Messages: messages, Tools: []string{"sessions_spawn"}})
	}
	assert.Len(t, answerTo("Hello").Calls, 4, "three spawns and a yield")
	result := window.Fence(&broodv1.ChildResult{Run: &broodv1.Run{State: record.OK, Reply: "done"}})
	assert.Equal(t, standInReply, answerTo(result).Text)
}
