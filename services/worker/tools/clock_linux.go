package tools

import (
	"time"

	"golang.org/x/sys/unix"
)

// fileClock reads the clock that stamps files, which lags behind time.Now by up to a tick.
func fileClock() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // every kernel has it
	return time.Unix(now.Unix())
}
