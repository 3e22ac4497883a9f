package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"
)

// ErrBadRecord means that a stored record cannot be decoded.
var ErrBadRecord = errors.New("a stored record is damaged")

// Record is a pointer to a generated message.
type Record[T any] interface {
	*T
	proto.Message
}

// Decode reads a record.
func Decode[T any, P Record[T]](data []byte) (P, error) {
	rec := P(new(T))
	return rec, unmarshal(data, rec)
}

func unmarshal(data []byte, into proto.Message) error {
	if err := proto.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%w: %w", ErrBadRecord, err)
	}
	return nil
}

// DecodeAll takes the results of a query for many records.
func DecodeAll[T any, P Record[T]](rows [][]byte, err error) ([]P, error) {
	if err != nil {
		return nil, err
	}
	records := make([]P, len(rows))
	for i, data := range rows {
		records[i], err = Decode[T, P](data)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// decodeOne takes the results of a query for one record. It returns nil if there is none.
func decodeOne[T any, P Record[T]](data []byte, err error) (P, error) {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Decode[T, P](data)
}

// recordInto scans a column into a message.
func recordInto(message proto.Message) pgtype.BytesScanner { return recordScanner{message} }

type recordScanner struct{ into proto.Message }

func (r recordScanner) ScanBytes(data []byte) error { return unmarshal(data, r.into) }

// scanRecord reads a row whose only column is a record.
func scanRecord[T any, P Record[T]](row pgx.CollectableRow) (P, error) {
	rec := P(new(T))
	return rec, row.Scan(recordInto(rec))
}

// Collect runs a query and scans all its rows.
func Collect[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, _ := s.Query(ctx, sql, args...) // the error comes with the rows
	return pgx.CollectRows(rows, scan)
}
