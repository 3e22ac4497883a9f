package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// River's free edition has neither fan-in nor a way to await a result, so both
// are written here: a counter row for each tree, and a NOTIFY when its root ends.
const (
	riverSchema = `CREATE TABLE tree (
		id text PRIMARY KEY, outline text NOT NULL, pending int NOT NULL,
		replies text[] NOT NULL DEFAULT '{}', result text)`
	recordOutline = `INSERT INTO tree (id, outline, pending) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1`
	// It returns the replies with the last of them, and NULL before.
	recordReply = `UPDATE tree SET pending = pending - 1, replies[$2] = $3 WHERE id = $1 AND replies[$2] IS NULL
		RETURNING CASE WHEN pending = 0 THEN replies END`
	recordResult = `UPDATE tree SET result = $2 WHERE id = $1 AND result IS NULL
		RETURNING pg_notify('tree_done', id || ' ' || result)`
)

// The slots of a root's two calls. Its children have those from 1 on.
const (
	firstCall = 0
	lastCall  = -1
)

// A turn is one model call.
type turn struct {
	Tree, Task string
	Slot       int
}

func (turn) Kind() string { return "turn" }

type turnWorker struct {
	river.WorkerDefaults[turn]
	pool *pgxpool.Pool
}

// Work commits the reply with the jobs that follow from it.
// River's batching completer then completes the job, which is its fastest way.
func (w *turnWorker) Work(ctx context.Context, job *river.Job[turn]) error {
	reply, err := callModel(ctx, job.Args.Task)
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, w.pool, func(tx pgx.Tx) error {
		next, err := recordTurn(ctx, tx, job.Args, reply)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil // an earlier attempt recorded it
		}
		if err == nil && len(next) > 0 {
			_, err = river.ClientFromContext[pgx.Tx](ctx).InsertManyTx(ctx, tx, next)
		}
		return err
	})
}

func recordTurn(ctx context.Context, tx pgx.Tx, t turn, reply string) (next []river.InsertManyParams, err error) {
	switch t.Slot {
	case firstCall:
		err = tx.QueryRow(ctx, recordOutline, t.Tree, reply, usual.width).Scan(nil)
		for i := range usual.width {
			next = append(next, river.InsertManyParams{Args: turn{t.Tree, childTask(reply, i), i + 1}})
		}
	case lastCall:
		err = tx.QueryRow(ctx, recordResult, t.Tree, reply).Scan(nil)
	default:
		var replies []string
		err = tx.QueryRow(ctx, recordReply, t.Tree, t.Slot, reply).Scan(&replies)
		if replies != nil {
			next = append(next, river.InsertManyParams{Args: turn{t.Tree, finalTask(replies), lastCall}})
		}
	}
	return next, err
}

func openRiver(databaseURL string, inFlight int) engine {
	ctx, cancel := context.WithCancel(context.Background())
	poll := river.FetchCooldownMin
	if inFlight > 1 {
		poll = 10 * time.Millisecond // larger fetches, fewer notifications
	}
	// Left to itself, Postgres spends much of its time planning River's statements.
	pool := must(pgxpool.New(ctx, databaseURL+"&pool_max_conns=20&plan_cache_mode=force_generic_plan"))
	driver := riverpgxv5.New(pool)
	migrator := must(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet}))
	must(migrator.Migrate(ctx, rivermigrate.DirectionUp, nil))
	must(pool.Exec(ctx, riverSchema))
	workers := river.NewWorkers()
	river.AddWorker(workers, &turnWorker{pool: pool})
	client := must(river.NewClient(driver, &river.Config{
		FetchCooldown:     poll,
		FetchPollInterval: poll,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2048}},
		Workers:           workers,
		Logger:            quiet,
	}))
	check(client.Start(ctx))

	var waiting sync.Map // tree id -> chan string
	listener := must(pgx.Connect(ctx, databaseURL))
	must(listener.Exec(ctx, "LISTEN tree_done"))
	go passOnResults(ctx, listener, &waiting)
	return engine{
		tree: func() {
			id := newName()
			done := make(chan string, 1)
			waiting.Store(id, done)
			must(client.Insert(ctx, turn{Tree: id, Task: id}, nil))
			expect(usual, <-done)
		},
		close: func() {
			check(client.Stop(ctx))
			cancel()
			pool.Close()
		},
	}
}

// passOnResults gives the result of each tree that ends to the channel that waits for it, until ctx ends.
func passOnResults(ctx context.Context, listener *pgx.Conn, waiting *sync.Map) {
	for {
		notification, err := listener.WaitForNotification(ctx)
		if err != nil {
			return
		}
		id, result, _ := strings.Cut(notification.Payload, " ")
		done, ok := waiting.LoadAndDelete(id)
		if ok {
			done.(chan string) <- result
		}
	}
}
