package e2e

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// A collector takes spans over OTLP, by gRPC and by HTTP.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*tracepb.Span
}

func (o *collector) Export(
	_ context.Context, req *collectorpb.ExportTraceServiceRequest,
) (*collectorpb.ExportTraceServiceResponse, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, resource := range req.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			o.spans = append(o.spans, scope.GetSpans()...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (o *collector) named(prefix string) []*tracepb.Span {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.spans), func(span *tracepb.Span) bool {
		return !strings.HasPrefix(span.GetName(), prefix)
	})
}

func startCollector(t *testing.T, protocol string) (*collector, []string) {
	o, service := &collector{}, grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(service, o)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if protocol == "grpc" {
			service.ServeHTTP(w, r)
			return
		}
		req := &collectorpb.ExportTraceServiceRequest{}
		if body, err := io.ReadAll(r.Body); err == nil && assert.NoError(t, proto.Unmarshal(body, req)) {
			_, _ = o.Export(r.Context(), req)
		}
	}))
	server.Config.Protocols = &http.Protocols{}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return o, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}
}

func TestTreeIsOneConnectedTraceThroughACrash(t *testing.T) {
	t.Parallel()
	o, env := startCollector(t, "grpc")
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {subagents: {maxSpawnDepth: 2}}}`, Processes: rig.OneOfEach(), Env: env,
		Script: func(call *scripted.Call) scripted.Response {
			switch spawns := slices.Contains(call.Tools, "sessions_spawn"); {
			case !spawns:
				return latch.Then(call, scripted.Say("private answer"))
			case call.Replies() == 0:
				return scripted.Use(append([]scripted.ToolCall{scripted.Tool("subagents", `{}`)},
					rig.FanOut(2).Calls...)...)
			default:
				return scripted.Say("private answer")
			}
		},
	})
	root := c.Post("private question")
	c.AwaitOpen(4)
	c.Eventually("the first worker's spans are out", func() bool {
		return len(o.named("chat")) == 3 && len(o.named("execute_tool")) == 3
	})
	c.Live(node.Worker)[0].Kill()
	latch.Open()
	c.Serve(node.Worker)
	c.Reply(root)
	c.Eventually("all spans are out", func() bool {
		return len(o.named("invoke_agent")) == 7 && len(o.named("chat")) == 10
	})

	byID, lost := map[string]*tracepb.Span{}, 0
	for _, span := range o.named("") {
		byID[string(span.GetSpanId())] = span
	}
	parents := map[string]int{}
	for _, span := range o.named("") {
		assert.Equal(t, root.GetTraceId(), hex.EncodeToString(span.GetTraceId()))
		assert.NotContains(t, span.String(), "private")
		parent := byID[string(span.GetParentSpanId())]
		assert.Equal(t, len(span.GetParentSpanId()) == 0, parent == nil, "%s has lost its parent", span.GetName())
		parents[span.GetName()+" < "+parent.GetName()]++
		if span.GetStatus().GetMessage() == "the worker was lost" {
			lost++
			assert.Equal(t, "worker_lost", attributesOf(span)["error.type"].GetStringValue())
		}
	}
	assert.Equal(t, map[string]int{
		"invoke_agent main < ": 1, "invoke_agent main < invoke_agent main": 6, "announce < invoke_agent main": 6,
		"queue < invoke_agent main":     14,
		"turn < invoke_agent main":      14,
		"chat m < turn":                 10,
		"execute_tool subagents < turn": 3,
	}, parents)
	assert.Equal(t, 4, lost)
}

func TestTreeContinuesItsCallersTrace(t *testing.T) {
	t.Parallel()
	o, env := startCollector(t, "http/protobuf")
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Env: env})
	const traceID, spanID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	ctx := metadata.AppendToOutgoingContext(c.Ctx, "traceparent", "00-"+traceID+"-"+spanID+"-01")
	resp, err := c.Send(ctx, &broodv1.SendRequest{Text: "go"})
	require.NoError(t, err)
	assert.Equal(t, traceID, resp.GetRun().GetTraceId())
	c.Eventually("the run's span is out", func() bool { return len(o.named("invoke_agent")) == 1 })
	assert.Equal(t, spanID, hex.EncodeToString(o.named("invoke_agent")[0].GetParentSpanId()))
}

func attributesOf(span *tracepb.Span) map[string]*commonpb.AnyValue {
	byKey := map[string]*commonpb.AnyValue{}
	for _, attribute := range span.GetAttributes() {
		byKey[attribute.GetKey()] = attribute.GetValue()
	}
	return byKey
}

func TestSpansNameTheAgentTheModelThatAnsweredCachedTokensAndErrors(t *testing.T) {
	t.Parallel()
	o, env := startCollector(t, "grpc")
	c := rig.Start(t, rig.Options{
		Config:    `agents: {entries: {main: {name: "Night desk", model: "claude/c"}}}`,
		Processes: rig.OneOfEach(),
		Env:       env,
		Script: func(call *scripted.Call) scripted.Response {
			if call.Replies() > 0 {
				return scripted.Fail(http.StatusBadRequest, `{"error":{"message":"no"}}`)
			}
			call.Model = "c-20300101"
			response := scripted.Use(scripted.Tool("read", `{"path":"missing"}`))
			response.Usage = scripted.Usage{Input: 100, Output: 10, CacheRead: 2000, CacheWrite: 300}
			return response
		},
	})
	c.Ask("go")
	c.Eventually("the spans are out", func() bool {
		return len(o.named("invoke_agent")) == 1 && len(o.named("chat")) >= 2
	})

	answered := attributesOf(o.named("chat")[0])
	assert.Equal(t, "c", answered["gen_ai.request.model"].GetStringValue())
	assert.Equal(t, "c-20300101", answered["gen_ai.response.model"].GetStringValue())
	assert.EqualValues(t, 2400, answered["gen_ai.usage.input_tokens"].GetIntValue())
	assert.EqualValues(t, 2000, answered["gen_ai.usage.cache_read.input_tokens"].GetIntValue())
	assert.EqualValues(t, 300, answered["gen_ai.usage.cache_creation.input_tokens"].GetIntValue())
	assert.NotContains(t, answered, "error.type")
	assert.Equal(t, "tool_error", attributesOf(o.named("execute_tool")[0])["error.type"].GetStringValue())
	assert.Equal(t, "rejected", attributesOf(o.named("chat")[1])["error.type"].GetStringValue())
	run := attributesOf(o.named("invoke_agent")[0])
	assert.Equal(t, "Night desk", run["gen_ai.agent.name"].GetStringValue())
	assert.Equal(t, "model", run["error.type"].GetStringValue())
}
