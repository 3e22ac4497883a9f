package main

import (
	"cmp"
	"slices"
	"time"
)

// rounds holds what one system has done in each round of a comparison.
type rounds struct {
	alone, p99 []time.Duration
	perSecond  []float64
}

func (r *rounds) add(alone time.Duration, busy load) {
	r.alone = append(r.alone, alone)
	r.perSecond = append(r.perSecond, busy.perSecond)
	r.p99 = append(r.p99, busy.p99)
}

// over divides the throughput of each round by another system's in the same round.
func (r *rounds) over(other rounds) []float64 {
	ratios := make([]float64, len(r.perSecond))
	for i := range ratios {
		ratios[i] = r.perSecond[i] / other.perSecond[i]
	}
	return ratios
}

func middle[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
