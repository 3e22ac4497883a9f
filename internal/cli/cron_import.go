package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/json5"
)

const maxJobsFileBytes = 32 << 20

var errOpenClawsOwn = errors.New("left out, as OpenClaw made this job for its own heartbeat, memory or skills")

func cronImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import FILE",
		Short:   "Add OpenClaw's jobs, as it lists them in JSON or as its jobs.json has them",
		Example: examples("openclaw cron list --all --json > jobs.json", "brood cron import jobs.json"),
		Args:    oneArg("FILE"),
	}
	replace := cmd.Flags().Bool("replace", false, "replace jobs that were imported before")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		entries, err := readJobsFile(args[0])
		if err != nil {
			return clierr.Usage(err)
		}
		added := &broodv1.ListJobsResponse{}
		known, refused := 0, 0
		refuse := func(entry *json5.Node, err error) {
			refused++
			r.note(fmt.Sprintf("%s: %s", entry.Pos, err))
		}
		for _, entry := range entries {
			imported, err := jobOf(entry)
			if errors.Is(err, errOpenClawsOwn) {
				r.note(fmt.Sprintf("%s: %s", entry.Pos, err))
				continue
			}
			if err != nil {
				refuse(entry, err)
				continue
			}
			answer, err := r.once.AddJob(ctx, &broodv1.AddJobRequest{Job: imported, Replace: *replace})
			switch {
			case err == nil:
				added.Jobs = append(added.Jobs, answer.GetJob())
				for _, caveat := range importCaveats(entry, imported) {
					r.note(fmt.Sprintf("%s: job %s %s", entry.Pos, imported.GetId(), caveat))
				}
			case errors.Is(err, client.ErrKeyReused):
				known++
			case errors.Is(err, client.ErrInvalidArgument), errors.Is(err, client.ErrNotFound):
				refuse(entry, err)
			default:
				return err
			}
		}
		err = r.report(added, "Imported %s; %d already there.", humanize.Plural(len(added.GetJobs()), "job"), known)
		if err != nil || refused == 0 {
			return err
		}
		return fmt.Errorf("%s could not be imported", humanize.Plural(refused, "job"))
	})
}

// importCaveats says how an imported job differs from what it was in OpenClaw.
func importCaveats(entry *json5.Node, imported *broodv1.Job) []string {
	var caveats []string
	if dropped := job.Dropped(entry); len(dropped) > 0 {
		caveats = append(caveats, "is imported without "+strings.Join(dropped, ", "))
	}
	if imported.GetChat().GetChannel() == job.Last {
		caveats = append(caveats, "names no chat, so its result is sent only if a chat has written to its session. "+
			`To be sure of it, set delivery.channel to "owner" or a platform, and import with --replace`)
	}
	return caveats
}

// readJobsFile returns the entries of OpenClaw's list of jobs.
func readJobsFile(path string) ([]*json5.Node, error) {
	data, err := readUpTo(path, maxJobsFileBytes)
	if err != nil {
		return nil, err
	}
	if len(data) > maxJobsFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 32 MiB", path)
	}
	list, err := json5.Parse(path, data)
	if err != nil {
		return nil, err
	}
	for _, member := range list.Members {
		if strings.EqualFold(member.Key, "jobs") {
			list = member.Value
			break
		}
	}
	if list.Kind != json5.Array {
		return nil, fmt.Errorf(`%s: this is not a list of jobs, nor an object with one under "jobs"`, list.Pos)
	}
	return list.Items, nil
}

func jobOf(entry *json5.Node) (*broodv1.Job, error) {
	data, err := entry.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var written job.Written
	err = json.Unmarshal(data, &written)
	wrongType, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	if isWrongType {
		field := cmp.Or(strings.Trim(wrongType.Field, "."), "a job")
		return nil, fmt.Errorf("%s cannot be this %s", field, wrongType.Value)
	}
	if err != nil {
		return nil, err
	}
	if written.IsOpenClawsOwn() {
		return nil, errOpenClawsOwn
	}
	if trigger := entry.Get("trigger"); trigger != nil && trigger.Kind != json5.Null {
		return nil, errors.New("brood runs no trigger script, and without it this job would run at each of its times")
	}
	// An entry without an id gets one from its content, and so the same one in every import.
	content, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(content)
	imported := &broodv1.Job{
		Id:      cmp.Or(written.ID, written.JobID, fmt.Sprintf("%x", digest[:5])),
		AgentId: cmp.Or(written.AgentID, written.EffectiveAgentID),
	}
	return imported, written.Apply(imported)
}
