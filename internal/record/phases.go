package record

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A run's record is written at each of its steps, so a phase is packed into one number. From the lowest bit up, that
// has the state, the reason for a wait, and the microseconds from the run's making to the phase's start.
const (
	stateBits  = 2
	reasonBits = 8
	kindBits   = stateBits + reasonBits
)

// PhasesInRow is how many phases a run's record holds, before they move to a row of their own.
const PhasesInRow = 32

// PackPhase packs the state of a live run, which began at this time.
func PackPhase(run *broodv1.Run, since time.Time) int64 {
	age := max(since.Sub(run.GetCreatedAt().AsTime()), 0)
	return age.Microseconds()<<kindBits | int64(run.GetWaitReason())<<stateBits | int64(run.GetState())
}

// IsSamePhase reports whether two packed phases differ in nothing but their time.
func IsSamePhase(a, b int64) bool { return lowBits(a, kindBits) == lowBits(b, kindBits) }

// UnpackPhases reads some of a run's phases.
func UnpackPhases(run *broodv1.Run, packed []int64) []*broodv1.Phase {
	phases := make([]*broodv1.Phase, len(packed))
	for i, phase := range packed {
		age := time.Duration(phase>>kindBits) * time.Microsecond
		phases[i] = &broodv1.Phase{
			State:      broodv1.RunState(lowBits(phase, stateBits)),
			WaitReason: broodv1.WaitReason(lowBits(phase>>stateBits, reasonBits)),
			Since:      timestamppb.New(run.GetCreatedAt().AsTime().Add(age)),
		}
	}
	return phases
}

func lowBits(n int64, count int) int64 { return n & (1<<count - 1) }
