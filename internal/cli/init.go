package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

const starterConfig = `// brood's config, in JSON5. Changes take effect without a restart.
// Check it with: brood config check
{
  agents: {
    defaults: {
      // Without a model, ANTHROPIC_API_KEY or OPENAI_API_KEY picks one.
      // Keys can go in a file named .env beside this one.
      // model: { primary: "anthropic/claude-sonnet-5-6", fallbacks: ["openai/gpt-6.2-sol"] },

      // At depth 2 a sub-agent may spawn sub-agents of its own.
      subagents: { maxSpawnDepth: 2, maxChildrenPerAgent: 5, maxConcurrent: 8 },

      // The most that one message may cost, with all that it spawns.
      budget: { maxCostUsd: 5 },
    },
    entries: {
      main: { default: true, workspace: "workspace" },
      // reviewer: { tools: { allow: ["read"] } },
    },
  },
}
`

const starterInstructions = `# Instructions

Answer briefly. Give independent parts of a large job to sub-agents, and check what they bring back.
`

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init [FOLDER]",
		Short:   "Write a starting config and workspace, keeping any file that exists",
		Example: examples("brood init", "brood init my-team"),
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer := struct {
			Created []string `json:"created"`
			Kept    []string `json:"kept"`
		}{[]string{}, []string{}}
		files := []struct{ name, text string }{
			{defaultConfig, starterConfig},
			{filepath.Join("workspace", "AGENTS.md"), starterInstructions},
		}
		folder := filepath.Join(args...)
		var lines []string
		for _, file := range files {
			path := filepath.Join(folder, file.name)
			err := createFile(path, file.text)
			switch {
			case err == nil:
				answer.Created = append(answer.Created, path)
				lines = append(lines, "Created "+path)
			case errors.Is(err, fs.ErrExist):
				answer.Kept = append(answer.Kept, path)
				lines = append(lines, "Kept "+path+", which exists")
			default:
				return err
			}
		}
		lines = append(lines, "Next: set ANTHROPIC_API_KEY or OPENAI_API_KEY, and run `brood up` in that folder.")
		return newPrinter(cmd, *asJSON).report(answer, "%s", strings.Join(lines, "\n"))
	}
	return cmd
}

// createFile makes a file that others can read, as the user of a container must. Keys belong in .env.
func createFile(path, text string) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
