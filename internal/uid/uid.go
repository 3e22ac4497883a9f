// Package uid makes the ids of runs, sessions and commands. They are UUIDs of version 7, which sort by time.
package uid

import (
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// timeBytes is how many of an id's first bytes hold its time, in milliseconds.
const timeBytes = 6

// New returns a fresh id.
func New() string { return uuid.Must(uuid.NewV7()).String() }

// After returns a fresh id that sorts after an earlier one, even if this machine's clock is behind
// the clock that made that one. If earlier is not an id, After is New.
func After(earlier string) string {
	id := uuid.Must(uuid.NewV7())
	floor, err := uuid.Parse(earlier)
	if err != nil || id.String() > earlier {
		return id.String()
	}
	copy(id[:timeBytes], floor[:timeBytes])
	for i := timeBytes - 1; i >= 0; i-- { // add one millisecond
		id[i]++
		if id[i] != 0 {
			break
		}
	}
	return id.String()
}

// Time returns when an id was made. It is the start of 1970 for anything but an id.
func Time(id string) time.Time {
	parsed, _ := uuid.Parse(id)
	return time.UnixMilli(int64(binary.BigEndian.Uint64(parsed[:]) >> (64 - 8*timeBytes)))
}
