package cli

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/cli/transfer"
)

func filesCommand() *cobra.Command {
	return parentCommand("files", "List, fetch, put and remove the files that an agent works with",
		filesListCommand(), filesGetCommand(), filesPutCommand(), filesRemoveCommand())
}

// folderCommand is remoteCommand with the flags that name a folder.
func folderCommand(
	cmd *cobra.Command, run func(ctx context.Context, r *remote, folder transfer.Folder, args []string) error,
) *cobra.Command {
	var folder transfer.Folder
	flags := cmd.Flags()
	flags.StringVar(&folder.AgentID, "agent", "", "the agent's `id` (default the default agent)")
	flags.StringVar(&folder.User, "user", "",
		"the folder of the user with this `name` (default the operator's, or the key's)")
	flags.StringVar(&folder.Project, "project", "", "the `name` of the user's project, if it is not your own")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		folder.Client = r.patient
		return run(ctx, r, folder, args)
	})
}

// argOr returns an argument that may be left out.
func argOr(args []string, index int, otherwise string) string {
	if index < len(args) {
		return args[index]
	}
	return otherwise
}

func filesListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ls [PATH]",
		Short:   "List a folder",
		Example: examples("brood files ls", "brood files ls --recursive --user ann results"),
		Args:    cobra.MaximumNArgs(1),
	}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "list all that lies below it")
	return folderCommand(cmd, func(ctx context.Context, r *remote, folder transfer.Folder, args []string) error {
		answer, err := fetchAll(ctx, r.once.ListFiles, folder.ListRequest(argOr(args, 0, ""), *recursive))
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "MODE", DropOrder: 1},
			terminal.Column{Title: "SIZE", AlignRight: true},
			terminal.Column{Title: "MODIFIED", DropOrder: 2},
			terminal.Column{Title: "PATH"},
		)
		for _, file := range answer.GetFiles() {
			size, name := "", file.GetPath()
			switch file.GetKind() {
			case broodv1.FileKind_FILE_KIND_DIRECTORY:
				name += "/"
			case broodv1.FileKind_FILE_KIND_LINK:
				name += " -> " + file.GetTarget()
			default:
				size = humanize.Bytes(file.GetSize())
			}
			table.Add(file.GetMode(), size, humanize.DateTime(file.GetModifiedAt()), name)
		}
		return r.table(answer, table, "No files.")
	})
}

func filesGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get PATH [LOCAL]",
		Short: "Fetch a file, or a folder with all that is in it",
		Long: `Fetch a file, or a folder with all that is in it. LOCAL becomes a copy of PATH, and by default
has its name. A LOCAL of - is standard output. Files of the same name are replaced, and none is removed.`,
		Example: examples("brood files get report.md -", "brood files get --user ann results ./ann"),
		Args:    cobra.MatchAll(atLeastArgs(1, "PATH"), cobra.MaximumNArgs(2)),
	}
	return folderCommand(cmd, func(ctx context.Context, r *remote, folder transfer.Folder, args []string) error {
		local := argOr(args, 1, path.Base(args[0]))
		if local == "-" && r.json {
			return clierr.Usagef("--json and the file cannot both go to standard output")
		}
		if local == "-" {
			_, err := folder.GetStream(ctx, args[0], r.out)
			return err
		}
		files, err := folder.Get(ctx, args[0], local)
		if err != nil {
			return err
		}
		return r.reportCopied("Fetched", files, local)
	})
}

func filesPutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put LOCAL [PATH]",
		Short: "Hand an agent a file, or a folder with all that is in it",
		Long: `Hand an agent a file, or a folder with all that is in it. PATH becomes a copy of LOCAL, and by
default has its name. A PATH that ends in / is the folder to put it in. A LOCAL of - is standard input.
Files of the same name are replaced, and none is removed.`,
		Example: examples("brood files put prices.csv shared/", "brood files put --user ann ./contracts"),
		Args:    cobra.MatchAll(atLeastArgs(1, "LOCAL"), cobra.MaximumNArgs(2)),
	}
	folderCommand(cmd, func(ctx context.Context, r *remote, folder transfer.Folder, args []string) error {
		local, target := args[0], argOr(args, 1, "")
		lacksName := target == "" || strings.HasSuffix(target, "/")
		if local == "-" && lacksName {
			return clierr.Usagef("standard input has no name, so PATH must give one")
		}
		if local == "-" {
			file, err := folder.PutStream(ctx, cmd.InOrStdin(), target)
			if err != nil {
				return err
			}
			return r.reportCopied("Put", []*broodv1.File{file}, target)
		}
		absolute, err := filepath.Abs(local)
		if err != nil {
			return err
		}
		if lacksName || target == "." && isRegularFile(local) {
			target = path.Join(target, filepath.Base(absolute))
		}
		skip := func(name string) { r.note("Left out " + name + ", which is no file, folder or link.") }
		files, err := folder.Put(ctx, local, target, skip)
		if err != nil {
			return err
		}
		return r.reportCopied("Put", files, target)
	})
	cmd.ValidArgsFunction = nil // so that the shell completes local files
	return cmd
}

func isRegularFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func (r *remote) reportCopied(verb string, files []*broodv1.File, where string) error {
	var count int
	var bytes int64
	for _, file := range files {
		bytes += file.GetSize()
		if file.GetKind() != broodv1.FileKind_FILE_KIND_DIRECTORY {
			count++
		}
	}
	answer := &broodv1.ListFilesResponse{Files: files}
	return r.report(answer, "%s %s (%s): %s", verb, humanize.Plural(count, "file"), humanize.Bytes(bytes), where)
}

func filesRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm PATH",
		Short:   "Remove a file or a folder",
		Example: examples("brood files rm --recursive inbox"),
		Args:    oneArg("PATH"),
	}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "remove a folder with all that is in it")
	return folderCommand(cmd, func(ctx context.Context, r *remote, folder transfer.Folder, args []string) error {
		answer, err := r.once.RemoveFile(ctx, &broodv1.RemoveFileRequest{
			AgentId: folder.AgentID, User: folder.User, Project: folder.Project, Path: args[0], Recursive: *recursive,
		})
		if err != nil {
			return err
		}
		return r.report(answer, "Removed %s.", answer.GetFile().GetPath())
	})
}
