package runview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clipperhouse/displaywidth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

var epoch = time.Unix(1_800_000_000, 0)

func testRun(id, parent int, label string, state broodv1.RunState) *broodv1.Run {
	return &broodv1.Run{
		Id: fmt.Sprintf("run-%08d", id), ParentRunId: fmt.Sprintf("run-%08d", parent), Label: label, State: state,
		CreatedAt: timestamppb.New(epoch), Usage: &broodv1.Usage{InputTokens: 1200, CostUsd: 0.01},
	}
}

func TestTreeShowsWhyEachRunWaits(t *testing.T) {
	top := testRun(1, 0, "lead", record.Waiting)
	top.WaitReason = broodv1.WaitReason_WAIT_REASON_CHILDREN
	queued := testRun(3, 2, "日本語", record.Queued)
	queued.WaitReason = broodv1.WaitReason_WAIT_REASON_LANE
	queued.Lane = broodv1.Lane_LANE_SUBAGENT
	failed := testRun(4, 1, "b", record.Error)
	failed.Error = "no\n\x1b[2Jkey"
	failed.EndedAt = timestamppb.New(epoch.Add(time.Second))
	view := NewTree(top)
	view.Update([]*broodv1.Run{failed, queued, testRun(2, 1, "a", record.Running)})
	assert.Equal(t, []string{
		"ID        RUN           STATE     TIME  TOKENS     COST  DETAIL",
		"00000001  lead          waiting  1m05s    1.2k  $0.0100  for children",
		"00000002  ├─ a          running  1m05s    1.2k  $0.0100",
		"00000003  │  └─ 日本語  queued   1m05s    1.2k  $0.0100  for a slot in the subagent lane",
		"00000004  └─ b          error     1.0s    1.2k  $0.0100  no key",
		"4 runs: 1 queued, 1 running, 1 waiting, 1 error · $0.0400 · 4.8k tokens",
	}, view.Lines(epoch.Add(65*time.Second), 0, 0))
}

func TestLargeTreeFitsAnyTerminalAndShowsWhatIsRunning(t *testing.T) {
	view := NewTree(testRun(1, 0, "lead", record.Waiting))
	for id := 2; id < 1000; id++ {
		view.Update([]*broodv1.Run{testRun(id, 1, strings.Repeat("語", 50), record.OK)})
	}
	view.Update([]*broodv1.Run{testRun(1000, 900, "busy", record.Running)})
	for _, width := range []int{1, 7, 20, 40, 80, 200} {
		for _, height := range []int{1, 2, 3, 5, 24} {
			lines := view.Lines(epoch, width, height)
			require.Len(t, lines, height)
			for _, line := range lines {
				require.LessOrEqual(t, displaywidth.String(terminal.Printable(line)), width, line)
			}
			if width >= 40 && height >= 5 {
				text := strings.Join(lines, "\n")
				assert.Contains(t, text, "└─ busy")
				assert.Contains(t, text, fmt.Sprintf("1000 runs (%d not shown)", 1002-height))
			}
		}
	}
	assert.Len(t, view.Lines(epoch, 0, 0), 1002)
}
