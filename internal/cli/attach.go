package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/validate"
)

// attachFlag adds --attach. The result reads the files that it names.
func attachFlag(cmd *cobra.Command) func() ([]*broodv1.Attachment, error) {
	paths := cmd.Flags().StringArray("attach", nil, "put this `file` in the agent's inbox/; repeat it for more")
	return func() ([]*broodv1.Attachment, error) {
		var attachments []*broodv1.Attachment
		for _, path := range *paths {
			data, err := readUpTo(path, validate.MaxAttachedBytes)
			if err != nil {
				return nil, fmt.Errorf("--attach: %w", err)
			}
			attachments = append(attachments, &broodv1.Attachment{Name: record.Clean(filepath.Base(path)), Data: data})
			if err := validate.Attachments(attachments); err != nil {
				return nil, clierr.Usagef("--attach %s: %v", path, err)
			}
		}
		return attachments, nil
	}
}
