// Package column turns the values in records into those of database columns.
package column

import (
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// maxErrorBytes bounds the copy of an error.
const maxErrorBytes = 1000

// UUID converts an id. Anything but a UUID becomes NULL, which matches nothing.
func UUID(id string) pgtype.UUID {
	if id == "" {
		return pgtype.UUID{}
	}
	parsed, err := uuid.Parse(id)
	return pgtype.UUID{Bytes: parsed, Valid: err == nil}
}

// UUIDs converts many ids.
func UUIDs(ids []string) []pgtype.UUID { return Of(ids, UUID) }

// Of returns one value of each row.
func Of[Row, Value any](rows []Row, value func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

// Time converts a time.
func Time(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: true} }

// Timestamp converts a timestamp. An absent one becomes NULL.
func Timestamp(t *timestamppb.Timestamp) pgtype.Timestamptz {
	if t == nil {
		return pgtype.Timestamptz{}
	}
	return Time(t.AsTime())
}

// Day converts a time to its day in UTC.
func Day(t time.Time) pgtype.Date {
	return pgtype.Date{Time: t.UTC().Truncate(24 * time.Hour), Valid: true}
}

// Interval converts a duration.
func Interval(d time.Duration) pgtype.Interval {
	return pgtype.Interval{Microseconds: d.Microseconds(), Valid: true}
}

// Text replaces what a text column cannot hold: NUL characters and broken UTF-8.
func Text(text string) string {
	return strings.ReplaceAll(record.Clean(text), "\x00", "\uFFFD")
}

// Error is Text for an error's message, of which it keeps only the start.
func Error(text string) string { return Text(record.Clip(text, maxErrorBytes)) }

// Runtime names a run's runtime.
func Runtime(spec *storev1.Spec) string {
	if spec.GetRuntime() == storev1.Runtime_RUNTIME_UNSPECIFIED {
		return "model"
	}
	return record.Word(spec.GetRuntime())
}

// WaitState says whether a wait is open, or how it ended.
func WaitState(wait *storev1.Wait) string {
	if wait.GetResolution() == nil {
		return "open"
	}
	return record.Word(wait.GetResolution().GetEnd())
}

// The listings of sessions.
const (
	Top      = "top"
	Child    = "child"
	Archived = "archived"
)

// Listing says where a session is listed.
func Listing(session *broodv1.Session) string {
	switch {
	case session.GetArchived():
		return Archived
	case session.GetDepth() > 0:
		return Child
	default:
		return Top
	}
}

// UserKind names a kind of user.
func UserKind(kind storev1.UserKind) string {
	if kind == storev1.UserKind_USER_KIND_UNSPECIFIED {
		return "operator"
	}
	return record.Word(kind)
}

// ParseUserKind undoes UserKind.
func ParseUserKind(word string) storev1.UserKind {
	return record.ParseWord[storev1.UserKind](word)
}
