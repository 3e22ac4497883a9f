package provider

import (
	"slices"
	"time"
)

const (
	shortLife = 5 * time.Minute
	longLife  = time.Hour
	// lookBack is how many positions, its own included, a breakpoint searches for an entry.
	lookBack          = 20
	leastCachedTokens = 1024
)

// Tokens are counted by their price.
type Tokens struct{ Plain, Read, Written, WrittenForLong, Output int64 }

// Dollars prices tokens as Claude Sonnet 4.6's.
func (t Tokens) Dollars() float64 {
	const inputPrice, outputPrice = 3, 15 // a million tokens
	input := float64(t.Plain) + 0.1*float64(t.Read) + 1.25*float64(t.Written) + 2*float64(t.WrittenForLong)
	return (input*inputPrice + float64(t.Output)*outputPrice) / 1e6
}

// CachedShare is the part of the input that was read from the cache.
func (t Tokens) CachedShare() float64 { return float64(t.Read) / float64(max(t.Read+t.uncached(), 1)) }

func (t Tokens) uncached() int64 { return t.Plain + t.Written + t.WrittenForLong }

func (t *Tokens) add(more Tokens) {
	t.Plain += more.Plain
	t.Read += more.Read
	t.Written += more.Written
	t.WrittenForLong += more.WrittenForLong
	t.Output += more.Output
}

type entry struct {
	readableAt, expiresAt time.Time
	life                  time.Duration
}

type cache map[digest]entry

func (p prefix) isWritten() bool { return p.life > 0 && p.tokens >= leastCachedTokens }

// longestHit returns the longest prefix that is readable and in reach of a breakpoint, or the empty one.
func (c cache) longestHit(prompt []prefix, now time.Time) prefix {
	reach := len(prompt) // the position after which the nearest later breakpoint searches
	for _, p := range slices.Backward(prompt) {
		if p.life > 0 {
			reach = p.position - lookBack
		}
		found := c[p.digest]
		if p.position > reach && !now.Before(found.readableAt) && now.Before(found.expiresAt) {
			return p
		}
	}
	return prefix{}
}

// inputOf splits a prompt into what is read, what is written up to each later breakpoint, and the rest.
func inputOf(prompt []prefix, hit prefix) Tokens {
	input := Tokens{Read: hit.tokens, Plain: prompt[len(prompt)-1].tokens - hit.tokens}
	cached := hit.tokens
	for _, p := range prompt {
		if !p.isWritten() || p.tokens <= cached {
			continue
		}
		added := p.tokens - cached
		cached = p.tokens
		input.Plain -= added
		if p.life == longLife {
			input.WrittenForLong += added
		} else {
			input.Written += added
		}
	}
	return input
}

// store renews the entry that a call has read, and writes those of its breakpoints.
// A new entry can be read once the call's reply has begun.
func (c cache) store(prompt []prefix, hit prefix, now, replyAt time.Time) {
	for _, p := range prompt {
		if !p.isWritten() && p.digest != hit.digest {
			continue
		}
		stored := c[p.digest]
		if !now.Before(stored.expiresAt) {
			stored = entry{readableAt: replyAt, life: p.life}
		}
		if replyAt.Before(stored.readableAt) {
			stored.readableAt = replyAt
		}
		stored.expiresAt = now.Add(stored.life)
		c[p.digest] = stored
	}
}
