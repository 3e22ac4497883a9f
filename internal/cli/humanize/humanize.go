// Package humanize writes counts and times briefly, for people.
package humanize

import (
	"fmt"
	"time"

	units "github.com/dustin/go-humanize"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Duration gives "1.5s", "2m05s", "3h20m" or "4d".
func Duration(d time.Duration) string {
	seconds := int(d.Seconds())
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd", seconds/86400)
	}
}

// Age gives the time since t.
func Age(t *timestamppb.Timestamp) string { return Duration(time.Since(t.AsTime())) }

// FromNow gives "in 2m05s" or "2m05s ago", and "-" for nil.
func FromNow(t *timestamppb.Timestamp) string {
	if t == nil {
		return "-"
	}
	until := time.Until(t.AsTime())
	if until > 0 {
		return "in " + Duration(until)
	}
	return Duration(-until) + " ago"
}

// Clock gives the local time of day.
func Clock(t *timestamppb.Timestamp) string { return t.AsTime().Local().Format(time.TimeOnly) }

// DateTime gives the local date and time.
func DateTime(t *timestamppb.Timestamp) string { return t.AsTime().Local().Format(time.DateTime) }

// Count gives "950", "1.2k" or "3.4M".
func Count(n int64) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950: // above this it would round to 1000.0k
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

// Plural gives "1 run" or "2 runs".
func Plural[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Bytes writes a size, such as "1.5 MiB".
func Bytes(n int64) string { return units.IBytes(uint64(max(n, 0))) }
