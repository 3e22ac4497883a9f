package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/search"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/column"
)

const (
	// sweepLimit bounds the rows of one statement, so that no sweep holds up a commit for long.
	sweepLimit = 2000
	// A blob that no transcript names is kept for this long, as a message that names it may still be queued.
	unusedBlobLife = 7 * 24 * time.Hour
	// A root whose session was temporary keeps its reply for this long, for its caller to read.
	temporaryReplyLife = time.Hour
)

// sweep repeats a statement until it runs out of rows, and counts them.
func sweep(statement func() (rows int64, err error)) (total int64, err error) {
	for {
		rows, err := statement()
		total += rows
		if err != nil || rows < sweepLimit {
			return total, err
		}
	}
}

type deletion func(ctx context.Context, cutoff pgtype.Timestamptz, most int32) (int64, error)

func deleteBefore(ctx context.Context, cutoff time.Time, remove deletion) error {
	_, err := sweep(func() (int64, error) { return remove(ctx, column.Time(cutoff), sweepLimit) })
	return err
}

// Tidy folds recent usage into its hours, drops large messages that have long arrived, the spending of past days
// and chats' old talk and files, and erases the text of ended runs whose sessions were temporary.
func (l *Ledger) Tidy(ctx context.Context, now time.Time) error {
	_, err := sweep(func() (int64, error) { return l.eraseSomeRuns(ctx, now) })
	q := l.db.Queries
	yesterday := column.Day(now.Add(-24 * time.Hour))
	return errors.Join(err, q.FoldUsage(ctx), q.DeleteOldLargeMessages(ctx), q.DeleteOldDailySpend(ctx, yesterday),
		q.DeleteOldTalk(ctx), q.DeleteOldChatFiles(ctx))
}

func (l *Ledger) eraseSomeRuns(ctx context.Context, now time.Time) (int64, error) {
	rows, err := l.db.Queries.RunsToErase(ctx, column.Time(now.Add(-temporaryReplyLife)), sweepLimit)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	ids := make([]pgtype.UUID, len(rows))
	records := make([][]byte, len(rows))
	for i, row := range rows {
		rec, err := store.Decode[storev1.RunRecord](row.Record)
		if err != nil {
			return 0, err
		}
		eraseText(rec)
		ids[i] = row.ID
		if records[i], err = proto.Marshal(rec); err != nil {
			return 0, err
		}
	}
	return int64(len(rows)), l.db.Queries.EraseRuns(ctx, ids, records)
}

func eraseText(rec *storev1.RunRecord) {
	rec.Unread = nil
	rec.Run.Task = ""
	rec.Run.Reply = ""
	rec.Run.Output = nil
	rec.Run.Partial = ""
	rec.Run.Approval = nil
}

// IndexEndedRuns does a part of what the search index lacks, and reports whether there may be more.
func (l *Ledger) IndexEndedRuns(ctx context.Context) (more bool, _ error) {
	return l.db.IndexEndedRuns(ctx)
}

// DeleteUnusedBlobs removes the blobs that no transcript has named for a week.
func (l *Ledger) DeleteUnusedBlobs(ctx context.Context, now time.Time) error {
	return deleteBefore(ctx, now.Add(-unusedBlobLife), l.db.Queries.DeleteUnusedBlobs)
}

// Archive hides the child sessions that have been idle since cutoff, and counts them.
func (l *Ledger) Archive(ctx context.Context, cutoff time.Time) (int64, error) {
	return sweep(func() (int64, error) {
		idle, err := l.db.IdleSessions(ctx, []string{column.Child}, cutoff, sweepLimit)
		if err != nil || len(idle) == 0 {
			return 0, err
		}
		return l.db.ArchiveSessions(ctx, idle, cutoff)
	})
}

// Expire removes the trees that ended before cutoff, with their calls, keys and responses. It also
// removes older deliveries that are not pending, uploads, prompts and idle conversations. It counts the trees.
func (l *Ledger) Expire(ctx context.Context, cutoff time.Time) (int64, error) {
	q := l.db.Queries
	trees, err := sweep(func() (int64, error) {
		return q.DeleteOldTrees(ctx, column.UUID(store.FirstID(cutoff)), column.Time(cutoff), sweepLimit)
	})
	for _, remove := range []deletion{
		q.DeleteOldToolCalls, q.DeleteOldReceipts, q.DeleteOldDeliveries,
		q.DeleteOldResponses, q.DeleteOldConversations, q.DeleteOldUploads,
	} {
		err = errors.Join(err, deleteBefore(ctx, cutoff, remove))
	}
	err = errors.Join(err, deleteBefore(ctx, cutoff.Add(-store.PromptUseLag), q.DeleteOldPromptUses))
	slot := search.SlotAt(cutoff)
	_, searchErr := sweep(func() (int64, error) { return q.DeleteOldSearchRows(ctx, slot, sweepLimit) })
	return trees, errors.Join(err, searchErr, q.DeleteUnusedPrompts(ctx))
}

// IdleSessions returns some of the sessions that have been idle since cutoff.
// Only the core can remove them, since a message may be on its way to one.
func (l *Ledger) IdleSessions(ctx context.Context, cutoff time.Time) ([]record.SessionName, error) {
	listings := []string{column.Top, column.Child, column.Archived}
	return l.db.IdleSessions(ctx, listings, cutoff, sweepLimit)
}
