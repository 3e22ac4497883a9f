package submit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

// maxMapTaskBytes is lower than for a spawn, since each item's run stores the task.
const maxMapTaskBytes = 64 << 10

// Map makes the run that starts a child for each item of a list. Each child is as its maker's own spawn of the
// request would be. The map lies below its maker, at the same depth. SetMapInputs completes it.
func Map(cfg *config.Config, maker Maker, each *broodv1.SpawnRequest) (*busv1.Submit, error) {
	if len(each.GetTask()) > maxMapTaskBytes {
		return nil, refusal.New(refusal.Invalid, "a map's task may have at most 64 KiB")
	}
	child, err := Spawn(cfg, maker, each, trace.SpanContext{})
	if err != nil {
		return nil, err
	}
	agent, err := maker.agent(cfg)
	if err != nil {
		return nil, err
	}
	from := maker.Record.GetRun()
	id := child.GetRun().GetId()
	child.Spec.Instructions = each.GetTask()
	child.Spec.Chat = nil
	return &busv1.Submit{
		Run: &broodv1.Run{
			Id:         id,
			SessionKey: "agent:" + agent.ID + ":map:" + id,
			AgentId:    agent.ID,
			Depth:      from.GetDepth(),
			Lane:       broodv1.Lane_LANE_SUBAGENT,
			Label:      cmp.Or(child.GetRun().GetLabel(), "map"),
			Task:       Preview("map: " + each.GetTask()),
		},
		Spec: &storev1.Spec{
			Runtime:          storev1.Runtime_RUNTIME_MAP,
			Rights:           maker.rightsForChild(agent),
			SenderSessionKey: from.GetSessionKey(),
			Place:            maker.Record.GetSpec().GetPlace(),
			Map: &storev1.Map{
				ItemSpec:      child.GetSpec(),
				ItemAgentId:   child.GetRun().GetAgentId(),
				ItemKeyPrefix: child.GetRun().GetSessionKey() + "-",
				ResultsPath:   "maps/" + record.ShortID(id) + ".jsonl",
			},
		},
	}, nil
}

// SetMapInputs gives a map the pages in which its inputs are stored.
func SetMapInputs(submit *busv1.Submit, count int, pages [][]byte) {
	plan := submit.GetSpec().GetMap()
	plan.Count = int32(count)
	plan.FirstPage = pages[0]
	opening := record.NewMessage(record.Runtime,
		fmt.Sprintf("For each of %d items:\n%s", count, plan.GetItemSpec().GetInstructions()))
	kept := &broodv1.Part_Blobs{Blobs: &broodv1.Blobs{Sha256: pages}}
	opening.Parts = append(opening.Parts, &broodv1.Part{Kind: kept})
	submit.Input = []*broodv1.Message{opening}
}

// MapItemKey is that of the session in which an item is worked on, however often it is tried.
func MapItemKey(plan *storev1.Map, number int32) string {
	return plan.GetItemKeyPrefix() + strconv.Itoa(int(number))
}

// MapItemName names an item for people and models.
func MapItemName(number int32, input *storev1.MapInput) string {
	const nameBytes = 60
	return strings.TrimSpace(fmt.Sprintf("%d: %s", number, cmp.Or(oneLine(input.GetFile()),
		record.Clip(Preview(input.GetText()), nameBytes))))
}

// MapItem makes the first run for one of a map's items.
func MapItem(
	cfg *config.Config, mapRun *storev1.RunRecord, number int32, input *storev1.MapInput,
) (*busv1.Submit, error) {
	plan := mapRun.GetSpec().GetMap()
	agent, err := validate.Agent(cfg, plan.GetItemAgentId(), nil)
	if err != nil {
		return nil, err
	}
	spawner := cfg.Agent(mapRun.GetRun().GetAgentId())
	if agent != spawner && !slices.Contains(SpawnTargets(cfg, spawner), agent) {
		return nil, refusal.New(refusal.Forbidden, "agent %s is no longer in allowAgents", agent.ID)
	}
	text := input.GetText()
	switch {
	case input.GetUnread():
		text = fmt.Sprintf("The file %q. Read it first.", input.GetFile())
	case input.GetFile() != "":
		text = fmt.Sprintf("The file %q:\n\n%s", input.GetFile(), text)
	}
	spec := proto.CloneOf(plan.GetItemSpec())
	task := Preview(text)
	if spec.GetRuntime() != storev1.Runtime_RUNTIME_UNSPECIFIED { // an outside agent has no system prompt of brood's
		text = spec.GetInstructions() + "\n\nThe item:\n" + text
		spec.Instructions = ""
	}
	spec.Rights = rights.Narrow(mapRun.GetSpec().GetRights(), spec.GetRights())
	spec.MapItem = &storev1.MapItem{
		MapSessionKey: mapRun.GetRun().GetSessionKey(), Number: number, Uncounted: plan.GetUncounted(),
	}
	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id:         uid.After(mapRun.GetRun().GetId()),
			SessionKey: MapItemKey(plan, number),
			AgentId:    agent.ID,
			Lane:       broodv1.Lane_LANE_SUBAGENT,
			Label:      Preview(MapItemName(number, input)),
			Task:       task,
		},
		Spec:  spec,
		Input: []*broodv1.Message{record.NewMessage(record.User, text)},
	}
	return submit, ExpectFirstCall(cfg, agent, submit)
}

// HoldToMaker limits a map that a run retries to what that run may do now.
func HoldToMaker(agent *config.Agent, maker Maker, spec *storev1.Spec) {
	spec.Rights = rights.Narrow(maker.rightsForChild(agent), spec.GetRights())
}
