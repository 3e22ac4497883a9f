package migrate

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/brood-agents/brood/internal/config"
)

var (
	//go:embed format1_aside.sql
	setFormat1Aside string
	//go:embed format1_rest.sql
	copyTheRest string
)

// Rows are converted this many at a time, which bounds the memory that it takes.
const (
	rowsAtOnce     = 2000
	messagesAtOnce = 500
)

// A conversion makes the rows of new tables from those of one query on the old.
type conversion struct {
	what    string
	query   string
	atOnce  int
	convert func(row pgx.Rows, out *output) error
}

// A table is a new table with the columns that a conversion gives, a space apart.
type table struct{ name, columns string }

// output gathers new rows.
type output struct{ rows map[table][][]any }

func (o *output) add(to table, values ...any) { o.rows[to] = append(o.rows[to], values) }

// store adds users first, since other rows refer to them.
func (o *output) store(ctx context.Context, tx pgx.Tx) error {
	for _, to := range slices.Concat([]table{usersTable}, slices.Collect(maps.Keys(o.rows))) {
		rows := o.rows[to]
		delete(o.rows, to)
		if len(rows) == 0 {
			continue
		}
		_, err := tx.CopyFrom(ctx, pgx.Identifier{to.name}, strings.Fields(to.columns), pgx.CopyFromRows(rows))
		if err != nil {
			return err
		}
	}
	return nil
}

func fromFormat1(ctx context.Context, tx pgx.Tx, cfg *config.Config) error {
	for _, sql := range []string{setFormat1Aside, format2Schema} {
		if _, err := tx.Exec(ctx, sql); err != nil {
			return err
		}
	}
	for _, c := range conversions(newUserFinder(cfg)) {
		if err := c.run(ctx, tx); err != nil {
			return fmt.Errorf("converting %s: %w", c.what, err)
		}
	}
	_, err := tx.Exec(ctx, copyTheRest)
	return err
}

func (c conversion) run(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, "DECLARE old NO SCROLL CURSOR FOR "+c.query); err != nil {
		return err
	}
	for {
		out, read, err := c.fetch(ctx, tx)
		if err != nil {
			return err
		}
		if err := out.store(ctx, tx); err != nil {
			return err
		}
		if read < c.atOnce {
			_, err := tx.Exec(ctx, "CLOSE old")
			return err
		}
	}
}

func (c conversion) fetch(ctx context.Context, tx pgx.Tx) (out *output, read int, err error) {
	out = &output{rows: map[table][][]any{}}
	// The same text has other columns for each cursor, so its description must not be cached.
	rows, _ := tx.Query(ctx, fmt.Sprintf("FETCH %d FROM old", c.atOnce), pgx.QueryExecModeDescribeExec)
	defer rows.Close()
	for rows.Next() {
		read++
		if err := c.convert(rows, out); err != nil {
			return nil, 0, err
		}
	}
	return out, read, rows.Err()
}
