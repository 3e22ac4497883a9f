package ledger_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/local/localtest"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/migrate"
	"github.com/brood-agents/brood/services/scheduler/core"
	"github.com/brood-agents/brood/services/scheduler/ledger"
)

func TestMain(m *testing.M) { localtest.Main(m) }

func open(t *testing.T) *store.Store {
	db, err := store.Open(t.Context(), localtest.Database(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	// Replicas start together.
	var replicas errgroup.Group
	for range 4 {
		replicas.Go(func() error { return migrate.Up(t.Context(), db.Pool, nil, slog.New(slog.DiscardHandler)) })
	}
	require.NoError(t, replicas.Wait())
	return db
}

func lead(t *testing.T, db *store.Store, name string) *ledger.Ledger {
	term, err := ledger.TakeOver(t.Context(), db, name)
	require.NoError(t, err)
	require.NotNil(t, term)
	return term
}

// tree is a root that was made at a time, in a session of its own, with one child.
func tree(at time.Time, state broodv1.RunState) *core.Changes {
	id, child := store.FirstID(at), store.FirstID(at.Add(time.Millisecond))
	changes := &core.Changes{Time: at, Receipts: []core.Receipt{{Key: id, RunID: id}}}
	changes.Sessions = []*storev1.SessionRecord{
		{Id: id, Rights: rights.Operator(), Session: &broodv1.Session{Key: id, UpdatedAt: timestamppb.New(at)}},
	}
	for _, run := range []*broodv1.Run{{Id: id}, {Id: child, ParentRunId: id}} {
		run.RootRunId = id
		run.SessionKey = id
		run.State = state
		run.CreatedAt = timestamppb.New(at)
		if record.Ended(run) {
			run.EndedAt = timestamppb.New(at)
		}
		changes.Runs = append(changes.Runs, &storev1.RunRecord{
			Run: run, Spec: &storev1.Spec{Rights: rights.Operator()},
		})
	}
	return changes
}

func TestOnlyTheLatestEpochCommits(t *testing.T) {
	db := open(t)
	old := lead(t, db, "a")
	standby, err := ledger.TakeOver(t.Context(), db, "b")
	require.NoError(t, err)
	assert.Nil(t, standby, "the term has not run out")

	require.NoError(t, old.Resign(t.Context()))
	next := lead(t, db, "b")
	assert.ErrorContains(t, old.Commit(t.Context(), tree(time.Now(), record.Queued)), "no longer leads")
	assert.ErrorIs(t, old.Renew(t.Context()), ledger.ErrDeposed)
	snapshot, err := next.Load(t.Context(), time.Now())
	require.NoError(t, err)
	assert.Empty(t, snapshot.Runs)
}

func TestTakeoverEvictsALeaderFrozenInATransaction(t *testing.T) {
	db := open(t)
	old := lead(t, db, "a")
	require.NoError(t, old.Resign(t.Context()))
	frozen, err := db.Begin(t.Context())
	require.NoError(t, err)
	_, err = frozen.Exec(t.Context(), "SELECT assert_epoch($1)", old.Epoch)
	require.NoError(t, err)
	lead(t, db, "b")
	assert.Error(t, frozen.Commit(t.Context()))
}

func TestConstraintsBackTheLimits(t *testing.T) {
	term := lead(t, open(t), "a")
	for name, breakIt := range map[string]func(*core.Changes){
		"two writers in a session": func(ch *core.Changes) {
			for _, rec := range ch.Runs {
				ch.Entries = append(ch.Entries, core.Entry{
					SessionID: ch.Sessions[0].GetId(), Run: rec, Message: &broodv1.Message{},
				})
			}
		},
		"a run of nobody's": func(ch *core.Changes) { ch.Runs[0].Spec = nil },
		"too deep":          func(ch *core.Changes) { ch.Runs[1].Run.Depth = 6 },
		"a key used twice":  func(ch *core.Changes) { ch.Receipts = append(ch.Receipts, ch.Receipts[0]) },
	} {
		changes := tree(time.Now(), record.Queued)
		breakIt(changes)
		assert.True(t, ledger.IsDataError(term.Commit(t.Context(), changes)), name)
	}
	assert.NoError(t, term.Commit(t.Context(), tree(time.Now(), record.Queued)))
}

func TestRetentionTakesOnlyWhatEndedLongAgo(t *testing.T) {
	db := open(t)
	term, now := lead(t, db, "a"), time.Now()
	old := tree(now.Add(-48*time.Hour), record.OK)
	oldButLive := tree(now.Add(-47*time.Hour), record.Waiting)
	recent := tree(now, record.OK)
	for _, changes := range []*core.Changes{old, oldButLive, recent} {
		require.NoError(t, term.Commit(t.Context(), changes))
	}
	idle, err := term.IdleSessions(t.Context(), now.Add(-24*time.Hour))
	require.NoError(t, err)
	assert.Equal(t, []record.SessionName{record.NameOf(old.Sessions[0])}, idle)
	trees, err := term.Expire(t.Context(), now.Add(-24*time.Hour))
	require.NoError(t, err)
	var runs, receipts int
	require.NoError(t, db.QueryRow(t.Context(),
		"SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM receipts)").Scan(&runs, &receipts))
	assert.Equal(t, []int{1, 4, 2}, []int{int(trees), runs, receipts})
}
