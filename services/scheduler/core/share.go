package core

import (
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A run that has spawned keeps a share of every budget over it: enough for one
// more model call, on all that it has to read. The share lowers what others may
// reserve. It is no reservation, so it makes nobody wait.
const (
	answerTokens = 2048
	// resultTokens is kept for each live child, whose result is yet to come.
	resultTokens = 256
	// A prompt's bound allows for text with half the usual bytes to a token.
	boundFactor = 2
)

// An amount is a quantity of both things that budgets count.
type amount struct {
	tokens int64
	usd    float64
}

func (a amount) plus(b amount) amount  { return amount{a.tokens + b.tokens, a.usd + b.usd} }
func (a amount) minus(b amount) amount { return amount{a.tokens - b.tokens, a.usd - b.usd} }

func (r *run) neededShare() amount {
	routes := r.rec.GetModelRoutes().GetRoutes()
	if r.rec.GetDescendants() == 0 || len(routes) == 0 || record.Ended(r.view) {
		return amount{}
	}
	route := routes[r.firstRoute()]
	input := int64(r.rec.GetPrompt().GetBound()) + boundFactor*r.unreadTokens + resultTokens*int64(len(r.children))
	usd := (float64(input)*route.GetInputPrice() + answerTokens*route.GetOutputPrice()) / 1e6
	return amount{input + answerTokens, usd}
}

// updateShare is called when r gains or loses a child or a result, after its steps, and at the end of a batch.
func (r *run) updateShare() {
	change := r.neededShare().minus(r.share)
	if change == (amount{}) {
		return
	}
	r.share = r.share.plus(change)
	for above := r; above != nil; above = above.parent {
		above.sharesBelow = above.sharesBelow.plus(change)
	}
}

// availableTo is what r may use of the budget of above, which is r or an ancestor,
// reservations apart. If the shares do not all fit, those nearer the root come first.
func (above *run) availableTo(r *run) amount {
	left := above.left()
	afterOthers := left.minus(above.sharesBelow.minus(r.share))
	afterAncestors := left
	for ancestor := r; ancestor != above; {
		ancestor = ancestor.parent
		afterAncestors = afterAncestors.minus(ancestor.share)
	}
	return amount{
		tokens: max(afterOthers.tokens, min(r.share.tokens, afterAncestors.tokens)),
		usd:    max(afterOthers.usd, min(r.share.usd, afterAncestors.usd)),
	}
}

// growPrompt notes that r's next request will hold a message.
func (r *run) growPrompt(m *broodv1.Message) {
	old := r.rec.GetPrompt()
	if old == nil {
		return
	}
	tokens := record.EstimateTokens(m)
	r.rec.Prompt = &storev1.PromptSize{ // a new one, since queued runs share theirs
		ImageBytes:  old.GetImageBytes(),
		Tokens:      clampTokens(int64(old.GetTokens()) + tokens),
		Bound:       clampTokens(int64(old.GetBound()) + boundFactor*tokens),
		Cached:      old.GetCached(),
		CachedUntil: old.GetCachedUntil(),
		KeepAlives:  old.GetKeepAlives(),
	}
}
