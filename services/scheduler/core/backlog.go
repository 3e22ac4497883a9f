package core

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// What follows keeps a long backlog small in memory.

// Share has rec use the parts of like that equal its own. Runs that arrive
// together are mostly alike, and these parts are replaced but never changed.
func Share(rec, like *storev1.RunRecord) {
	run := rec.GetRun()
	shareMessage(&rec.Spec, like.GetSpec())
	shareMessage(&rec.Needed, like.GetNeeded())
	shareMessage(&rec.ModelRoutes, like.GetModelRoutes())
	shareMessage(&rec.Prompt, like.GetPrompt())
	shareMessage(&run.Budget, like.GetRun().GetBudget())
	shareTime(&run.CreatedAt, like.GetRun().GetCreatedAt())
	shareTime(&rec.Since, run.GetCreatedAt())
	shareText(&run.AgentId, like.GetRun().GetAgentId())
	shareText(&run.Model, like.GetRun().GetModel())
	shareText(&run.RootRunId, run.GetId())
}

func shareMessage[M interface{ EqualVT(M) bool }](own *M, like M) {
	if like.EqualVT(*own) {
		*own = like
	}
}

func shareTime(own **timestamppb.Timestamp, like *timestamppb.Timestamp) {
	if *own != nil && like != nil && like.AsTime().Equal((*own).AsTime()) {
		*own = like
	}
}

func shareText(own *string, like string) {
	if *own == like {
		*own = like
	}
}

// Pack keeps the item's message encoded until it is needed.
func (item *Item) Pack() {
	if packed, err := item.Message.MarshalVT(); err == nil {
		item.tokens = record.EstimateTokens(item.Message)
		item.Message = nil
		item.packed = packed
		item.size = len(packed)
	}
}

func (item *Item) unpack() *broodv1.Message {
	if item.Message == nil {
		item.Message = &broodv1.Message{}
		if err := item.Message.UnmarshalVT(item.packed); err != nil {
			panic(err) // Pack wrote it
		}
		item.packed = nil
	}
	return item.Message
}

// shrinkBacklog runs at the end of a batch, for an item that stays unread.
func (c *Core) shrinkBacklog(item *Item) {
	if r := c.runs[item.RunID]; r.view.GetStartedAt() == nil {
		item.Pack()
		Share(r.rec, c.lastQueued)
		c.lastQueued = r.rec
	}
}
