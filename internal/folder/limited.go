package folder

import (
	"context"
	"io"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

// MaxPutBytes is the size of the largest file that can be put from outside a run.
const MaxPutBytes = 1 << 30

const (
	// A user's files are measured again after this long, but for no more than a tenth of the time.
	measureInterval = time.Second
	measureRest     = 10
	maxMeters       = 4096
)

var errOverMaxPut = refusal.New(refusal.TooLarge, "a file can have at most 1 GiB")

// Limited returns files whose Put keeps to MaxPutBytes and to limits.user.filesMiB. If the entry has a Size, one that
// does not fit is refused before its content is read.
//
// It adds what it puts to its last measurement. So a user can pass the limit
// only by what runs and other processes have written since that was taken.
func Limited(files Files, cfg func() *config.Config) Files {
	meters, _ := lru.New[string, *meter](maxMeters) // it fails only for a size below 1
	return &limited{Files: files, config: cfg, meters: meters}
}

type limited struct {
	Files
	config func() *config.Config
	meters *lru.Cache[string, *meter] // by user
}

// A meter follows what one user keeps.
type meter struct {
	mu         sync.Mutex
	kept       int64
	arriving   int64 // what the puts that are under way will add
	validUntil time.Time
}

func (l *limited) Put(ctx context.Context, id ID, entry Entry, content io.Reader) (Entry, error) {
	put := &limitedPut{content: content}
	if id.UserID != rights.OperatorID {
		put.limit = l.config().Limits.User.FilesMiB << 20
	}
	if put.limit > 0 {
		var err error
		put.meter, err = l.meterOf(ctx, id.UserID)
		if err != nil {
			return entry, err
		}
		if old, err := l.Stat(ctx, id, entry.Path); err == nil { // Put reports any fault that matters
			put.freed = CountedBytes(old.Size)
		}
	}
	if err := put.growTo(entry.Size); err != nil {
		return entry, err
	}
	stored, err := l.Files.Put(ctx, id, entry, put)
	put.end(err == nil)
	return stored, err
}

func (l *limited) Remove(ctx context.Context, id ID, path string) error {
	err := l.Files.Remove(ctx, id, path)
	if m, known := l.meters.Get(id.UserID); known {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.validUntil = time.Time{}
	}
	return err
}

// meterOf returns a user's meter, with a recent measurement.
func (l *limited) meterOf(ctx context.Context, userID string) (*meter, error) {
	m := &meter{}
	if earlier, known, _ := l.meters.PeekOrAdd(userID, m); known {
		m = earlier
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	start := time.Now()
	if start.Before(m.validUntil) {
		return m, nil
	}
	kept, err := l.UserBytes(ctx, userID)
	if err != nil {
		return nil, err
	}
	m.kept = kept
	m.validUntil = time.Now().Add(max(measureInterval, measureRest*time.Since(start)))
	return m, nil
}

// A limitedPut is the content of one Put, which takes room as it is read.
type limitedPut struct {
	content io.Reader
	meter   *meter // nil if the user has no limit
	limit   int64
	freed   int64 // by the entry that it replaces
	read    int64
	taken   int64 // its share of the meter's arriving
}

func (p *limitedPut) Read(buffer []byte) (int, error) {
	read, err := p.content.Read(buffer)
	p.read += int64(read)
	if err := p.growTo(p.read); err != nil {
		return 0, err
	}
	return read, err
}

// growTo takes room for a file of this size. A file may always shrink.
func (p *limitedPut) growTo(size int64) error {
	if size > MaxPutBytes {
		return errOverMaxPut
	}
	more := CountedBytes(size) - p.freed - p.taken
	if p.meter == nil || more <= 0 {
		return nil
	}
	p.meter.mu.Lock()
	defer p.meter.mu.Unlock()
	if p.meter.kept+p.meter.arriving+more > p.limit {
		return refusal.New(refusal.TooLarge,
			"there is no room in this user's limit of %d MiB for files (limits.user.filesMiB)", p.limit>>20)
	}
	p.meter.arriving += more
	p.taken += more
	return nil
}

func (p *limitedPut) end(wasStored bool) {
	if p.meter == nil {
		return
	}
	p.meter.mu.Lock()
	defer p.meter.mu.Unlock()
	p.meter.arriving -= p.taken
	if wasStored {
		p.meter.kept += CountedBytes(p.read) - p.freed
	}
}
