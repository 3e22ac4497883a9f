package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
)

// These say why a call waits for approval.
const (
	becauseListed      = "Asked because tools.approve lists this tool."
	becauseDestructive = "Asked because its server calls this tool destructive."
)

// PrepareCall is a tool's Prepare, with a wait for approval if the config asks for that.
func (e *Env) PrepareCall(ctx context.Context, tool *Tool, arguments string) (*Call, error) {
	call, err := tool.Prepare(ctx, e, arguments)
	if err == nil && (tool.UsesFolder || call.UsesFolder) {
		e.watchCall(call)
		e.addFolderNote(call)
	}
	if err != nil || call.approvalChecked || !e.NeedsApproval(policy.Tool(tool.Name)) {
		return call, err
	}
	return call, e.requireApproval(ctx, call, e.grantForTool(tool.Name, arguments), becauseListed)
}

// NeedsApproval reports whether tools.approve lists a tool.
func (e *Env) NeedsApproval(tool policy.Tool) bool {
	return policy.NeedsApproval(e.Config, e.Agent, tool)
}

// CheckTool is CheckCommand for what a workflow does in the place of a tool that needs approval.
func (e *Env) CheckTool(ctx context.Context, tool policy.Tool, arguments string) (*Call, error) {
	call := &Call{}
	return call, e.requireApproval(ctx, call, e.grantForTool(string(tool), arguments), becauseListed)
}

// grantForTool covers one tool with exactly these arguments.
func (e *Env) grantForTool(name, arguments string) *broodv1.Grant {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(arguments)) == nil {
		arguments = compact.String()
	}
	call := record.Clean(name + " " + arguments)
	return &broodv1.Grant{AgentId: e.Agent.ID, Command: call, Detail: "A call of a tool."}
}

// requireApproval makes a call wait for a person, unless its user has the grant.
func (e *Env) requireApproval(ctx context.Context, call *Call, grant *broodv1.Grant, why string) error {
	granted, err := e.DB.Granted(ctx, e.Rights(), grant)
	if err != nil {
		return e.storeError(err)
	}
	if !granted {
		call.Wait = approvalFor(grant, why)
		call.Remember = func(ctx context.Context) error { return e.remember(ctx, grant) }
	}
	return nil
}

func approvalFor(grant *broodv1.Grant, why string) *storev1.Wait {
	approval := &broodv1.Approval{Prompt: grant.GetCommand(), Detail: grant.GetDetail() + "\n" + why}
	return record.ApprovalWait("", approval)
}

// remember stores a grant, if it is for what the person was shown.
func (e *Env) remember(ctx context.Context, grant *broodv1.Grant) error {
	run := e.Record.GetRun()
	if !strings.HasPrefix(run.GetApproval().GetDetail(), grant.GetDetail()+"\n") {
		return errors.New("not run: its folder or its confinement has changed since it was put up for approval")
	}
	grant.Project = run.GetProject()
	grant.User = run.GetUser()
	if err := e.DB.AddGrant(ctx, e.Rights(), grant); err != nil {
		return e.storeError(err)
	}
	return nil
}
