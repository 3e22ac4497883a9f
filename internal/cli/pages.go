package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/brood-agents/brood/client"
)

// maxPageSize is the most that the API puts on a page.
const maxPageSize = 1000

// fetchAll joins the pages of a list into one answer, as --json prints it.
func fetchAll[R client.PageRequest, P client.Page](
	ctx context.Context, list client.ListCall[R, P], request R,
) (P, error) {
	return fetchFirst(ctx, &rowLimit{}, list, request)
}

// fetchFirst is fetchAll that stops at a limit. It sets the request's page size, unless the caller has.
func fetchFirst[R client.PageRequest, P client.Page](
	ctx context.Context, limit *rowLimit, list client.ListCall[R, P], request R,
) (joined P, _ error) {
	setDefaultPageSize(request, limit.pageSize())
	joined = joined.ProtoReflect().New().Interface().(P)
	for page, err := range client.Pages(ctx, list, request) {
		if err != nil {
			return joined, err
		}
		proto.Merge(joined, page)
		if limit.most > 0 && uint(rowsOf(joined).Len()) >= limit.most {
			limit.rowsLeftOut = uint(rowsOf(joined).Len()) > limit.most || page.GetNextPageToken() != ""
			rowsOf(joined).Truncate(int(limit.most))
			break
		}
	}
	joined.ProtoReflect().Clear(fieldOf(joined, "next_page_token"))
	return joined, nil
}

func fieldOf(message proto.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.ProtoReflect().Descriptor().Fields().ByName(name)
}

func setDefaultPageSize(request proto.Message, size int32) {
	field := fieldOf(request, "page_size")
	if !request.ProtoReflect().Has(field) {
		request.ProtoReflect().Set(field, protoreflect.ValueOfInt32(size))
	}
}

// rowsOf returns the rows of a page, which every list has as its first field.
func rowsOf(page proto.Message) protoreflect.List {
	fields := page.ProtoReflect()
	return fields.Mutable(fields.Descriptor().Fields().Get(0)).List()
}

// A rowLimit holds a list to its first rows.
type rowLimit struct {
	most        uint // 0 is no limit
	rowsLeftOut bool
}

func limitFlag(cmd *cobra.Command) *rowLimit {
	limit := &rowLimit{}
	cmd.Flags().UintVar(&limit.most, "limit", 100, "list at most this many; 0 lists all")
	return limit
}

func (l *rowLimit) pageSize() int32 {
	if l.most == 0 {
		return maxPageSize
	}
	return int32(min(maxPageSize, l.most))
}

func (l *rowLimit) noteRowsLeftOut(p *printer) {
	if l.rowsLeftOut {
		p.note(fmt.Sprintf("These are the first %d. --limit 0 lists all.", l.most))
	}
}
