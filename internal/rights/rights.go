// Package rights says on whose behalf work is done, and how what a run makes inherits its limits.
package rights

import (
	"slices"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// The project and the user of whoever has the API token. Every database has that user.
const (
	DefaultProject = "default"
	OperatorID     = "00000000-0000-0000-0000-000000000001"
)

// Operator returns the rights of the operator, which only the config limits.
func Operator() *storev1.Rights { return &storev1.Rights{Project: DefaultProject, UserId: OperatorID} }

// NamesUser reports whether rights say whose they are. Nothing is done for nobody.
func NamesUser(r *storev1.Rights) bool { return r.GetProject() != "" && r.GetUserId() != "" }

// UserOnly returns the rights of the same user with no further limit.
func UserOnly(r *storev1.Rights) *storev1.Rights {
	return &storev1.Rights{Project: r.GetProject(), UserId: r.GetUserId()}
}

// Narrow returns the rights of something that maker makes, and for which more
// limits may be asked: every limit of both holds. It changes neither.
func Narrow(maker, asked *storev1.Rights) *storev1.Rights {
	narrowed := UserOnly(maker)
	narrowed.Sandboxed = maker.GetSandboxed() || asked.GetSandboxed()
	narrowed.CostLimited = maker.GetCostLimited() || asked.GetCostLimited()
	narrowed.Origin = asked.GetOrigin()
	if narrowed.GetOrigin() == nil {
		narrowed.Origin = maker.GetOrigin()
	}
	for _, list := range slices.Concat(maker.GetTools(), asked.GetTools()) {
		same := func(other *storev1.ToolList) bool { return slices.Equal(other.GetAllow(), list.GetAllow()) }
		if !slices.ContainsFunc(narrowed.GetTools(), same) {
			narrowed.Tools = append(narrowed.Tools, list)
		}
	}
	return narrowed
}
