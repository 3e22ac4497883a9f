package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/tools"
)

const exchangeNote = "[Your next reply goes to the session %s, and not to whoever gave you your task. " +
	"Reply " + record.ReplySkip + " to end this exchange. Answers left: %d.]"

// noteExchange returns the note that follows a reply in an exchange, or nil if none has just come.
func (s *stepMaker) noteExchange(open detour) *broodv1.Message {
	if len(s.transcript) == 0 || s.transcript[len(s.transcript)-1].GetRole() != record.Tool {
		return nil
	}
	rounds := latestRounds(s.transcript, 1, isNews)
	if len(rounds) == 0 || !s.owns(rounds[0].reply) {
		return nil
	}
	calls := record.Calls(rounds[0].reply)
	send := slices.IndexFunc(calls, tools.AsksForExchange)
	if send < 0 {
		return nil
	}
	var result outcome.Outcome
	_ = json.Unmarshal([]byte(rounds[0].results[calls[send].GetId()].GetText()), &result) // else it has no reply
	left := s.Config.AgentToAgent.MaxPingPongTurns
	if open.is(record.NoteExchange) {
		left = int(open.GetAnswersLeft()) - 1
	}
	if left <= 0 || endsExchange(result.Reply) {
		return detour{Note: &broodv1.Note{Kind: record.NoteExchange}}.end()
	}
	note := &broodv1.Note{Kind: record.NoteExchange, PeerSessionKey: result.SessionKey, AnswersLeft: int32(left)}
	return record.NewNote(note, fmt.Sprintf(exchangeNote, result.SessionKey, left))
}

func endsExchange(reply string) bool {
	return outgoing.SaysNothing(reply) || strings.Contains(reply, record.ReplySkip)
}

// answerPeer returns what is stored for a reply in an exchange: the call that sends it, or else the end.
func (s *stepMaker) answerPeer(open detour, reply *broodv1.Message, text string) *broodv1.Message {
	if endsExchange(text) {
		return open.end()
	}
	call := tools.ExchangeCall(open.GetPeerSessionKey(), text)
	call.Id = model.CallID(s.turn.State().GetSession().GetLength(), 0)
	isVisible := func(part *broodv1.Part) bool { return part.GetReasoning() == nil }
	reply.Parts = slices.DeleteFunc(reply.GetParts(), isVisible)
	reply.Parts = append(reply.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
	return reply
}
