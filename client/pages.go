package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A PageRequest is the request of any call that lists.
type PageRequest interface {
	proto.Message
	GetPageToken() string
}

// A Page is the answer of any call that lists.
type Page interface {
	proto.Message
	GetNextPageToken() string
}

// A ListCall is a method of [Client] that lists, such as ListRuns or GetHistory.
type ListCall[R PageRequest, P Page] = func(context.Context, R, ...grpc.CallOption) (P, error)

// Pages yields the pages of a list, and asks for each only when it is needed. An error is the last thing it yields.
func Pages[R PageRequest, P Page](ctx context.Context, list ListCall[R, P], request R) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		token := request.GetPageToken()
		for {
			page, err := list(ctx, withField(request, "page_token", token))
			if !yield(page, err) || err != nil {
				return
			}
			token = page.GetNextPageToken()
			if token == "" {
				return
			}
		}
	}
}

// Items yields the items of a list, across its [Pages]. itemsOf is the page's getter, such as
// (*broodv1.ListRunsResponse).GetRuns.
func Items[R PageRequest, P Page, T any](
	ctx context.Context, list ListCall[R, P], request R, itemsOf func(P) []T,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, err := range Pages(ctx, list, request) {
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range itemsOf(page) {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}
