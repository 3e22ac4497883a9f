// Package schedule says when a job is next due. Its errors are refusals.
package schedule

import (
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones must resolve in an image that has none

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

// MinInterval is the shortest interval of a job or a heartbeat.
const MinInterval = time.Second

const maxInterval = 100 * 365 * 24 * time.Hour

// Next returns the first due time strictly after now, or the zero time if there is none.
func Next(s *broodv1.Schedule, now time.Time) (time.Time, error) {
	at := s.GetAt() != nil
	every := s.GetEvery() != nil
	cron := s.GetCron() != ""
	switch {
	case at && !every && !cron:
		if !s.GetAt().IsValid() {
			return time.Time{}, refusal.New(refusal.Invalid, "the time is out of range")
		}
		if due := s.GetAt().AsTime(); due.After(now) {
			return due, nil
		}
		return time.Time{}, nil
	case every && !at && !cron:
		return nextInterval(s, now)
	case cron && !at && !every:
		return nextCron(s.GetCron(), s.GetTimezone(), now)
	}
	return time.Time{}, refusal.New(refusal.Invalid, "a schedule needs exactly one of at, every and cron")
}

func nextInterval(s *broodv1.Schedule, now time.Time) (time.Time, error) {
	every := s.GetEvery().AsDuration().Milliseconds()
	anchor := now.UnixMilli()
	if s.GetAnchor() != nil {
		anchor = s.GetAnchor().AsTime().UnixMilli()
	}
	if every <= 0 || s.GetAnchor() != nil && !s.GetAnchor().IsValid() {
		return time.Time{}, refusal.New(refusal.Invalid, "an interval must be above zero, and its anchor a valid time")
	}
	if since := now.UnixMilli() - anchor; since >= 0 {
		anchor += (since/every + 1) * every
	}
	return time.UnixMilli(anchor), nil
}

// Zone finds an IANA zone. With no name it is this machine's.
func Zone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	switch {
	case name == "":
		return time.Local, nil
	case strings.EqualFold(name, "utc"):
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%.64q is not a time zone such as Europe/Berlin", name)
	}
	return zone, nil
}

// ParseTime reads ISO 8601, in zone unless it has an offset, or milliseconds since 1970.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	ms, err := strconv.ParseInt(text, 10, 64)
	if err == nil && len(text) >= 12 && len(text) <= 14 {
		return time.UnixMilli(ms), nil
	}
	iso := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, offset := range []string{"Z07:00", "Z0700", ""} {
			t, err := time.ParseInLocation(time.DateOnly+clock+offset, iso, zone)
			if err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, refusal.New(refusal.Invalid, "%.64q is not a time such as 2030-01-31T09:00:00Z", text)
}

// ParseInterval reads a length of time such as 90s, 1h30m or 7d. A bare number is minutes.
func ParseInterval(text string) (time.Duration, error) {
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	_, err := strconv.ParseFloat(compact, 64)
	if err == nil {
		compact += "m"
	}
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(compact, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		compact = days + "h"
		scale = 24
	}
	d, err := time.ParseDuration(compact)
	if err != nil || d < 0 || d > maxInterval/scale {
		return 0, refusal.New(refusal.Invalid, "%.64q is not a length of time such as 90s, 30m, 2h or 1d", text)
	}
	return d * scale, nil
}

// Describe gives a schedule in a few words.
func Describe(s *broodv1.Schedule) string {
	switch {
	case s.GetAt() != nil:
		return "at " + s.GetAt().AsTime().Format(time.RFC3339)
	case s.GetEvery() != nil:
		return "every " + s.GetEvery().AsDuration().String()
	}
	return strings.TrimSpace(s.GetCron() + " " + s.GetTimezone())
}
