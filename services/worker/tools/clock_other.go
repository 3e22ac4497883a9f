//go:build !linux

package tools

import "time"

// fileClock reads the clock that stamps files.
func fileClock() time.Time { return time.Now() }
