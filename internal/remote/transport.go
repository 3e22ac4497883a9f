package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/header"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/telemetry"
)

const maxAnswerBytes = 16 << 20

// A transport adds the headers to each request, those after a redirect too, and lets none leave the origin.
type transport struct {
	origin  string
	headers map[string]config.Secret
	silence *silence
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if config.Origin(req.URL) != t.origin {
		return nil, fmt.Errorf("it redirects away from %s, and brood does not follow", t.origin)
	}
	if !t.silence.admits(time.Now()) {
		return nil, passingError{errSilent}
	}
	req = req.Clone(req.Context())
	run, _ := req.Context().Value(runKey{}).(Run)
	if run.TraceID != "" {
		req.Header.Set("Traceparent", fmt.Sprintf("00-%s-%s-01", run.TraceID, telemetry.RunSpan(run.ID)))
	}
	if run.UserID != "" && run.UserID != rights.OperatorID {
		req.Header.Set(header.User, run.UserID)
	}
	for name, value := range t.headers {
		req.Header.Set(name, string(value))
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	t.silence.note(err, time.Now())
	if err != nil {
		return nil, passingError{err}
	}
	if isBusy(resp.StatusCode) {
		resp.Body.Close()
		return nil, passingError{fmt.Errorf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswerBytes)
	return resp, nil
}

func isBusy(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// A passingError is one after which the same request may yet succeed.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// MayPass reports whether an error is the network's, or that of a server which is down or busy.
func MayPass(err error) bool {
	_, unanswered := errors.AsType[passingError](err)
	_, wasReset := errors.AsType[*net.OpError](err)
	wasCut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
	return unanswered || wasReset || wasCut
}

// MayPassOnRepeat is MayPass for a request that does no harm twice. For that the server's own faults count too.
func MayPassOnRepeat(err error) bool {
	return MayPass(err) || errors.Is(err, sdk.ErrInternalError) || errors.Is(err, sdk.ErrServerError)
}
