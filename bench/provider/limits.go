package provider

import (
	"fmt"
	"math"
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

// Limits are allowances for a minute. Input that is read from the cache does not count.
type Limits struct{ Requests, InputTokens, OutputTokens int }

// A bucket holds a minute's allowance, and refills steadily.
type bucket struct {
	*rate.Limiter
	name string
	// precision is what its header rounds the remainder to.
	precision float64
}

func newBucket(name string, perMinute int, precision float64) bucket {
	return bucket{Limiter: rate.NewLimiter(rate.Limit(perMinute)/60, perMinute), name: name, precision: precision}
}

func (b bucket) timeUntilItHolds(amount int64, now time.Time) time.Duration {
	missing := max(float64(amount)-b.TokensAt(now), 0)
	return time.Duration(missing / float64(b.Limit()) * float64(time.Second))
}

// take may leave the bucket in debt.
func (b bucket) take(amount int64, now time.Time) { b.ReserveN(now, int(amount)) }

type buckets struct{ requests, input, output bucket }

func newBuckets(limits Limits) buckets {
	return buckets{
		requests: newBucket("requests", limits.Requests, 1),
		input:    newBucket("input-tokens", limits.InputTokens, 1000),
		output:   newBucket("output-tokens", limits.OutputTokens, 1000),
	}
}

// admit takes a call's request and input. If it must wait, it takes nothing and says for how long.
func (b buckets) admit(input int64, now time.Time) (wait time.Duration) {
	wait = max(
		b.requests.timeUntilItHolds(1, now), b.input.timeUntilItHolds(input, now), b.output.timeUntilItHolds(1, now),
	)
	if wait == 0 {
		b.requests.take(1, now)
		b.input.take(input, now)
	}
	return wait
}

func (b buckets) headers(now time.Time) http.Header {
	headers := http.Header{}
	for _, each := range []bucket{b.requests, b.input, b.output} {
		remaining := each.precision * math.Round(max(each.TokensAt(now), 0)/each.precision)
		fullAt := now.Add(each.timeUntilItHolds(int64(each.Burst()), now))
		name := "anthropic-ratelimit-" + each.name
		headers.Set(name+"-limit", fmt.Sprint(each.Burst()))
		headers.Set(name+"-remaining", fmt.Sprint(int(remaining)))
		headers.Set(name+"-reset", fullAt.UTC().Format(time.RFC3339))
	}
	return headers
}
