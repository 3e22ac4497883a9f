package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// ResultGet is offered with contextPruning, whatever the policy: it shows a run only what that has been shown before.
var ResultGet = (&Tool{
	Name:        "result_get",
	Description: "Show again a tool's result that was cleared.",
	params:      params{{name: "id", kind: aString, required: true}},
	Prepare: typed(func(_ context.Context, env *Env, args struct{ ID string }) (*Call, error) {
		id := strings.TrimSpace(args.ID)
		hasID := func(part *broodv1.Part) bool { return id != "" && part.GetToolResult().GetCallId() == id }
		for _, m := range env.Transcript {
			if i := slices.IndexFunc(m.GetParts(), hasID); i >= 0 {
				text := m.GetParts()[i].GetToolResult().GetText()
				return &Call{Run: func(context.Context) (string, error) { return text, nil }}, nil
			}
		}
		return nil, fmt.Errorf("no result since the last summary has the id %.64q", id)
	}),
}).with(0)
