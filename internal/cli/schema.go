package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/validate"
)

// schemaFlag adds --schema. The result returns its JSON text, or "" without the flag.
func schemaFlag(cmd *cobra.Command) func() (string, error) {
	value := cmd.Flags().String("schema", "", "the JSON Schema that the reply must fit: a `file`, or the JSON itself")
	return func() (string, error) {
		if !cmd.Flags().Changed("schema") {
			return "", nil
		}
		text := *value
		if !strings.HasPrefix(strings.TrimSpace(text), "{") {
			data, err := readUpTo(text, validate.MaxTextBytes)
			if err != nil {
				return "", fmt.Errorf("--schema: %w", err)
			}
			text = cleanInput(string(data))
		}
		if text == "" {
			return "", clierr.Usagef("--schema %s is empty", *value)
		}
		if err := validate.Schema("--schema", text); err != nil {
			return "", clierr.Usagef("%v", err)
		}
		return text, nil
	}
}
