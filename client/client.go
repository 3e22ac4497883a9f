// Package client calls a brood server from Go, and keeps going when that server restarts.
//
// A [Client] has every call of the API as a method, with the requests and answers of package broodv1. It adds
// [Client.Wait] for the end of a run and [Client.Events] for an event stream that resumes. [Pages] and [Items] walk
// any list. [Client.Upload] and [Client.Download] move files.
//
// # Outages
//
// A call that finds the server unavailable is made again until it is answered, its context ends or the client's
// patience runs out. That never makes anything happen twice:
//
//   - A call that starts or steers a run is sent with an idempotency key, and the client makes one up if the request
//     has none. Set your own if the work must also be started only once across restarts of your program.
//   - A call that only reads, or whose repeat changes nothing (such as Cancel, Retry and Decide), is simply repeated.
//   - Any other call (such as AddJob and ResetSession) is repeated only while it has not reached a server.
//
// # Errors
//
// A failed call returns an [*Error]. Test its reason with [errors.Is] and a value such as [ErrNotFound].
package client

import (
	"context"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// DefaultPatience is how long one outage may last before a call gives up.
const DefaultPatience = 10 * time.Minute

// A Client is safe for concurrent use. All its calls share one connection.
type Client struct {
	broodv1.BroodServiceClient
	broodv1.ChatServiceClient
	broodv1.FileServiceClient
	broodv1.JobServiceClient
	broodv1.KeyServiceClient
	broodv1.LessonServiceClient
	broodv1.RecordServiceClient
	broodv1.UserServiceClient
	broodv1.ModelServiceClient
	broodv1.WorkflowServiceClient

	caller caller
}

// New returns a client of one server. It connects at its first call.
func New(server Server) (*Client, error) {
	client := NewWithLookup(func() (Server, error) { return server, nil })
	conn, err := client.caller.dialer.acquire() // checks the URL, and sends nothing
	if err != nil {
		return nil, err
	}
	client.caller.dialer.release(conn, nil)
	return client, nil
}

// NewWithLookup returns a client of a server that may move. It calls lookup before its first call, and again after
// each lost connection. An error from lookup ends the call, unless it is [ErrUnavailable]: that counts as an outage,
// and the Expected of the Server that comes with it is heeded.
func NewWithLookup(lookup func() (Server, error)) *Client {
	return newClient(caller{
		dialer:   &dialer{lookup: lookup, users: map[*connection]int{}},
		patience: DefaultPatience,
		onOutage: func(error) {},
	})
}

func newClient(c caller) *Client {
	return &Client{
		BroodServiceClient:    broodv1.NewBroodServiceClient(c),
		ChatServiceClient:     broodv1.NewChatServiceClient(c),
		FileServiceClient:     broodv1.NewFileServiceClient(c),
		JobServiceClient:      broodv1.NewJobServiceClient(c),
		LessonServiceClient:   broodv1.NewLessonServiceClient(c),
		RecordServiceClient:   broodv1.NewRecordServiceClient(c),
		UserServiceClient:     broodv1.NewUserServiceClient(c),
		KeyServiceClient:      broodv1.NewKeyServiceClient(c),
		ModelServiceClient:    broodv1.NewModelServiceClient(c),
		WorkflowServiceClient: broodv1.NewWorkflowServiceClient(c),
		caller:                c,
	}
}

// WithPatience returns a client on the same connection whose calls give up once an outage has lasted this long.
// With zero, each call is tried once.
func (c *Client) WithPatience(patience time.Duration) *Client {
	changed := c.caller
	changed.patience = patience
	return newClient(changed)
}

// WithOutageHandler returns a client on the same connection that reports outages. Once a call has waited for a
// second, handle gets the cause before each further try, and then nil when it waits no more. It runs on the
// goroutine of the call.
func (c *Client) WithOutageHandler(handle func(cause error)) *Client {
	changed := c.caller
	changed.onOutage = handle
	return newClient(changed)
}

// Close ends the calls in progress, also those of the clients that share the connection. It stops no run.
func (c *Client) Close() { c.caller.dialer.close() }

// Wait returns a run once it has ended, in whatever state. If ctx ends first, the run goes on.
func (c *Client) Wait(ctx context.Context, runID string) (*broodv1.Run, error) {
	answer, err := c.GetRun(ctx, &broodv1.GetRunRequest{Id: runID, Wait: true})
	return answer.GetRun(), err
}

// Ended reports whether a run is in a final state.
func Ended(run *broodv1.Run) bool { return run.GetState() >= broodv1.RunState_RUN_STATE_OK }
