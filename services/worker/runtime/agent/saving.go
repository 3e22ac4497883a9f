package agent

import (
	"fmt"
	"slices"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
)

// maxSavingReplies lets a model read a note, change it and mend one mistake.
const maxSavingReplies = 4

const savingNote = "[The older part of this conversation will soon be replaced by a summary. First add what is worth " +
	"keeping for good to memory/%s.md, and keep what that file holds. Then reply " + record.NoReply +
	", also if there is nothing to save. You will go on with your task afterwards.]"

// savingLimit lets the calls that save notes use half of the room that is kept free.
func (s *stepMaker) savingLimit() int { return (s.limit() + s.Model.ContextWindow) / 2 }

func (s *stepMaker) hasRoomToSave(view *window.View) bool {
	return view.Tokens() <= s.savingLimit() && !s.fitting().GetMustCompact()
}

// noteSaving returns the note that begins or ends the saving of notes before a summary, or nil if neither is due.
func (s *stepMaker) noteSaving(view *window.View, open detour) *broodv1.Message {
	if open.is(record.NoteSaving) && (open.replies >= maxSavingReplies || !s.hasRoomToSave(view)) {
		return open.end()
	}
	isNearlyFull := view.Tokens() > s.limit()-min(s.Agent.Compaction.Flush.SoftThresholdTokens, s.limit()/4)
	if open.isOpen() || !isNearlyFull || !s.hasRoomToSave(view) || !s.maySave() || s.hasSavedSinceSummary() {
		return nil
	}
	today := time.Now().In(s.Agent.Zone()).Format(time.DateOnly)
	return record.NewNote(&broodv1.Note{Kind: record.NoteSaving}, fmt.Sprintf(savingNote, today))
}

// maySave is true for a root that can keep notes where later runs find them.
func (s *stepMaker) maySave() bool {
	compaction := s.Agent.Compaction
	isOn := s.Record.GetSpec().GetChat() != nil
	if enabled := compaction.Flush.Enabled; enabled != nil {
		isOn = *enabled
	}
	hasFolder := !s.Sandboxed || s.Agent.Sandbox.WorkspaceAccess == config.AccessReadWrite
	canWrite := hasFolder && !s.Model.NoTools && slices.Contains(namesOf(s.offered), string(policy.Write))
	return isOn && compaction.Enabled && s.Agent.Memory.Enabled && canWrite && s.Session.GetDepth() == 0 &&
		s.Record.GetSpec().GetRuntime() == 0 && s.Record.GetShortOf() == "" && s.toolDemand() == nil
}

func (s *stepMaker) hasSavedSinceSummary() bool {
	for _, m := range slices.Backward(s.transcript) {
		if isSummary(m) || m.GetNote().GetKind() == record.NoteSaving {
			return !isSummary(m)
		}
	}
	return false
}
