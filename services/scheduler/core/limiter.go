package core

import (
	"slices"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const (
	meterRequests = storev1.Meter_METER_REQUESTS
	meterInput    = storev1.Meter_METER_INPUT_TOKENS
	meterOutput   = storev1.Meter_METER_OUTPUT_TOKENS
	meterTokens   = storev1.Meter_METER_TOKENS

	// peoplesShare is the part of a bucket that background work leaves, so that a person need not wait.
	peoplesShare = 0.05
	// overtakeTime is how much later than another a call may be admitted, and still reach the provider first.
	overtakeTime = 500 * time.Millisecond
)

// A demand is an amount on each meter.
type demand [meterTokens + 1]float64

func demandOf(input, cached, output int64) demand {
	return demand{
		meterRequests: 1,
		meterInput:    float64(input),
		meterOutput:   float64(output),
		meterTokens:   float64(input + cached + output),
	}
}

func (d demand) minus(other demand) demand {
	for meter := range d {
		d[meter] -= other[meter]
	}
	return d
}

// A limiter holds calls to rates. Each gate has one for the limits that its
// provider states, and each provider one for those in the config.
type limiter struct {
	rec        *storev1.GateRecord
	concurrent int // 0 sets no limit
	running    int
	// claimed says that a queued run waits for this limiter, so that no later call may slip past it.
	claimed bool
	dirty   bool

	admitted  demand // the sum over all calls, as estimated when they were admitted
	lastGroup *admissionGroup
	// These are two earlier values of admitted, taken at least overtakeTime apart.
	older, newer demand
	newerAt      time.Time
}

// An admissionGroup is the calls that one batch admitted. They reach the provider in any order.
type admissionGroup struct {
	version uint64
	at      time.Time
	// The limiter's admitted sum: without the calls that these may overtake, and with these.
	before, after demand
}

// surelyArrived returns the admitted sum of calls that no call which is admitted now can overtake.
func (l *limiter) surelyArrived(now time.Time) demand {
	isAfterPause := l.lastGroup == nil || now.Sub(l.lastGroup.at) >= overtakeTime
	if isAfterPause {
		l.newer = l.admitted
	}
	if isAfterPause || now.Sub(l.newerAt) >= overtakeTime {
		l.older = l.newer
		l.newer = l.admitted
		l.newerAt = now
	}
	return l.older
}

func (c *Core) touchLimiter(l *limiter) {
	if !l.dirty {
		l.dirty = true
		c.batch.limiters = append(c.batch.limiters, l)
	}
	l.rec.UpdatedAt = c.stamp
}

func refill(b *storev1.Bucket, over time.Duration) float64 {
	return b.GetPerMinute() * max(over, 0).Minutes()
}

func levelAt(b *storev1.Bucket, now time.Time) float64 {
	return min(b.GetPerMinute(), b.GetLevel()+refill(b, now.Sub(b.GetAt().AsTime())))
}

// delay is how long until every bucket holds what a call needs. A full bucket admits a call of any size.
func (l *limiter) delay(need demand, interactive bool, now time.Time) time.Duration {
	var longest time.Duration
	for _, b := range l.rec.GetBuckets() {
		wanted := need[b.GetMeter()]
		if !interactive {
			wanted += peoplesShare * b.GetPerMinute()
		}
		missing := min(wanted, b.GetPerMinute()) - levelAt(b, now)
		if missing > 0 {
			minutes := min(missing/b.GetPerMinute(), 60)
			longest = max(longest, time.Duration(minutes*float64(time.Minute))+time.Millisecond)
		}
	}
	return longest
}

// admitCall takes a call's estimated demand.
func (c *Core) admitCall(l *limiter, need demand) *admissionGroup {
	if l.lastGroup == nil || l.lastGroup.version != c.version {
		l.lastGroup = &admissionGroup{version: c.version, at: c.now, before: l.surelyArrived(c.now)}
	}
	for meter := range need {
		l.admitted[meter] += need[meter]
	}
	l.lastGroup.after = l.admitted
	l.running++
	c.debit(l, need)
	return l.lastGroup
}

// debit takes an amount from each bucket. A negative amount gives back.
func (c *Core) debit(l *limiter, amount demand) {
	for _, b := range l.rec.GetBuckets() {
		b.Level = min(b.GetPerMinute(), levelAt(b, c.now)-amount[b.GetMeter()])
		b.At = c.stamp
		c.touchLimiter(l)
	}
}

// setRate makes a bucket have this rate, and returns it. A new one is full.
func (c *Core) setRate(l *limiter, meter storev1.Meter, perMinute float64) *storev1.Bucket {
	i := slices.IndexFunc(l.rec.GetBuckets(), func(b *storev1.Bucket) bool { return b.GetMeter() == meter })
	if i < 0 {
		i = len(l.rec.GetBuckets())
		l.rec.Buckets = append(l.rec.Buckets, &storev1.Bucket{Meter: meter, PerMinute: perMinute, Level: perMinute})
	}
	b := l.rec.GetBuckets()[i]
	b.Level = min(perMinute, levelAt(b, c.now))
	b.PerMinute = perMinute
	b.At = c.stamp
	return b
}

// heed brings the buckets in line with what the provider told a call of a group.
//
// The provider's figure is from when that call arrived. Calls of later groups
// came after it, and those of its own group or just before may have. That gives
// a range for the level now, and brood's own count is kept as far as it lies within it.
func (c *Core) heed(l *limiter, allowances []*busv1.Allowance, group *admissionGroup, own demand) {
	for _, stated := range allowances {
		meter := stated.GetMeter()
		if meter <= 0 || meter > meterTokens || stated.GetLimit() <= 0 {
			continue
		}
		b := c.setRate(l, meter, stated.GetLimit())
		refilled := stated.GetRemaining() + refill(b, c.now.Sub(group.at))
		later := l.admitted[meter] - group.after[meter]
		alongside := group.after[meter] - group.before[meter] - own[meter]
		highest := min(stated.GetLimit(), refilled-later)
		lowest := min(stated.GetLimit(), refilled) - later - alongside
		b.Level = min(max(b.GetLevel(), lowest), highest)
		c.touchLimiter(l)
	}
}

// configureProviders gives each provider's limiter the limits of the config.
func (c *Core) configureProviders() {
	for name := range c.limits.Providers {
		c.providerLimiter(name)
	}
	for name, l := range c.providers {
		limits := c.limits.Providers[name]
		l.concurrent = int(limits.GetConcurrent())
		rates := demand{
			meterRequests: limits.GetRequestsPerMinute(),
			meterInput:    limits.GetInputTokensPerMinute(),
			meterOutput:   limits.GetOutputTokensPerMinute(),
		}
		l.rec.Buckets = slices.DeleteFunc(l.rec.Buckets, func(b *storev1.Bucket) bool {
			return rates[b.GetMeter()] == 0
		})
		for meter, perMinute := range rates {
			if perMinute > 0 {
				c.setRate(l, storev1.Meter(meter), perMinute)
			}
		}
	}
}

func (c *Core) providerLimiter(name string) *limiter {
	l := c.providers[name]
	if l == nil {
		l = &limiter{rec: &storev1.GateRecord{Id: name}}
		c.providers[name] = l
	}
	return l
}

// tighten lowers limits to this limiter's, where those are lower.
func (l *limiter) tighten(limits *broodv1.RateLimits) {
	if l.concurrent > 0 {
		limits.Concurrent = int32(l.concurrent)
	}
	fields := [...]*float64{
		meterRequests: &limits.RequestsPerMinute,
		meterInput:    &limits.InputTokensPerMinute,
		meterOutput:   &limits.OutputTokensPerMinute,
		meterTokens:   &limits.TokensPerMinute,
	}
	for _, b := range l.rec.GetBuckets() {
		if field := fields[b.GetMeter()]; *field == 0 || b.GetPerMinute() < *field {
			*field = b.GetPerMinute()
		}
	}
}
