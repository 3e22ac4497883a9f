package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func TestASendWhoseAnswerIsLostIsRepeatedWithTheSameKey(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 3)
	server := &fake{}
	server.send = func(ctx context.Context, request *broodv1.SendRequest) error {
		keys <- request.GetIdempotencyKey()
		if len(keys) == 1 {
			return server.crashDuring(ctx)
		}
		return nil
	}
	c := server.connect(t)
	request := &broodv1.SendRequest{Text: "go"}
	for range 2 {
		_, err := c.Send(t.Context(), request)
		require.NoError(t, err)
	}
	lost := <-keys
	assert.NotEmpty(t, lost)
	assert.Equal(t, lost, <-keys)
	assert.NotEqual(t, lost, <-keys, "sending the same request again is new work")

	request.IdempotencyKey = "mine"
	answer, err := c.Send(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "mine", answer.GetRun().GetId())
}

func TestACallWithNoKeyIsNotRepeatedOnceItHasBeenSent(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	server := &fake{}
	server.addJob = func(ctx context.Context) error {
		calls.Add(1)
		return server.crashDuring(ctx)
	}
	_, err := server.connect(t).AddJob(t.Context(), &broodv1.AddJobRequest{})
	require.ErrorIs(t, err, client.ErrUnavailable)
	assert.True(t, failureOf(t, err).Uncertain)
	assert.EqualValues(t, 1, calls.Load())
}

func TestACallWithNoKeyWaitsForAServerThatItHasNotReached(t *testing.T) {
	t.Parallel()
	server := &fake{t: t, url: refusingURL(t), addJob: func(context.Context) error { return nil }}
	c := client.NewWithLookup(func() (client.Server, error) {
		found, err := server.lookup()
		found.Expected = true
		return found, err
	})
	defer c.Close()
	var reports []error
	restartOnOutage := func(cause error) {
		reports = append(reports, cause)
		if cause != nil {
			server.start()
		}
	}
	_, err := c.WithOutageHandler(restartOnOutage).AddJob(t.Context(), &broodv1.AddJobRequest{})
	require.NoError(t, err)
	require.Len(t, reports, 2)
	assert.ErrorIs(t, reports[0], syscall.ECONNREFUSED)
	assert.NoError(t, reports[1])
}

func TestManyCallsRideOutARestartTogether(t *testing.T) {
	t.Parallel()
	const callers = 200
	var arrivals atomic.Int32
	server := &fake{}
	server.send = func(ctx context.Context, _ *broodv1.SendRequest) error {
		arrival := arrivals.Add(1)
		switch {
		case arrival < callers:
			<-ctx.Done()
			return ctx.Err()
		case arrival == callers:
			return server.crashDuring(ctx)
		}
		return nil
	}
	c := server.connect(t)
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			_, err := c.Send(t.Context(), &broodv1.SendRequest{})
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.EqualValues(t, 2*callers, arrivals.Load())
}

func TestAServerThatWasNeverThereIsSoonGivenUp(t *testing.T) {
	t.Parallel()
	url := refusingURL(t)
	c, err := client.New(client.Server{URL: url})
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Send(t.Context(), &broodv1.SendRequest{})
	require.ErrorIs(t, err, client.ErrUnavailable)
	assert.EqualError(t, err, "nothing is running at "+url)
	assert.False(t, failureOf(t, err).Uncertain)
}

func TestGivingUpNamesTheKeyToRepeatWith(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 2)
	server := &fake{send: func(_ context.Context, request *broodv1.SendRequest) error {
		keys <- request.GetIdempotencyKey()
		return refuse(codes.Unavailable, "UNAVAILABLE")
	}}
	_, err := server.connect(t).WithPatience(0).Send(t.Context(), &broodv1.SendRequest{})
	require.Len(t, keys, 1)
	failure := failureOf(t, err)
	assert.True(t, failure.Uncertain)
	assert.Equal(t, <-keys, failure.IdempotencyKey)
}

func TestAnEndedContextOrAClosedClientEndsACall(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	onArrival := make(chan func(), 1)
	server := &fake{send: func(ctx context.Context, _ *broodv1.SendRequest) error {
		(<-onArrival)()
		<-ctx.Done()
		return nil
	}}
	c := server.connect(t)

	onArrival <- interrupt
	_, err := c.Send(ctx, &broodv1.SendRequest{})
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, failureOf(t, err).Uncertain)

	onArrival <- c.Close
	_, err = c.Send(t.Context(), &broodv1.SendRequest{})
	assert.ErrorIs(t, err, client.ErrClosed)
}

func TestARefusalKeepsItsReasonAndIsNotRepeated(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	server := &fake{send: func(context.Context, *broodv1.SendRequest) error {
		calls.Add(1)
		return refuse(codes.ResourceExhausted, "BUDGET")
	}}
	c := server.connect(t)
	_, err := c.Send(t.Context(), &broodv1.SendRequest{})
	assert.ErrorIs(t, err, client.ErrBudget)
	assert.NotErrorIs(t, err, client.ErrQueueFull)
	assert.EqualError(t, err, "refused")
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.False(t, failureOf(t, err).Uncertain)

	_, err = c.Send(t.Context(), &broodv1.SendRequest{Text: "\xff"})
	assert.ErrorContains(t, err, "UTF-8")
	assert.NotErrorIs(t, err, client.ErrUnavailable)
	assert.EqualValues(t, 1, calls.Load())
}

