package files

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	// silenceTimeout is how long an upload may send nothing.
	silenceTimeout = time.Minute
	// maxReadAhead is above the largest message, which must fit for the upload to go on.
	maxReadAhead = 9 << 20
	// messageHeaderBytes is what gRPC sends before each message.
	messageHeaderBytes = 5
)

// An uploadBody fails once its sender has been silent for too long, or its request's context has ended.
type uploadBody struct {
	io.ReadCloser
	ctx     context.Context
	control *http.ResponseController
	armedAt time.Time
}

func bodyOf(w http.ResponseWriter, req *http.Request) *uploadBody {
	return &uploadBody{ReadCloser: req.Body, ctx: req.Context(), control: http.NewResponseController(w)}
}

func (b *uploadBody) Read(buffer []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, context.Cause(b.ctx)
	}
	if time.Since(b.armedAt) > time.Second { // in HTTP/2 it is too slow to do for each read
		b.armedAt = time.Now()
		_ = b.control.SetReadDeadline(b.armedAt.Add(silenceTimeout)) // it fails if the connection is gone
	}
	read, err := b.ReadCloser.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		return read, refusal.New(refusal.Invalid, "the upload broke off, and nothing was stored")
	}
	return read, err
}

// PaceUpload returns a gRPC request as it should be served. Within an http.Server, gRPC reads a body as fast as it
// comes and keeps what its handler has not taken yet, so a slow store would leave a whole upload in memory.
func PaceUpload(w http.ResponseWriter, req *http.Request) *http.Request {
	if req.URL.Path != broodv1.FileService_PutFile_FullMethodName {
		return req
	}
	closed, markClosed := context.WithCancel(req.Context())
	body := &pacedBody{body: bodyOf(w, req), taken: make(chan struct{}, 1), closed: closed, markClosed: markClosed}
	paced := req.WithContext(context.WithValue(req.Context(), pacedBodyKey{}, body))
	paced.Body = body
	return paced
}

type pacedBodyKey struct{}

// A pacedBody stays at most maxReadAhead ahead of the handler.
type pacedBody struct {
	body       io.ReadCloser
	ahead      atomic.Int64
	taken      chan struct{} // gets a value when ahead has fallen
	closed     context.Context
	markClosed context.CancelFunc
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	for b.ahead.Load() > maxReadAhead {
		select {
		case <-b.taken:
		case <-b.closed.Done():
			return 0, context.Cause(b.closed)
		}
	}
	read, err := b.body.Read(buffer)
	b.ahead.Add(int64(read))
	return read, err
}

func (b *pacedBody) Close() error {
	b.markClosed()
	return b.body.Close()
}

// noteTaken tells an upload's body that the handler has taken a message of this size.
func noteTaken(ctx context.Context, bytes int) {
	body := ctx.Value(pacedBodyKey{}).(*pacedBody)
	body.ahead.Add(-int64(bytes + messageHeaderBytes))
	select {
	case body.taken <- struct{}{}:
	default:
	}
}
