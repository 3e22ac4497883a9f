package core

import (
	"container/heap"
	"time"
)

// A timer calls ring when it is due. Its zero value is unset.
type timer struct {
	at    time.Time
	order uint64 // breaks ties, so that a history always plays the same way
	place int    // in the heap, from 1; 0 if unset
	ring  func()
}

func (t *timer) isSet() bool { return t.place > 0 }

// timers is a heap with the earliest first.
type timers struct {
	heap []*timer
	made uint64
}

func (ts *timers) set(t *timer, at time.Time, ring func()) {
	ts.stop(t)
	ts.made++
	t.at = at
	t.order = ts.made
	t.ring = ring
	heap.Push(ts, t)
}

func (ts *timers) stop(t *timer) {
	if t.isSet() {
		heap.Remove(ts, t.place-1)
	}
}

func (ts *timers) next() (time.Time, bool) {
	if len(ts.heap) == 0 {
		return time.Time{}, false
	}
	return ts.heap[0].at, true
}

func (ts *timers) fire(now time.Time) {
	for len(ts.heap) > 0 && !ts.heap[0].at.After(now) {
		t := ts.heap[0]
		ts.stop(t)
		t.ring()
	}
}

func (ts *timers) Len() int { return len(ts.heap) }

func (ts *timers) Less(i, j int) bool {
	a, b := ts.heap[i], ts.heap[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.order < b.order
}

func (ts *timers) Swap(i, j int) {
	ts.heap[i], ts.heap[j] = ts.heap[j], ts.heap[i]
	ts.heap[i].place = i + 1
	ts.heap[j].place = j + 1
}

func (ts *timers) Push(x any) {
	t := x.(*timer)
	ts.heap = append(ts.heap, t)
	t.place = len(ts.heap)
}

func (ts *timers) Pop() any {
	last := len(ts.heap) - 1
	t := ts.heap[last]
	ts.heap[last] = nil
	ts.heap = ts.heap[:last]
	t.place = 0
	return t
}
