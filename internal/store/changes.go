package store

import (
	"context"
	"crypto/rand"

	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// PieceBytes is about how much of a Change is in memory at a time. A larger run or message is a piece by itself.
const PieceBytes = 512 << 10

// A Change is what was stored in a tree after one version. A tree may be of any size, and its reader may
// stop reading at any point, so a Change holds only its first runs and messages, and knows where the others are.
// It is never modified, and so can be shared.
type Change struct {
	// Version is the latest that it covers.
	Version int64
	// Progress has an entry for each run that changed.
	Progress []RunProgress
	// Runs has parents before their children. Those beyond the first piece may be in a later state than Version's.
	Runs Pieces[*broodv1.Run]
	// Messages are in the order of writing, and without reasoning. Their images have no data yet; see LoadImages.
	Messages Pieces[*broodv1.Message]
	// Owner is for LoadImages.
	Owner *storev1.Rights
}

// RunProgress says how far a run had got at a Change's version.
type RunProgress struct {
	RunID    string
	ReplySeq int32
	Ended    bool
}

// Pieces are a list of which only the start has been read. The rest follows in order.
type Pieces[T any] struct {
	First []T
	Rest  []LaterPiece[T]
}

// A LaterPiece is a part of a list that has not been read.
type LaterPiece[T any] struct {
	ID   string // unique, so that readers of the same list can tell that they want the same piece
	Read func(context.Context) (Pieces[T], error)
}

func (p *Pieces[T]) addLater(read func(context.Context) (Pieces[T], error)) {
	p.Rest = append(p.Rest, LaterPiece[T]{ID: rand.Text(), Read: read})
}

// ChangeSince reads what happened to top and the runs below it after a version.
func (s *Store) ChangeSince(ctx context.Context, top *broodv1.Run, after int64, withMessages bool) (*Change, error) {
	change := &Change{Version: after}
	writers := messageWriters{firstSeqs: map[record.SessionName]int32{}}
	var err error
	change.Runs, err = s.runPieces(ctx, changedBelow(top, after), func(run versionedRun) {
		change.Version = max(change.Version, run.version)
		change.Owner = run.rec.GetSpec().GetRights()
		change.Progress = append(change.Progress, RunProgress{
			RunID:    run.rec.GetRun().GetId(),
			ReplySeq: run.rec.GetReplySeq(),
			Ended:    record.Ended(run.rec.GetRun()),
		})
		writers.add(run.rec)
	})
	if err != nil || !withMessages || len(writers.runIDs) == 0 {
		return change, err
	}
	change.Messages, err = s.messagePieces(ctx, writers, after, change.Version)
	return change, err
}

// runPieces reads the selected runs, shows each to visit, and keeps those of the first piece.
func (s *Store) runPieces(ctx context.Context, w *where, visit func(versionedRun)) (Pieces[*broodv1.Run], error) {
	var pieces Pieces[*broodv1.Run]
	var all batches[pgtype.UUID]
	err := s.eachRun(ctx, w, func(found versionedRun) {
		visit(found)
		run := withPhases(found.rec)
		all.add(column.UUID(run.GetId()), proto.Size(run))
		if len(all.full) == 0 {
			pieces.First = append(pieces.First, run)
		}
	})
	if err != nil {
		return pieces, err
	}
	for _, ids := range all.list()[1:] {
		// These runs may have grown by the time they are read, so they are cut into pieces again.
		pieces.addLater(func(ctx context.Context) (Pieces[*broodv1.Run], error) {
			w := &where{}
			w.and("id = ANY (?)", ids)
			return s.runPieces(ctx, w, func(versionedRun) {})
		})
	}
	return pieces, nil
}

// messageWriters are the runs that may have written messages, and where in their sessions they began.
type messageWriters struct {
	runIDs    []pgtype.UUID
	firstSeqs map[record.SessionName]int32
}

func (w *messageWriters) add(rec *storev1.RunRecord) {
	if rec.GetAttempt() == 0 {
		return // it has had no turn
	}
	w.runIDs = append(w.runIDs, column.UUID(rec.GetRun().GetId()))
	name := record.SessionOf(rec)
	first, seen := w.firstSeqs[name]
	if !seen || rec.GetFirstSeq() < first {
		w.firstSeqs[name] = rec.GetFirstSeq()
	}
}

func (s *Store) messagePieces(
	ctx context.Context, writers messageWriters, after, upTo int64,
) (Pieces[*broodv1.Message], error) {
	params := queries.NewMessagesParams{
		RunIds:       writers.runIDs,
		AfterVersion: after,
		UpToVersion:  upTo,
		FirstBytes:   PieceBytes,
	}
	for name, seq := range writers.firstSeqs {
		params.Keys = append(params.Keys, name.Key)
		params.UserIds = append(params.UserIds, column.UUID(name.UserID))
		params.FromSeqs = append(params.FromSeqs, seq)
	}
	rows, err := s.Queries.NewMessages(ctx, params)
	var first [][]byte
	var rest batches[queries.NewMessagesRow]
	for _, row := range rows {
		if row.Record != nil {
			first = append(first, row.Record)
		} else {
			rest.add(row, int(row.Size))
		}
	}
	pieces, err := decodeMessages(first, err)
	for _, batch := range rest.list() {
		if len(batch) == 0 {
			continue
		}
		sessionIDs := column.Of(batch, func(row queries.NewMessagesRow) pgtype.UUID { return row.SessionID })
		seqs := column.Of(batch, func(row queries.NewMessagesRow) int32 { return row.Seq })
		pieces.addLater(func(ctx context.Context) (Pieces[*broodv1.Message], error) {
			return decodeMessages(s.Queries.MessagesAt(ctx, sessionIDs, seqs, upTo))
		})
	}
	return pieces, err
}

// decodeMessages takes the results of a query.
func decodeMessages(records [][]byte, err error) (Pieces[*broodv1.Message], error) {
	messages, err := DecodeAll[broodv1.Message](records, err)
	for _, message := range messages {
		record.StripReasoning(message)
	}
	return Pieces[*broodv1.Message]{First: messages}, err
}

// batches groups items in their order, up to PieceBytes in each group.
type batches[T any] struct {
	full      [][]T
	open      []T
	openBytes int
}

func (b *batches[T]) add(item T, size int) {
	if len(b.open) > 0 && b.openBytes+size > PieceBytes {
		b.full = append(b.full, b.open)
		b.open = nil
		b.openBytes = 0
	}
	b.open = append(b.open, item)
	b.openBytes += size
}

// list ends with the open batch, even if that is empty.
func (b *batches[T]) list() [][]T { return append(b.full, b.open) }
