package runview

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func TestAskingAfterARemoteTaskIsNoChange(t *testing.T) {
	var printed strings.Builder
	log := ChangeLog{}
	for _, activity := range []string{"Reading", "Reading", "Writing"} {
		log.Print(&printed, &broodv1.Run{Id: "r", AgentId: "far", State: record.Running})
		log.Print(&printed, &broodv1.Run{
			Id: "r", AgentId: "far", State: record.Waiting, Activity: activity,
			WaitReason: broodv1.WaitReason_WAIT_REASON_REMOTE,
		})
	}
	assert.Equal(t, "r  far  running\n"+
		"r  far  waiting: for its remote agent: Reading\n"+
		"r  far  waiting: for its remote agent: Writing\n", printed.String())
}
