package stored

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	// Files up to this size share blocks, so that a repository takes few requests.
	maxSmallFile = blockSize / 4
	// uploadsAtOnce bounds a save's memory too.
	uploadsAtOnce = 2
	// maxPathBytes is what Postgres can index.
	maxPathBytes = 2048
	// MaxChanges bounds the entries of one save.
	MaxChanges = 1_000_000
)

// A SaveID names a staged save. Later ones are higher.
type SaveID int64

// A Writer tells the saves of one cached copy from all others. Zero is that of saves from outside a run.
type Writer int64

// NoWriter is that of no save.
const NoWriter Writer = -1

// NewWriter returns one that no other has.
func NewWriter() Writer { return Writer(rand.Int64N(1<<62) + 1) }

// A Save gathers changes to one folder. Nobody sees any of them before it is committed.
type Save struct {
	store   *Store
	head    Head
	ctx     context.Context
	entries []*Entry
	growth  int64 // of what the folder counts toward its user's limit
	room    int64 // for that growth

	uploads      *errgroup.Group
	uploadsEnded context.Context // once one has failed
	cancel       context.CancelFunc
	small        []byte   // the block that small files are being added to
	inSmall      []*Entry // those files
	piece        bytes.Buffer
}

// Begin starts a save, which the caller closes.
func (s *Store) Begin(ctx context.Context, id folder.ID) (*Save, error) {
	head, err := s.Make(ctx, id)
	if err != nil {
		return nil, err
	}
	room, err := s.room(ctx, id)
	if err != nil {
		return nil, err
	}
	save := &Save{store: s, head: head, room: room}
	save.ctx, save.cancel = context.WithCancel(ctx)
	save.uploads, save.uploadsEnded = errgroup.WithContext(save.ctx)
	save.uploads.SetLimit(uploadsAtOnce)
	return save, nil
}

// Head is where the folder stood when the save began.
func (v *Save) Head() Head { return v.head }

// Close stops what is still being written.
func (v *Save) Close() {
	v.cancel()
	_ = v.uploads.Wait() // Stage reports it
}

// Replaces tells the save of an entry that it removes or overwrites, which makes room for what is added afterwards.
func (v *Save) Replaces(old folder.Entry) { v.growth -= weight(old) }

// Add puts an entry in the save as it is: one with no content, a stored one under any path, or an Absent one.
func (v *Save) Add(entry Entry) error { return v.add(&entry) }

func (v *Save) add(entry *Entry) error {
	if len(entry.Path) > maxPathBytes {
		return refusal.New(refusal.Invalid, "the path %.80q... is longer than %d bytes", entry.Path, maxPathBytes)
	}
	if len(v.entries) == MaxChanges {
		return refusal.New(refusal.Invalid, "more than %d files have changed at once", MaxChanges)
	}
	v.entries = append(v.entries, entry)
	v.growth += weight(entry.Entry)
	return v.checkRoom(0)
}

// AddFile puts a file in the save, and returns it with its size and digest.
func (v *Save) AddFile(file folder.Entry, content io.Reader) (folder.Entry, error) {
	entry := &Entry{Entry: file}
	entry.Size = 0
	digest := sha256.New()
	for {
		v.piece.Reset()
		length, err := v.piece.ReadFrom(io.LimitReader(content, blockSize))
		if err != nil {
			return file, err
		}
		digest.Write(v.piece.Bytes())
		entry.Size += length
		if err := v.addPiece(entry, v.piece.Bytes()); err != nil {
			return file, err
		}
		if length < blockSize {
			entry.Digest = digest.Sum(nil)
			return entry.Entry, v.add(entry)
		}
	}
}

// addPiece takes the next bytes of a file, whose size includes them.
func (v *Save) addPiece(entry *Entry, piece []byte) error {
	if err := v.checkRoom(entry.Size); err != nil {
		return err
	}
	switch {
	case len(piece) == 0:
	case entry.Size > maxSmallFile:
		entry.blocks = append(entry.blocks, v.upload(bytes.Clone(piece))...)
	default:
		if len(v.small)+len(piece) > blockSize {
			v.uploadSmall()
		}
		entry.offset = len(v.small)
		v.small = append(v.small, piece...)
		v.inSmall = append(v.inSmall, entry)
	}
	return context.Cause(v.uploadsEnded)
}

func (v *Save) uploadSmall() {
	if len(v.small) == 0 {
		return
	}
	id := v.upload(v.small)
	for _, entry := range v.inSmall {
		entry.blocks = id
	}
	v.small = nil
	v.inSmall = nil
}

func (v *Save) upload(data []byte) (id []byte) {
	userID := v.head.ID.UserID
	id = blockID(userID, data)
	v.uploads.Go(func() error { return v.store.putBlock(v.uploadsEnded, userID, id, data) })
	return id
}

// Stage stores the save for a step to commit.
func (v *Save) Stage(writer Writer) (SaveID, error) {
	v.uploadSmall()
	if err := v.uploads.Wait(); err != nil {
		return 0, err
	}
	p := queries.StageSaveParams{FolderID: v.head.row.ID, Writer: int64(writer)}
	notNil := func(data []byte) []byte { return append([]byte{}, data...) }
	for _, entry := range v.entries {
		p.Paths = append(p.Paths, []byte(entry.Path))
		p.Depths = append(p.Depths, depthOf(entry.Path))
		p.Kinds = append(p.Kinds, string(entry.Kind))
		p.Modes = append(p.Modes, int32(entry.Mode))
		p.Sizes = append(p.Sizes, entry.Size)
		p.ModifiedNs = append(p.ModifiedNs, entry.ModifiedAt.UnixNano())
		p.Targets = append(p.Targets, []byte(entry.Target))
		p.Digests = append(p.Digests, notNil(entry.Digest))
		p.Blocks = append(p.Blocks, notNil(entry.blocks))
		p.BlockOffsets = append(p.BlockOffsets, int32(entry.offset))
	}
	id, err := v.store.db.Queries.StageSave(v.ctx, p)
	return SaveID(id), err
}

// Commit stores and commits a save that belongs to no step.
func (v *Save) Commit() error {
	if len(v.entries) == 0 {
		return nil
	}
	id, err := v.Stage(0)
	if err != nil {
		return err
	}
	if err := v.store.db.Queries.CommitSave(v.ctx, int64(id)); err != nil {
		return err
	}
	return v.store.settle(v.ctx, v.head.row.ID)
}

func depthOf(path string) int32 { return int32(strings.Count(path, "/")) }