func TestTheTokenGoesOverTLSOnlyToATrustedServer(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	headers := make(chan []string, 2)
	server := &fake{t: t, send: func(ctx context.Context, _ *broodv1.SendRequest) error {
		headers <- metadata.ValueFromIncomingContext(ctx, "authorization")
		return nil
	}}
	server.start(grpc.Creds(credentials.NewServerTLSFromCert(&donor.TLS.Certificates[0])))
	send := func(config *tls.Config) error {
		url := strings.Replace(server.url, "http", "https", 1)
		c, err := client.New(client.Server{URL: url, Token: "t", TLS: config})
		require.NoError(t, err)
		defer c.Close()
		_, err = c.WithPatience(0).Send(t.Context(), &broodv1.SendRequest{})
		return err
	}
	assert.ErrorContains(t, send(nil), "certificate")
	assert.Empty(t, headers)

	authorities := x509.NewCertPool()
	authorities.AddCert(donor.Certificate())
	require.NoError(t, send(&tls.Config{RootCAs: authorities}))
	assert.Equal(t, []string{"Bearer t"}, <-headers)
}

func TestNewRefusesAServerThatItCannotHonour(t *testing.T) {
	t.Parallel()
	urls := []string{"", "localhost:1", "ftp://localhost", "http://u:secret@localhost", "http://localhost/v1"}
	for _, url := range urls {
		_, err := client.New(client.Server{URL: url})
		require.ErrorContains(t, err, "http://HOST:PORT", url)
		assert.NotContains(t, err.Error(), "secret")
	}
	_, err := client.New(client.Server{URL: "http://localhost", TLS: &tls.Config{}})
	assert.ErrorContains(t, err, "https://")
}

func TestEventsResumeFromTheCursorAndYieldEachMessageOnce(t *testing.T) {
	t.Parallel()
	event := func(cursor string, seq int32) *broodv1.WatchResponse {
		return &broodv1.WatchResponse{Cursor: cursor, Messages: []*broodv1.Message{{RunId: "r", Seq: seq}}}
	}
	received := make(chan struct{})
	server := &fake{}
	server.watch = func(request *broodv1.WatchRequest, stream broodv1.BroodService_WatchServer) error {
		if request.GetCursor() == "a" {
			return errors.Join(stream.Send(event("", 1)), stream.Send(event("b", 2)))
		}
		assert.NoError(t, stream.Send(event("a", 0)))
		assert.NoError(t, stream.Send(event("", 1)))
		<-received
		return server.crashDuring(stream.Context())
	}
	var seqs []int32
	for event, err := range server.connect(t).Events(t.Context(), &broodv1.WatchRequest{Id: "r"}) {
		require.NoError(t, err)
		for _, message := range event.GetMessages() {
			seqs = append(seqs, message.GetSeq())
			if len(seqs) == 2 {
				close(received)
			}
		}
	}
	assert.Equal(t, []int32{0, 1, 2}, seqs)
}

func TestEventsEndWithARefusalOrWhenTheirReaderLeaves(t *testing.T) {
	t.Parallel()
	left := make(chan struct{})
	server := &fake{watch: func(request *broodv1.WatchRequest, stream broodv1.BroodService_WatchServer) error {
		if request.GetId() == "unknown" {
			return refuse(codes.NotFound, "NOT_FOUND")
		}
		assert.NoError(t, stream.Send(&broodv1.WatchResponse{}))
		<-stream.Context().Done()
		close(left)
		return nil
	}}
	c := server.connect(t)
	var errs []error
	for _, err := range c.Events(t.Context(), &broodv1.WatchRequest{Id: "unknown"}) {
		errs = append(errs, err)
	}
	require.Len(t, errs, 1)
	assert.ErrorIs(t, errs[0], client.ErrNotFound)

	for _, err := range c.Events(t.Context(), &broodv1.WatchRequest{Id: "live"}) {
		require.NoError(t, err)
		break
	}
	<-left
}

func TestItemsFetchOnlyThePagesThatAreRead(t *testing.T) {
	t.Parallel()
	var fetched atomic.Int32
	server := &fake{listRuns: func(request *broodv1.ListRunsRequest) (*broodv1.ListRunsResponse, error) {
		fetched.Add(1)
		token := request.GetPageToken()
		if token == ">>" {
			return nil, refuse(codes.InvalidArgument, "INVALID_ARGUMENT")
		}
		runs := []*broodv1.Run{{Id: token + "a"}, {Id: token + "b"}}
		return &broodv1.ListRunsResponse{Runs: runs, NextPageToken: token + ">"}, nil
	}}
	list := server.connect(t).ListRuns
	runs := client.Items(t.Context(), list, &broodv1.ListRunsRequest{}, (*broodv1.ListRunsResponse).GetRuns)
	for _, err := range runs {
		require.NoError(t, err)
		break
	}
	assert.EqualValues(t, 1, fetched.Load())

	var ids []string
	var lastErr error
	for run, err := range runs {
		ids = append(ids, run.GetId())
		lastErr = err
	}
	assert.Equal(t, []string{"a", "b", ">a", ">b", ""}, ids)
	assert.ErrorIs(t, lastErr, client.ErrInvalidArgument)
}

func TestTheClientNeedsLittleMoreThanGRPC(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}").Output()
	require.NoError(t, err)
	allowed := strings.Join([]string{
		`github\.com/brood-agents/brood/(client|gen/brood/v1)$`,
		`github\.com/grpc-ecosystem/grpc-gateway/`,
		`github\.com/planetscale/vtprotobuf/`,
		`golang\.org/x/(net|sys|text)/`,
		`google\.golang\.org/(grpc|protobuf|genproto)`,
	}, "|")
	require.NotEmpty(t, out)
	for dependency := range strings.FieldsSeq(string(out)) {
		assert.Regexp(t, "^("+allowed+")", dependency)
	}
}
