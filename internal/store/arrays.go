package store

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// encodeListsQuickly teaches a connection the lists that a commit is made of. Left to itself the driver allocates
// for each item, and grows its buffer by quarters, which together took a twentieth of a busy process.
func encodeListsQuickly(_ context.Context, conn *pgx.Conn) error {
	teachLists(conn.TypeMap())
	return nil
}

func teachLists(types *pgtype.Map) {
	big := binary.BigEndian
	teach(types, pgtype.ByteaArrayOID, listOf[[]byte]{
		size: func(data []byte) int { return sizeUnless(data == nil, len(data)) },
		put:  func(buf, data []byte) []byte { return append(buf, data...) },
	})
	teach(types, pgtype.TextArrayOID, listOf[string]{
		size: func(text string) int { return len(text) },
		put:  func(buf []byte, text string) []byte { return append(buf, text...) },
	})
	teach(types, pgtype.UUIDArrayOID, listOf[pgtype.UUID]{
		size: func(id pgtype.UUID) int { return sizeUnless(!id.Valid, len(id.Bytes)) },
		put:  func(buf []byte, id pgtype.UUID) []byte { return append(buf, id.Bytes[:]...) },
	})
	teach(types, pgtype.TimestamptzArrayOID, listOf[pgtype.Timestamptz]{
		size: func(t pgtype.Timestamptz) int { return sizeUnless(!t.Valid, 8) },
		put: func(buf []byte, t pgtype.Timestamptz) []byte {
			return big.AppendUint64(buf, uint64(t.Time.UnixMicro()-postgresEpoch.UnixMicro()))
		},
	})
	teach(types, pgtype.Int4ArrayOID, listOf[int32]{
		size: func(int32) int { return 4 },
		put:  func(buf []byte, n int32) []byte { return big.AppendUint32(buf, uint32(n)) },
	})
	teach(types, pgtype.Int8ArrayOID, listOf[int64]{
		size: func(int64) int { return 8 },
		put:  func(buf []byte, n int64) []byte { return big.AppendUint64(buf, uint64(n)) },
	})
	teach(types, pgtype.Float8ArrayOID, listOf[float64]{
		size: func(float64) int { return 8 },
		put:  func(buf []byte, n float64) []byte { return big.AppendUint64(buf, math.Float64bits(n)) },
	})
}

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// nullSize is the size by which Postgres knows a NULL.
const nullSize = -1

func sizeUnless(isNull bool, size int) int {
	if isNull {
		return nullSize
	}
	return size
}

// A listOf is the driver's codec for one type of array, with a quicker way for a slice of T.
type listOf[T any] struct {
	*pgtype.ArrayCodec
	size func(T) int
	put  func([]byte, T) []byte
}

func teach[T any](types *pgtype.Map, oid uint32, list listOf[T]) {
	usual, _ := types.TypeForOID(oid) // every connection knows these
	list.ArrayCodec = usual.Codec.(*pgtype.ArrayCodec)
	types.RegisterType(&pgtype.Type{Name: usual.Name, OID: oid, Codec: list})
}

// PlanEncode implements pgtype.Codec.
func (l listOf[T]) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, isSlice := value.([]T); isSlice && format == pgtype.BinaryFormatCode {
		return l
	}
	return l.ArrayCodec.PlanEncode(types, oid, format, value)
}

// Encode writes Postgres's binary form of an array: a header, and then each item after its size.
func (l listOf[T]) Encode(value any, buf []byte) ([]byte, error) {
	const dimensions, mayHoldNull, firstIndex, sizeBytes = 1, 1, 1, 4
	items := value.([]T)
	header := [...]uint32{dimensions, mayHoldNull, l.ElementType.OID, uint32(len(items)), firstIndex}
	room := sizeBytes * (len(header) + len(items))
	for _, item := range items {
		room += max(l.size(item), 0)
	}
	if room > cap(buf)-len(buf) {
		buf = slices.Grow(buf, max(room, 2*len(buf))) // a statement has many arrays
	}
	for _, field := range header {
		buf = binary.BigEndian.AppendUint32(buf, field)
	}
	for _, item := range items {
		size := l.size(item)
		buf = binary.BigEndian.AppendUint32(buf, uint32(size))
		if size != nullSize {
			buf = l.put(buf, item)
		}
	}
	return buf, nil
}
