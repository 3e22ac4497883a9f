// Package api implements BroodService.
package api

import (
	"context"
	"crypto/sha256"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/vault"
	"github.com/brood-agents/brood/services/router/files"
	"github.com/brood-agents/brood/services/router/trees"
)

// Server's methods return refusals and plain errors. The router turns them into statuses.
type Server struct {
	broodv1.UnimplementedBroodServiceServer
	Config *reload.Source
	Trees  *trees.Trees
	Files  *files.Server
	Vault  *vault.Vault
	Copies folder.Copies

	probing singleflight.Group // every open console asks for the status, so they share the probes
}

// keyFor scopes a caller's idempotency key to the user whose work it is, and digests the request.
// The field wait only says how to answer, so it is left out: a repeat may differ in it.
func keyFor(user *storev1.Rights, key string, req proto.Message) (trees.Key, error) {
	err := validate.Key("idempotencyKey", key)
	if err != nil || key == "" {
		return trees.Key{}, err
	}
	fields := proto.Clone(req).ProtoReflect()
	wait := fields.Descriptor().Fields().ByName("wait")
	if wait != nil {
		fields.Clear(wait)
	}
	typeName := []byte(fields.Descriptor().Name())
	data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(typeName, fields.Interface())
	digest := sha256.Sum256(data)
	return trees.Key{Name: trees.KeyPrefix(user) + "api:" + key, Digest: digest[:]}, err
}

// callerSpan reads the W3C traceparent header, so that a tree can continue its caller's trace.
func callerSpan(ctx context.Context) trace.SpanContext {
	headers := metadata.ValueFromIncomingContext(ctx, "traceparent")
	if len(headers) == 0 {
		return trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{"traceparent": headers[0]}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(ctx, carrier))
}

// A PageRequest is the request of any call that lists.
type PageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// PageOf returns the page that a request asks for.
func PageOf(req PageRequest) store.Page {
	return store.Page{Size: req.GetPageSize(), Token: req.GetPageToken()}
}
