// Package record has the small operations on runs, usage and messages that every service needs.
package record

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// The run states, by shorter names.
const (
	Queued    = broodv1.RunState_RUN_STATE_QUEUED
	Running   = broodv1.RunState_RUN_STATE_RUNNING
	Waiting   = broodv1.RunState_RUN_STATE_WAITING
	OK        = broodv1.RunState_RUN_STATE_OK
	Error     = broodv1.RunState_RUN_STATE_ERROR
	Timeout   = broodv1.RunState_RUN_STATE_TIMEOUT
	Cancelled = broodv1.RunState_RUN_STATE_CANCELLED
)

// SetAsideError is the error of a run whose tree the scheduler has set aside.
const SetAsideError = "the scheduler could not store or handle this run's tree, and set it aside; its log has the cause"

// Ended reports whether the run is in a final state.
func Ended(run *broodv1.Run) bool { return run.GetState() >= OK }

// ShortID is the end of a run's id, which is enough to name it.
func ShortID(id string) string { return id[max(0, len(id)-8):] }

// IsNamed reports whether a name is a run's id, short id, session key or label.
func IsNamed(run *broodv1.Run, name string) bool {
	if name == "" {
		return false
	}
	isID := name == run.GetId() || name == ShortID(run.GetId())
	return isID || name == run.GetSessionKey() || strings.EqualFold(name, run.GetLabel())
}

// AnnounceID is the id under which a run's result is announced.
func AnnounceID(run *broodv1.Run) string {
	return "announce:v1:" + run.GetSessionKey() + ":" + run.GetId()
}

// CountedRuns is how much of a run's maxRuns is used: by itself, and by the runs below it.
func CountedRuns(rec *storev1.RunRecord) int {
	return 1 + int(rec.GetDescendants()-rec.GetUncountedDescendants())
}

// RetryKey is the key of the command that retries a run. A run is retried once.
func RetryKey(runID string) string { return "retry:" + runID }

// Word gives an enum value as people write it: RUN_STATE_OK is "ok", and
// DELIVERY_STATE_RETRY_LIMIT is "retry-limit". The unspecified value is "".
func Word[E interface {
	~int32
	fmt.Stringer
}](value E) string {
	if value == 0 {
		return ""
	}
	if word, known := words.Load(value); known {
		return word.(string)
	}
	prefix := strings.TrimSuffix(E(0).String(), "UNSPECIFIED")
	name, named := strings.CutPrefix(value.String(), prefix)
	word := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	if named { // else it is a number that a caller made up
		words.Store(value, word)
	}
	return word
}

// ParseWord undoes Word. A word that it does not know gives zero.
func ParseWord[E interface {
	~int32
	protoreflect.Enum
	fmt.Stringer
}](word string) E {
	prefix := strings.TrimSuffix(E(0).String(), "UNSPECIFIED")
	name := prefix + strings.ToUpper(strings.ReplaceAll(word, "-", "_"))
	if value := E(0).Descriptor().Values().ByName(protoreflect.Name(name)); value != nil {
		return E(value.Number())
	}
	return 0
}

// EventName is an event as a webhook's "type" has it, such as "run_ended".
func EventName(event storev1.Event) string { return strings.ReplaceAll(Word(event), "-", "_") }

// words caches Word, which every stored row needs several times.
var words sync.Map

// AddUsage adds more to sum, which may be nil, and returns sum.
func AddUsage(sum, more *broodv1.Usage) *broodv1.Usage {
	if sum == nil {
		sum = &broodv1.Usage{}
	}
	sum.InputTokens += more.GetInputTokens()
	sum.OutputTokens += more.GetOutputTokens()
	sum.CacheReadTokens += more.GetCacheReadTokens()
	sum.CacheWriteTokens += more.GetCacheWriteTokens()
	sum.CostUsd += more.GetCostUsd()
	sum.ModelCalls += more.GetModelCalls()
	sum.EstimatedCostUsd += more.GetEstimatedCostUsd()
	sum.CacheSavedUsd += more.GetCacheSavedUsd()
	sum.UnpricedCalls += more.GetUnpricedCalls()
	return sum
}

// UncachedTokens counts the tokens that a budget counts.
func UncachedTokens(u *broodv1.Usage) int64 {
	return u.GetInputTokens() + u.GetOutputTokens() + u.GetCacheWriteTokens()
}

// Tokens counts tokens of every kind.
func Tokens(u *broodv1.Usage) int64 { return UncachedTokens(u) + u.GetCacheReadTokens() }

// Predecessor returns the id of the run that a retry or a run of a forked tree goes on from, or "".
func Predecessor(run *broodv1.Run) string { return cmp.Or(run.GetRetryOf(), run.GetForkOf()) }

// MaxPartialBytes bounds the text that a run keeps in case it never has a reply.
const MaxPartialBytes = 32 << 10
