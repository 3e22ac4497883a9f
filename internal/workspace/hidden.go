package workspace

import (
	"path/filepath"
	"slices"

	"github.com/brood-agents/brood/internal/config"
)

// HiddenFrom lists the real paths that no run of an agent may see, though its workspace may hold some.
func HiddenFrom(cfg *config.Config, agent *config.Agent, private []string) []string {
	r := &Reach{Home: resolve(agent.Workspace)}
	r.hideSecrets(cfg, private)
	r.hideOthersFolders(cfg)
	return r.Hidden
}

func (r *Reach) hideSecrets(cfg *config.Config, private []string) {
	wouldBeLoaded := []string{filepath.Join(cfg.Dir, ".env"), filepath.Join(cfg.Dir, "exec-approvals.json")}
	for _, path := range slices.Concat(private, cfg.Files(), wouldBeLoaded) {
		r.hide(path)
	}
}

func (r *Reach) hideOthersFolders(cfg *config.Config) {
	for _, other := range cfg.Agents {
		if resolve(other.Dir) == r.Home {
			r.hide(filepath.Join(other.Dir, "auth-profiles.json"))
		} else {
			r.hide(other.Dir)
		}
		if resolve(other.Workspace) != r.Home {
			r.hide(other.Workspace)
		}
	}
	r.hide(cfg.UsersDir)
	for _, path := range cfg.ReplacedFolders() {
		r.hide(path)
	}
}
