// Package rights says on whose behalf work is done, and how what a run makes inherits its limits.
//
// Rights only ever gain limits, and Narrow is the one way to add any. They name the places that a run comes
// from (chats, depths, models) and not the tools that those places lack. Package policy looks those up at each
// step, so the limits follow the config, and cover tools that an MCP server adds later.
package rights

import (
	"slices"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// Narrow returns the rights of something that is made with the maker's rights, and for which more limits are
// asked. They belong to the maker's user, and every limit of every argument holds. The last origin that is
// given becomes theirs, and the rules of the others still apply. Narrow changes no argument, and narrowing its
// result by the same maker again changes nothing.
func Narrow(maker *storev1.Rights, asked ...*storev1.Rights) *storev1.Rights {
	narrowed := UserOnly(maker)
	addLimits(narrowed, maker)
	for _, limits := range asked {
		addLimits(narrowed, limits)
	}
	narrowed.OtherOrigins = slices.DeleteFunc(narrowed.OtherOrigins, narrowed.GetOrigin().EqualVT)
	return narrowed
}

func addLimits(to, from *storev1.Rights) {
	to.Sandboxed = to.GetSandboxed() || from.GetSandboxed()
	to.CostLimited = to.GetCostLimited() || from.GetCostLimited() || len(from.GetDailyBudgets()) > 0
	to.BelowAdmin = to.GetBelowAdmin() || from.GetBelowAdmin()
	for _, id := range from.GetKeyIds() {
		if !slices.Contains(to.GetKeyIds(), id) {
			to.KeyIds = append(to.KeyIds, id)
		}
	}
	to.DailyBudgets = appendNew(to.GetDailyBudgets(), from.GetDailyBudgets()...)
	to.Tools = appendNew(to.GetTools(), from.GetTools()...)
	to.Makers = appendNew(to.GetMakers(), from.GetMakers()...)
	to.Budget = TighterBudget(to.GetBudget(), from.GetBudget())
	to.AskedBudget = TighterBudget(to.GetAskedBudget(), from.GetAskedBudget())
	if from.GetOrigin() != nil {
		if to.GetOrigin() != nil {
			to.OtherOrigins = appendNew(to.GetOtherOrigins(), to.GetOrigin())
		}
		to.Origin = from.GetOrigin()
	}
	to.OtherOrigins = appendNew(to.GetOtherOrigins(), from.GetOtherOrigins()...)
}

// A limit is a message that can be compared with another of its kind.
type limit[M any] interface{ EqualVT(M) bool }

func appendNew[M limit[M]](list []M, more ...M) []M {
	for _, item := range more {
		if !slices.ContainsFunc(list, item.EqualVT) {
			list = append(list, item)
		}
	}
	return list
}

// OnlyTools is the limit to the named tools, for Narrow. No names set no limit.
func OnlyTools(names []string) *storev1.Rights {
	if len(names) == 0 {
		return nil
	}
	return &storev1.Rights{Tools: []*storev1.ToolList{{Allow: names}}}
}

// AskedBudget is the limit that a request or a spawn sets with a budget, for Narrow.
func AskedBudget(budget *broodv1.Budget) *storev1.Rights {
	return &storev1.Rights{AskedBudget: budget, CostLimited: budget.GetMaxCostUsd() > 0}
}

// ChatOf is the limit that a chat's rules set, for Narrow. The chat does not become the origin.
func ChatOf(origin *broodv1.Origin) *storev1.Rights {
	if origin == nil {
		return nil
	}
	return &storev1.Rights{OtherOrigins: []*broodv1.Origin{origin}}
}

// Origins lists every chat whose rules apply.
func Origins(r *storev1.Rights) []*broodv1.Origin {
	if r.GetOrigin() == nil {
		return r.GetOtherOrigins()
	}
	return append([]*broodv1.Origin{r.GetOrigin()}, r.GetOtherOrigins()...)
}

// TighterBudget returns the lower of each limit. It is nil if neither budget sets any.
func TighterBudget(a, b *broodv1.Budget) *broodv1.Budget {
	runs := tighter(a.GetMaxRuns(), b.GetMaxRuns())
	tokens := tighter(a.GetMaxTokens(), b.GetMaxTokens())
	usd := tighter(a.GetMaxCostUsd(), b.GetMaxCostUsd())
	if runs == 0 && tokens == 0 && usd == 0 {
		return nil
	}
	return &broodv1.Budget{MaxRuns: runs, MaxTokens: tokens, MaxCostUsd: usd}
}

// tighter returns the lower of two limits, of which zero is none.
func tighter[N int32 | int64 | float64](a, b N) N {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
