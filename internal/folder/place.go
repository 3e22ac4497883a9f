package folder

import (
	"context"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
)

// OfRun returns the folder that a run works in: its copy, or else its agent's folder for its user.
func OfRun(cfg *config.Config, agent *config.Agent, spec *storev1.Spec) ID {
	if id, isCopy := CopyOf(spec); isCopy {
		return id
	}
	return Of(cfg, agent, spec.GetRights())
}

// CopyOf returns the copy that a run works in, if there is one.
func CopyOf(spec *storev1.Spec) (id ID, isCopy bool) {
	name := spec.GetPlace().GetCopyId()
	return CopyNamed(spec.GetRights().GetUserId(), name), name != ""
}

// SourceOf returns the folder from which a run's copy is made.
func SourceOf(spec *storev1.Spec) ID {
	return ID{UserID: spec.GetPlace().GetSourceUserId(), Name: spec.GetPlace().GetSourceName()}
}

// EnsureCopy makes the copy that a run works in, if it has one and that is missing.
func EnsureCopy(ctx context.Context, copies Copies, spec *storev1.Spec) error {
	id, isCopy := CopyOf(spec)
	if !isCopy {
		return nil
	}
	return copies.Copy(ctx, SourceOf(spec), id)
}
