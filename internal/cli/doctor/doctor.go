// Package doctor checks the config and all that it names, the database, the bus and confinement.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/services/worker/confine"
)

// Options say what to check. An empty URL means that no such server is known.
type Options struct {
	ConfigPath  string
	DatabaseURL string
	NATSURL     string
	// CallModels tries each key with one short model call.
	CallModels bool
}

// Status is how a check came out.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// A Finding is one result of a check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func ok(detail string) Finding           { return Finding{Status: OK, Detail: detail} }
func warning(detail, fix string) Finding { return Finding{Status: Warning, Detail: detail, Fix: fix} }
func failed(detail, fix string) Finding  { return Finding{Status: Failed, Detail: detail, Fix: fix} }

// A Report holds the findings in the order of the checks.
type Report struct {
	Findings []Finding `json:"checks"`
}

// Examine runs every check.
func Examine(ctx context.Context, o Options) Report {
	var report Report
	cfg, err := policy.Load(o.ConfigPath)
	if err != nil {
		report.add("config", failed(err.Error(), "correct the file at the place named; docs/config.md lists the keys"))
	} else {
		report.add("config", checkConfig(cfg))
		report.add("folders", checkFolders(ctx, cfg))
		report.add("keys", checkKeys(ctx, cfg, o.CallModels)...)
		report.add("mcp", checkMCPServers(ctx, cfg)...)
		report.add("a2a", checkRemoteAgents(ctx, cfg)...)
	}
	report.add("database", checkDatabase(ctx, o.DatabaseURL))
	busFinding, services := checkBus(ctx, o.NATSURL)
	report.add("bus", busFinding)
	report.add("services", services...)
	report.add("confinement", checkConfinement())
	return report
}

func (r *Report) add(check string, findings ...Finding) {
	for _, finding := range findings {
		finding.Check = check
		r.Findings = append(r.Findings, finding)
	}
}

// Text lays the report out for people.
func (r Report) Text() string {
	const detailColumn = 22
	var lines []string
	for _, finding := range r.Findings {
		detail := strings.ReplaceAll(finding.Detail, "\n", "\n"+strings.Repeat(" ", detailColumn))
		lines = append(lines, fmt.Sprintf("%-8s %-12s %s", finding.Status, finding.Check, detail))
		if finding.Fix != "" {
			lines = append(lines, fmt.Sprintf("%*s%s", detailColumn, "fix: ", finding.Fix))
		}
	}
	return strings.Join(lines, "\n")
}

// Err counts the checks that failed. It is nil if none did.
func (r Report) Err() error {
	failures := 0
	for _, finding := range r.Findings {
		if finding.Status == Failed {
			failures++
		}
	}
	if failures == 0 {
		return nil
	}
	return errors.New(humanize.Plural(failures, "check") + " failed")
}

func checkConfig(cfg *config.Config) Finding {
	detail := cmp.Or(cfg.Path, "no file, so the defaults") + ": " + humanize.Plural(len(cfg.Agents), "agent")
	warnings := len(cfg.Warnings) + len(policy.Warnings(cfg))
	if warnings > 0 {
		return warning(detail+", "+humanize.Plural(warnings, "warning"), "`brood config check` lists them")
	}
	return ok(detail)
}

func checkFolders(ctx context.Context, cfg *config.Config) Finding {
	switch settings := cfg.Workspaces; settings.Store {
	case config.InPostgres:
		return ok("folders are kept in Postgres")
	case config.InS3:
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		if err := stored.CheckBucket(ctx, settings.S3); err != nil {
			return failed(err.Error(), "check workspaces.store, AWS_ENDPOINT_URL and the keys; see docs/storage.md")
		}
		return ok("folders are kept in the bucket " + settings.S3.Bucket)
	default:
		return checkUsersDir(cfg.UsersDir)
	}
}

// checkUsersDir asks whether this process could make a user's folder. It makes none.
func checkUsersDir(dir string) Finding {
	existing := dir
	err := unix.Access(existing, unix.W_OK)
	for errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
		err = unix.Access(existing, unix.W_OK)
	}
	if err != nil {
		return warning(fmt.Sprintf("users' folders cannot be made in %s: %v", dir, err),
			"if a worker runs here, set workspaces.usersDir to a folder that it can write")
	}
	return ok("users' folders lie in " + dir)
}

func checkConfinement() Finding {
	kernel := confine.Probe()
	var lines []string
	if kernel.Files {
		confined := "files are"
		if kernel.Guard {
			confined = "files, network and signals are"
		}
		const enforced = "A command's %s confined. " +
			"By default it may have %d MiB of memory, %d processes and files of %d MiB."
		limits := confine.WithDefaults(config.ExecLimits{})
		lines = append(lines, fmt.Sprintf(enforced, confined, limits.MemoryMiB, limits.Processes, limits.FileMiB))
	}
	gaps := kernel.Gaps()
	if len(gaps) > 0 {
		const fix = "run workers on a recent Linux with Landlock and user namespaces; " +
			"docs/commands.md has what each gap allows"
		return warning(strings.Join(append(lines, gaps...), "\n"), fix)
	}
	return ok(strings.Join(lines, "\n"))
}
