package shell

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/gitguard"
)

// GitScope says where a run could put something for git to run.
func GitScope(w *workspace.Workspace) gitguard.Scope {
	reach := w.Reach()
	private := []string{reach.CommandHome, reach.Temp}
	isNotSearched := func(folder string) bool { return folder == "/" || slices.Contains(private, folder) }
	operatorHome, _ := os.UserHomeDir() // without one, git expands no ~ either
	return gitguard.Scope{
		Folders:      slices.DeleteFunc(slices.Clone(reach.Write), isNotSearched),
		Hidden:       reach.Hidden,
		Private:      private,
		OperatorHome: operatorHome,
	}
}

// saveBaseline returns the file from which a supervisor reads it. With many repositories no variable would hold it.
func saveBaseline(baseline *gitguard.Baseline) (*os.File, error) {
	file, err := newNamelessFile()
	if err != nil {
		return nil, err
	}
	if err := json.NewEncoder(file).Encode(baseline); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
