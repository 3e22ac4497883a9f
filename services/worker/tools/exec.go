package tools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/shell"
)

var _ = register(&Tool{
	Name: string(policy.Exec),
	Description: "Run a shell command and return its output. Use $TMPDIR for temporary files. " +
		"Every process that it starts ends with the call, unless background is set.",
	params: params{
		{name: "command", kind: aString, required: true, about: "The command line", aliases: []string{"cmd"}},
		{
			name: "workdir", kind: aString, about: "Its folder; the workspace by default",
			aliases: []string{"cwd", "workingDirectory", "directory"},
		},
		{name: "env", kind: anObject, about: "Variables to set"},
		{name: "timeoutSeconds", kind: aNumber, about: "Stop it after this long", aliases: []string{"timeout"}},
		{
			name: "background", kind: aBoolean, about: "Leave it running, as for a server; use no &",
			aliases: []string{"runInBackground"},
		},
		only("host", "auto"), only("ask", "off", "on-miss"), ignored("yieldMs"), remark,
	},
	Available:  func(env *Env) bool { return env.Agent.Exec.Security != config.ExecDeny },
	UsesFolder: true,
	Prepare:    typed(prepareExec),
})

type execArgs struct {
	Command, Workdir string
	Env              map[string]string
	TimeoutSeconds   float64
	Background       bool
}

// Shell returns the runner of the run's commands. It needs no Model or Policy.
func (e *Env) Shell() *shell.Shell {
	return &shell.Shell{
		Config: e.Config, Agent: e.Agent.AsSeenBy(e.Rights()), Workspace: e.reach(), Sandboxed: e.Sandboxed,
		Folder: folder.Dir(e.Config, e.Folder()), TreeID: e.Record.GetRun().GetRootRunId(),
		SkillVariables: e.Skills().Variables,
		Ports: func(ctx context.Context) ([]uint16, error) {
			listeners, err := e.DB.Listeners(ctx)
			if err != nil {
				return nil, e.storeError(err)
			}
			return append(listeners, e.Ports...), nil
		},
	}
}

// commandTimeout holds a call's number of seconds to the agent's limit. It is 0 if the call gives none.
func (e *Env) commandTimeout(seconds float64) time.Duration {
	return time.Duration(max(min(seconds, e.Agent.Exec.Timeout.Seconds()), 0) * float64(time.Second))
}

func prepareExec(ctx context.Context, env *Env, args execArgs) (*Call, error) {
	command := shell.Command{Line: args.Command, Workdir: args.Workdir, Env: args.Env}
	command.Timeout = env.commandTimeout(args.TimeoutSeconds)
	if err := env.refusePlaceholders(fmt.Sprint(args.Command, args.Env)); err != nil {
		return nil, err
	}
	sh := env.Shell()
	call, err := env.CheckCommand(ctx, sh, &command)
	if err != nil {
		return nil, err
	}
	call.changesKnown = shell.OnlyReads(args.Command)
	if args.Background {
		call.Run = func(ctx context.Context) (string, error) {
			p, err := env.startProcess(ctx, sh, command, args.Command)
			if err != nil {
				return "", err
			}
			p.await(ctx, firstLook)
			return env.reportOn(p, nil), nil
		}
		return call, nil
	}
	call.Run = func(ctx context.Context) (string, error) {
		kept := &shell.Output{Limit: env.ResultLimit() - noteRoom}
		output := env.newCommandOutput(kept)
		command.Stdout = output
		command.Stderr = output
		code, err := sh.Run(ctx, command)
		output.Close()
		text := kept.String()
		if err == nil && shell.FoundNothing(args.Command, code, text) {
			return strings.TrimSpace(text + "\n[No match: the search ended with exit code 1.]"), nil
		}
		if code != 0 {
			err = fmt.Errorf("exit code %d", code)
		}
		if text != "" || err != nil {
			return text + sh.LimitNote(code, text), err
		}
		return "[No output.]", nil
	}
	return call, nil
}

// CheckCommand applies the agent's rules and grants to a command, whose line it may
// rewrite. It returns a call that lacks only Run, or why the command is refused.
func (e *Env) CheckCommand(ctx context.Context, sh *shell.Shell, command *shell.Command) (*Call, error) {
	dir, err := sh.Check(*command)
	if err != nil {
		return nil, err
	}
	rules := e.Agent.Exec
	grant := &broodv1.Grant{AgentId: e.Agent.ID, Command: command.Line, Detail: describeCommand(sh, command, dir)}
	var notListed error
	if rules.Security == config.ExecAllowlist {
		var line string
		line, notListed = sh.Allowed(*command, dir)
		if notListed == nil {
			command.Line = line
		}
	}
	call := &Call{Effects: true, Command: true, approvalChecked: true}
	var why string
	switch {
	case rules.Ask == config.AskAlways:
		call.Wait = approvalFor(grant, "This agent asks every time, also after --always.")
		return call, nil
	case notListed != nil:
		why = "Asked because " + record.Clean(notListed.Error()) + "."
	case !shell.Confined():
		why = "Asked because this system cannot confine it."
	case !sh.NetworkIsGuarded():
		why = "Asked because this system cannot guard its network, so it can reach any host."
	case e.NeedsApproval(policy.Exec):
		why = becauseListed
	default:
		return call, nil
	}
	if err := e.requireApproval(ctx, call, grant, why); err != nil {
		return nil, err
	}
	if call.Wait != nil && notListed != nil && rules.Ask == config.AskOff {
		return nil, fmt.Errorf("not run: only commands on the allow list may run, and %w", notListed)
	}
	return call, nil
}

// describeCommand gives all besides its line that decides what a command does. A grant holds only for the same text.
func describeCommand(sh *shell.Shell, command *shell.Command, dir string) string {
	mode := "confined"
	if sh.Sandboxed {
		mode = "sandboxed"
	} else if !shell.Confined() {
		mode = "NOT confined"
	}
	text := fmt.Sprintf("In %q, %s", sh.Workspace.Shown(dir), mode)
	for _, name := range slices.Sorted(maps.Keys(command.Env)) {
		text += fmt.Sprintf(", with %q", name+"="+command.Env[name])
	}
	return text + "."
}
