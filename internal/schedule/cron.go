package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/brood-agents/brood/internal/refusal"
)

const (
	maxCronBytes = 512
	allHours     = 1<<24 - 1 // a bit for each

	cronSyntax = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
		cron.DowOrDom | cron.DowNth | cron.DowLast | cron.DomL | cron.DomW
)

func parseCron(expr string) (*cron.SpecSchedule, error) {
	bad := func(why any) error {
		return refusal.New(refusal.Invalid, "%.100q is not a cron expression: %v", expr, why)
	}
	// The parser would read these as something other than what they mean elsewhere.
	if len(expr) > maxCronBytes || strings.ContainsAny(expr, "+=") {
		return nil, bad("it is too long, or holds + or =")
	}
	parsed, err := cron.MustNewParser(cronSyntax).Parse(forParser(expr))
	if err != nil {
		return nil, bad(err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, bad("for an interval, use every")
	}
	spec.Location = time.UTC
	return spec, nil
}

// forParser spells an expression as the parser wants it.
func forParser(expr string) string {
	fields := strings.Fields(strings.ToUpper(expr))
	if len(fields) < 5 { // a descriptor such as @daily, or an error
		return strings.ToLower(strings.Join(fields, " "))
	}
	for i, field := range fields {
		items := strings.Split(field, ",")
		for j, item := range items {
			items[j] = respell(item, len(fields)-i)
		}
		fields[i] = strings.Join(items, ",")
	}
	return strings.Join(fields, " ")
}

// respell rewrites an item that cron allows and the parser does not. field counts from the right, from 1.
func respell(item string, field int) string {
	const weekday, hour = 1, 4
	day, last := strings.CutSuffix(item, "L")
	if last && field == weekday && !strings.HasSuffix(day, "#") {
		return day + "#L"
	}
	// A step that overshoots its range leaves the first value.
	var low, high, step int
	_, err := fmt.Sscanf(item+"\n", "%d-%d/%d\n", &low, &high, &step)
	if err == nil && low <= high && step > high-low {
		return strconv.Itoa(low)
	}
	if field > hour && item == "*/60" || field == hour && item == "*/24" {
		return "0"
	}
	return item
}

func nextCron(expr, zoneName string, now time.Time) (time.Time, error) {
	spec, err := parseCron(expr)
	if err != nil {
		return time.Time{}, err
	}
	zone, err := Zone(zoneName)
	if err != nil {
		return time.Time{}, err
	}
	return nextFrom(spec, zone, now.Add(time.Nanosecond)), nil
}

// nextFrom returns the first match at or after from. It matches wall-clock time, one
// stretch of constant offset at a time. A time that the clock skips runs late by the gap.
// One that it repeats runs the first time only, unless the job runs in every hour.
func nextFrom(spec *cron.SpecSchedule, zone *time.Location, from time.Time) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	offset := offsetAt(from)
	start, end := from.In(zone).ZoneBounds()
	if !end.IsZero() && !end.After(from) { // ZoneBounds ends a leap year a day early
		end = from.Add(24 * time.Hour)
	}
	// If the clock was put back at the start of this stretch, it repeats itself until then.
	repeatsUntil := start.Add(offsetAt(start.Add(-time.Second)) - offset)
	runsEveryHour := spec.Hour&allHours == allHours
	if repeatsUntil.After(from) && !runsEveryHour {
		from = repeatsUntil
	}
	wall := spec.Next(from.UTC().Add(offset - time.Nanosecond))
	if wall.IsZero() {
		return wall
	}
	due := wall.Add(-offset)
	if end.IsZero() || due.Before(end) {
		return due
	}
	later := nextFrom(spec, zone, end)
	skipped := due.Before(end.Add(offsetAt(end) - offset)) // by a clock that is put forward at end
	if skipped && (later.IsZero() || due.Before(later)) {
		return due
	}
	return later
}
