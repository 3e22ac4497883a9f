package store

import (
	"math"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/store/column"
)

func TestQuickListsAreWhatTheDriverWouldSend(t *testing.T) {
	usual, quick := pgtype.NewMap(), pgtype.NewMap()
	teachLists(quick)
	for oid, list := range map[uint32]any{
		pgtype.ByteaArrayOID: [][]byte{{0, 255}, nil, {}},
		pgtype.TextArrayOID:  []string{"汉", ""},
		pgtype.UUIDArrayOID:  column.UUIDs([]string{"01a2d6b1-eb3b-78f7-a0e3-b6284dd6f262", ""}),
		pgtype.TimestamptzArrayOID: []pgtype.Timestamptz{
			column.Time(time.Unix(1800000000, 123456789)), {}, column.Time(time.Unix(0, 0)),
		},
		pgtype.Int4ArrayOID:   []int32{-1, math.MaxInt32},
		pgtype.Int8ArrayOID:   []int64{},
		pgtype.Float8ArrayOID: []float64{0.25, math.Inf(1)},
	} {
		want, err := usual.Encode(oid, pgtype.BinaryFormatCode, list, nil)
		require.NoError(t, err)
		got, err := quick.Encode(oid, pgtype.BinaryFormatCode, list, nil)
		require.NoError(t, err)
		const mayHoldNull = 7 // the last byte of a flag that Postgres works out for itself
		want[mayHoldNull] = 1
		assert.Equal(t, want, got, "%T", list)
	}
}
