package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// encodeListsQuickly teaches a connection the kinds of list that most of a commit is made of. Left to itself the
// driver reads them by reflection, and grows its buffer by quarters, which copies the records five times over.
func encodeListsQuickly(_ context.Context, conn *pgx.Conn) error {
	types := conn.TypeMap()
	types.TryWrapEncodePlanFuncs = slices.Insert(types.TryWrapEncodePlanFuncs, 0,
		planForList(func(record []byte) int { return len(record) }),
		planForList(func(text string) int { return len(text) }),
		planForList(func(id pgtype.UUID) int { return len(id.Bytes) }),
		planForList(func(pgtype.Timestamptz) int { return 8 }),
	)
	return nil
}

func planForList[T any](sizeOf func(T) int) pgtype.TryWrapEncodePlanFunc {
	return func(value any) (plan pgtype.WrappedEncodePlanNextSetter, next any, ok bool) {
		list, ok := value.([]T)
		return &listPlan[T]{sizeOf: sizeOf}, pgtype.FlatArray[T](list), ok
	}
}

// A listPlan makes room for a whole list, and then has the driver encode it.
type listPlan[T any] struct {
	sizeOf func(T) int
	next   pgtype.EncodePlan
}

func (p *listPlan[T]) SetNext(next pgtype.EncodePlan) { p.next = next }

func (p *listPlan[T]) Encode(value any, buf []byte) ([]byte, error) {
	const headerBytes, lengthBytes = 20, 4
	list := value.([]T)
	size := headerBytes
	for _, item := range list {
		size += lengthBytes + p.sizeOf(item)
	}
	return p.next.Encode(pgtype.FlatArray[T](list), slices.Grow(buf, size))
}
