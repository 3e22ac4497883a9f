package client_test

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A fake is a gRPC server whose answers a test decides, and which can be killed and started again.
type fake struct {
	broodv1.UnimplementedBroodServiceServer
	broodv1.UnimplementedJobServiceServer
	send     func(context.Context, *broodv1.SendRequest) error
	addJob   func(context.Context) error
	listRuns func(*broodv1.ListRunsRequest) (*broodv1.ListRunsResponse, error)
	watch    func(*broodv1.WatchRequest, broodv1.BroodService_WatchServer) error

	t      *testing.T
	mu     sync.Mutex
	url    string
	server *grpc.Server
}

// start serves on a new port.
func (f *fake) start(options ...grpc.ServerOption) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	server := grpc.NewServer(options...)
	broodv1.RegisterBroodServiceServer(server, f)
	broodv1.RegisterJobServiceServer(server, f)
	go func() { _ = server.Serve(listener) }()
	f.t.Cleanup(server.Stop)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.url = "http://" + listener.Addr().String()
	f.server = server
}

// refusingURL returns the address of a port on which nothing listens. It is the near end of a connection
// that stays open, so that no other test's server can be given that port meanwhile.
func refusingURL(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

// crashDuring is for a handler: the server dies before it answers, and another takes its place.
func (f *fake) crashDuring(call context.Context) error {
	f.mu.Lock()
	old := f.server
	f.mu.Unlock()
	f.start()
	go old.Stop()
	<-call.Done()
	return call.Err()
}

func (f *fake) lookup() (client.Server, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return client.Server{URL: f.url, Token: "the-token"}, nil
}

// connect starts the fake, and returns a client that follows it from port to port.
func (f *fake) connect(t *testing.T) *client.Client {
	f.t = t
	f.start()
	c := client.NewWithLookup(f.lookup)
	t.Cleanup(c.Close)
	return c
}

func (f *fake) Send(ctx context.Context, request *broodv1.SendRequest) (*broodv1.SendResponse, error) {
	return &broodv1.SendResponse{Run: &broodv1.Run{Id: request.GetIdempotencyKey()}}, f.send(ctx, request)
}

func (f *fake) AddJob(ctx context.Context, _ *broodv1.AddJobRequest) (*broodv1.AddJobResponse, error) {
	return &broodv1.AddJobResponse{}, f.addJob(ctx)
}

func (f *fake) ListRuns(_ context.Context, request *broodv1.ListRunsRequest) (*broodv1.ListRunsResponse, error) {
	return f.listRuns(request)
}

func (f *fake) Watch(request *broodv1.WatchRequest, stream broodv1.BroodService_WatchServer) error {
	return f.watch(request, stream)
}

func refuse(code codes.Code, reason string) error {
	told, _ := status.New(code, "refused").WithDetails(&errdetails.ErrorInfo{Domain: "brood", Reason: reason})
	return told.Err()
}

func failureOf(t *testing.T, err error) *client.Error {
	t.Helper()
	var failure *client.Error
	require.ErrorAs(t, err, &failure)
	return failure
}
