// Package api implements BroodService.
package api

import (
	"context"
	"crypto/sha256"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/trees"
)

// Server's methods return refusals and plain errors. The router turns them into statuses.
type Server struct {
	broodv1.UnimplementedBroodServiceServer
	Config *config.Source
	Trees  *trees.Trees
}

// keyFor scopes a caller's idempotency key, and digests the request, less the fields that only say how to answer.
func keyFor(key string, req proto.Message) (trees.Key, error) {
	if err := validate.Key("idempotencyKey", key); err != nil || key == "" {
		return trees.Key{}, err
	}
	m := proto.Clone(req).ProtoReflect()
	if wait := m.Descriptor().Fields().ByName("wait"); wait != nil {
		m.Clear(wait)
	}
	data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(m.Descriptor().Name()), m.Interface())
	digest := sha256.Sum256(data)
	return trees.Key{Name: "api:" + key, Digest: digest[:]}, err
}

// callerSpan reads the W3C traceparent header, so that a tree can continue its caller's trace.
func callerSpan(ctx context.Context) trace.SpanContext {
	for _, header := range metadata.ValueFromIncomingContext(ctx, "traceparent") {
		return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": header}))
	}
	return trace.SpanContext{}
}

func pageOf(req interface {
	GetPageSize() int32
	GetPageToken() string
},
) store.Page {
	return store.Page{Size: req.GetPageSize(), Token: req.GetPageToken()}
}
