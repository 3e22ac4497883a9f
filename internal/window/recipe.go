package window

import (
	"errors"
	"slices"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

// Recipe returns all that Rebuild needs to make the same view again, besides the transcript. It must not be changed.
func (v *View) Recipe() *storev1.RequestView { return v.recipe }

func newRecipe(transcript []*broodv1.Message, options Options) *storev1.RequestView {
	recipe := &storev1.RequestView{
		PreambleBytes: int32(options.PreambleBytes), Reader: options.Model, LeftOut: options.LeftOut,
	}
	if len(transcript) > 0 {
		recipe.FromSeq = transcript[0].GetSeq()
		recipe.ToSeq = transcript[len(transcript)-1].GetSeq() + 1
	}
	if rule := options.Pruning; rule.IsOn() {
		recipe.Pruning = &storev1.RequestPruning{
			TtlNanoseconds: int64(rule.TTL), KeepLastReplies: int64(rule.KeepLastReplies),
			BatchBytes: int64(rule.BatchBytes), Allow: rule.Tools.Allow, Deny: rule.Tools.Deny,
		}
	}
	return recipe
}

var errOtherTranscript = errors.New("the transcript is not the one that the view was made of")

// Rebuild makes a view again. The guidance is what its request for a summary was given, if anything.
func Rebuild(transcript []*broodv1.Message, recipe *storev1.RequestView, guidance string) (*View, error) {
	options := Options{
		PreambleBytes: int(recipe.GetPreambleBytes()), Model: recipe.GetReader(), LeftOut: recipe.GetLeftOut(),
		offsets: recipe.GetZone(),
	}
	if rule := recipe.GetPruning(); rule != nil {
		options.Pruning = config.Pruning{
			Mode: config.PruningOn, TTL: time.Duration(rule.GetTtlNanoseconds()),
			KeepLastReplies: int(rule.GetKeepLastReplies()), BatchBytes: int(rule.GetBatchBytes()),
		}
		options.Pruning.Tools.Allow = rule.GetAllow()
		options.Pruning.Tools.Deny = rule.GetDeny()
	}
	view := Of(transcript, options)
	if recipe.GetProbe() {
		view = view.Probe()
	}
	if asked := recipe.GetSummary(); asked != nil {
		view = view.askAgain(asked, guidance)
	}
	if view == nil {
		return nil, errOtherTranscript
	}
	for _, limit := range recipe.GetResultCaps() {
		view.capResults(int(limit))
	}
	return view, nil
}

func (v *View) askAgain(asked *storev1.SummaryRequest, guidance string) *View {
	old := v.Oldest(int(asked.GetKeep()), int(asked.GetLimit()))
	switch {
	case old == nil:
		return nil
	case asked.GetAtEnd():
		return v.AskAtEnd(old, int(asked.GetWords()))
	default:
		return v.AskApart(old, int(asked.GetWords()), guidance)
	}
}

// localTime gives a time in the user's zone, and notes that zone's offset in the recipe.
// So a rebuilt view depends neither on the machine's own zone nor on its database of zones.
func (b *builder) localTime(t time.Time) time.Time {
	if b.Zone == nil {
		return t.In(zoneAt(b.offsets, t))
	}
	local := t.In(b.Zone)
	since, _ := local.ZoneBounds()
	recipe := b.view.recipe
	isNoted := func(offset *storev1.ZoneOffset) bool { return offset.GetSinceUnix() == since.Unix() }
	if !slices.ContainsFunc(recipe.GetZone(), isNoted) {
		name, seconds := local.Zone()
		offset := &storev1.ZoneOffset{SinceUnix: since.Unix(), Name: name, Seconds: int32(seconds)}
		recipe.Zone = append(recipe.Zone, offset)
	}
	return local
}

func zoneAt(offsets []*storev1.ZoneOffset, t time.Time) *time.Location {
	var latest *storev1.ZoneOffset
	for _, offset := range offsets {
		if offset.GetSinceUnix() <= t.Unix() && (latest == nil || offset.GetSinceUnix() > latest.GetSinceUnix()) {
			latest = offset
		}
	}
	return time.FixedZone(latest.GetName(), int(latest.GetSeconds()))
}
