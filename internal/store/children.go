package store

import (
	"context"
	"time"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// TreeActivity counts a tree's runs that have not ended.
type TreeActivity struct {
	Children int64
	// Working counts those that are queued or running, the root too.
	Working int64
}

// TreeActivity takes no scope into account.
func (s *Store) TreeActivity(ctx context.Context, rootID string) (TreeActivity, error) {
	row, err := s.Queries.ChildrenCounts(ctx, column.UUID(rootID))
	return TreeActivity{Children: row.Live, Working: row.Working}, err
}

// A ChildEvent is the start or the end of a run below a root.
type ChildEvent struct {
	At time.Time
	// Name is the run's label, or else the start of its task.
	Name string
	// EndState is the word for the state in which it ended. It is empty for a start.
	EndState string
}

// ChildEvents returns the first events of a tree after a time, in order. It takes no scope into account.
func (s *Store) ChildEvents(ctx context.Context, rootID string, after time.Time, most int) ([]ChildEvent, error) {
	rows, err := s.Queries.ChildrenEvents(ctx, column.UUID(rootID), column.Time(after), int32(most))
	return column.Of(rows, func(row queries.ChildrenEventsRow) ChildEvent {
		return ChildEvent{At: row.At.Time, Name: row.Name, EndState: row.State}
	}), err
}
