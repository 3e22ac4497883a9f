package migrate

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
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

func fromFormat1(ctx context.Context, tx pgx.Tx) error {
	for _, sql := range []string{setFormat1Aside, format2Schema} {
		if _, err := tx.Exec(ctx, sql); err != nil {
			return err
		}
	}
	for _, c := range conversions() {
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
		for to, rows := range out.rows {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{to.name}, strings.Fields(to.columns), pgx.CopyFromRows(rows))
			if err != nil {
				return err
			}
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
