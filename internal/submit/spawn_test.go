package submit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
)

func TestASpawnIsRefusedWithItsCause(t *testing.T) {
	cfg := configtest.Parse(t, `{acp: {enabled: true}, agents: {entries: {
		lead: {subagents: {allowAgents: ["helper"]}},
		boxed: {sandbox: {mode: "all"}, subagents: {allowAgents: ["*"]}},
		helper: {}}}}`)
	for _, test := range []struct {
		spawner string
		request *broodv1.SpawnRequest
		want    string
	}{
		{"lead", &broodv1.SpawnRequest{AgentId: "boxed"}, "not in allowAgents (allowed: helper)"},
		{"lead", &broodv1.SpawnRequest{AgentId: "helper", Context: "fork"}, "a parent run of the same agent"},
		{"lead", &broodv1.SpawnRequest{Sandbox: "require"}, "agent lead is not sandboxed"},
		{"lead", &broodv1.SpawnRequest{Cleanup: "later"}, `must be "keep" or "delete"`},
		{"lead", &broodv1.SpawnRequest{Thinking: "hihg"}, `did you mean "high"?`},
		{"lead", &broodv1.SpawnRequest{Cwd: "src/../.."}, "must lie in the workspace"},
		{"lead", &broodv1.SpawnRequest{Cwd: "/etc"}, "must lie in the workspace"},
		{"lead", &broodv1.SpawnRequest{Cwd: "~/src"}, "must lie in the workspace"},
		{"lead", &broodv1.SpawnRequest{Workspace: "mine"}, `must be "shared" or "copy"`},
		{"boxed", &broodv1.SpawnRequest{Workspace: "copy"}, "works in an empty folder of its own"},
		{"lead", &broodv1.SpawnRequest{Runtime: "acp"}, "name the outside agent"},
		{"lead", &broodv1.SpawnRequest{Runtime: "acp", AgentId: "codex", Cwd: ".."}, "must lie in the workspace"},
		{"boxed", &broodv1.SpawnRequest{AgentId: "helper"}, "a sandboxed session cannot spawn agent helper"},
		{"boxed", &broodv1.SpawnRequest{Runtime: "acp", AgentId: "codex"}, "an outside agent is not confined"},
	} {
		root, err := submit.Root(cfg, submit.Message{
			Rights: rights.Operator(), Agent: cfg.Agent(test.spawner), SessionKey: "s", Text: "go",
		})
		require.NoError(t, err)
		parent := submit.Maker{Record: &storev1.RunRecord{Run: root.GetRun(), Spec: root.GetSpec()}}
		test.request.Task = "go"
		_, err = submit.Spawn(cfg, parent, test.request, trace.SpanContext{})
		assert.ErrorContains(t, err, test.want)
	}
}
