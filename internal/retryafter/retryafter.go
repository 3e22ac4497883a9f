// Package retryafter reads how long an HTTP server asks its client to wait.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// longest keeps an absurd wait from overflowing.
const longest = 365 * 24 * time.Hour

// From reads Retry-After-Ms, or else Retry-After in seconds or as a date. It is 0 without either.
func From(header http.Header) time.Duration {
	if wait := Number(header.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	date, err := http.ParseTime(header.Get("Retry-After"))
	if err == nil {
		return Bounded(time.Until(date))
	}
	return Number(header.Get("Retry-After"), time.Second)
}

// Bounded keeps a wait between zero and a year.
func Bounded(wait time.Duration) time.Duration { return min(max(wait, 0), longest) }

// Number reads a wait given as a decimal number of units. It is 0 for anything else.
func Number(text string, unit time.Duration) time.Duration {
	if n, _ := strconv.ParseFloat(text, 64); n > 0 {
		return time.Duration(min(n*float64(unit), float64(longest)))
	}
	return 0
}

// Passing says whether a request that got this status may work later.
func Passing(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
