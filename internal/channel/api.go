package channel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/retryafter"
)

const (
	// MaxImageBytes is what fits the 5 MB that model providers take, once it is in base64.
	MaxImageBytes  = 3_750_000
	maxAnswerBytes = 16 << 20
	maxErrorBytes  = 500
	callTimeout    = 45 * time.Second // above a long poll
	// userAgent has the form that Discord demands. The other platforms take any.
	userAgent = "DiscordBot (https://github.com/brood-agents/brood, 1)"
)

// An Error is a call that failed.
type Error struct {
	Message string
	// Temporary says that the same call may work later, though not before RetryAfter.
	Temporary  bool
	RetryAfter time.Duration
	// OneChat says that RetryAfter holds for the conversation that was written to. Otherwise the whole account waits.
	OneChat bool
}

func (e *Error) Error() string { return e.Message }

// AsError returns the Error in err's chain. Any other error counts as a temporary one.
func AsError(err error) *Error {
	known, ok := errors.AsType[*Error](err)
	if ok {
		return known
	}
	return &Error{Message: record.Clean(err.Error()), Temporary: true}
}

// An API calls a platform's JSON API as one account.
type API struct {
	config.Connection
	Authorization string
	Method        string // in place of GET, for a call with no body
	// Explain adds to e what the body of an answer says went wrong, and reports whether it says so.
	// It sees every answer, since some platforms send errors with status 200.
	Explain func(body []byte, e *Error) bool
}

// A payload is the body of a POST.
type payload struct {
	mediaType string
	data      []byte
}

// Call sends in as JSON, or makes a GET if it is nil, and decodes the answer into out unless that is nil.
func (a API) Call(ctx context.Context, path string, in, out any) error {
	if in == nil {
		return a.exchange(ctx, path, nil, out)
	}
	data, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return a.exchange(ctx, path, &payload{"application/json; charset=utf-8", data}, out)
}

// Upload is Call with a multipart form, which has some fields and then a file in the field named fileField.
func (a API) Upload(ctx context.Context, path string, fields url.Values, fileField string, file File, out any) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body) // writing to a buffer cannot fail
	for name := range fields {
		_ = form.WriteField(name, fields.Get(name))
	}
	part, _ := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(fileField, file.Name)},
		"Content-Type":        {file.MediaType},
	})
	_, _ = part.Write(file.Data)
	_ = form.Close()
	return a.exchange(ctx, path, &payload{form.FormDataContentType(), body.Bytes()}, out)
}

// PostFile sends a file's bytes to an address that the platform has given out for them.
func (a API) PostFile(ctx context.Context, address string, file File) error {
	_, err := a.transfer(ctx, address, &payload{"application/octet-stream", file.Data}, maxAnswerBytes)
	return err
}

func (a API) exchange(ctx context.Context, path string, body *payload, out any) error {
	answer, err := a.request(ctx, a.APIURL+path, body, maxAnswerBytes)
	if err != nil {
		return err
	}
	failure := answer.asError()
	explained := a.Explain(answer.body, failure)
	if explained || !answer.ok() {
		return a.masked(failure)
	}
	if out == nil {
		return nil
	}
	err = json.Unmarshal(answer.body, out)
	if err != nil {
		return &Error{Message: "the platform's answer is not the JSON that was expected", Temporary: true}
	}
	return nil
}

// Download fetches an image.
func (a API) Download(ctx context.Context, address string) ([]byte, error) {
	return a.transfer(ctx, address, nil, MaxImageBytes)
}

// DownloadDocument fetches a document, which may be larger than an image.
func (a API) DownloadDocument(ctx context.Context, address string) ([]byte, error) {
	return a.transfer(ctx, address, nil, MaxFileBytes)
}

// transfer is a request whose answer is not the API's JSON.
func (a API) transfer(ctx context.Context, address string, body *payload, limit int64) ([]byte, error) {
	answer, err := a.request(ctx, address, body, limit)
	if err != nil {
		return nil, err
	}
	if !answer.ok() {
		return nil, answer.asError()
	}
	return answer.body, nil
}

type httpAnswer struct {
	status int
	header http.Header
	body   []byte
}

func (a httpAnswer) ok() bool { return a.status/100 == 2 }

// asError is what the status and headers say, should the answer be a failure.
func (a httpAnswer) asError() *Error {
	feishuWait := retryafter.Number(a.header.Get("X-Ogw-Ratelimit-Reset"), time.Second)
	return &Error{
		Message:    fmt.Sprint("HTTP ", a.status),
		Temporary:  retryafter.Passing(a.status),
		RetryAfter: max(retryafter.From(a.header), feishuWait),
	}
}

// request posts body, or makes a GET if it is nil. An answer with any status is no error.
func (a API) request(ctx context.Context, address string, body *payload, limit int64) (httpAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	method, content := cmp.Or(a.Method, http.MethodGet), io.Reader(nil)
	if body != nil {
		method, content = http.MethodPost, bytes.NewReader(body.data)
	}
	req, err := http.NewRequestWithContext(ctx, method, address, content)
	if err != nil {
		return httpAnswer{}, &Error{Message: "the URL or the token is not valid"}
	}
	req.Header.Set("User-Agent", userAgent)
	if body != nil {
		req.Header.Set("Content-Type", body.mediaType)
	}
	if a.Authorization != "" {
		req.Header.Set("Authorization", a.Authorization)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return httpAnswer{}, a.masked(unreachable(err))
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return httpAnswer{}, a.masked(unreachable(err))
	}
	if int64(len(data)) > limit {
		return httpAnswer{}, &Error{Message: fmt.Sprintf("it is larger than the limit of %d bytes", limit)}
	}
	return httpAnswer{resp.StatusCode, resp.Header, data}, nil
}

// unreachable leaves out the URL, which can hold a token.
func unreachable(err error) *Error {
	withURL, ok := errors.AsType[*url.Error](err)
	if ok {
		err = withURL.Err
	}
	return &Error{Message: err.Error(), Temporary: true}
}

// masked hides the account's tokens, in case the server has quoted the request.
func (a API) masked(e *Error) error {
	for _, secret := range []config.Secret{a.Token, a.AppToken, a.AppSecret} {
		if secret != "" {
			e.Message = strings.ReplaceAll(e.Message, string(secret), secret.String())
		}
	}
	e.Message = record.Clip(record.Clean(e.Message), maxErrorBytes)
	return e
}

// Dial opens a WebSocket.
func Dial(ctx context.Context, address string) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, address, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, unreachable(err)
	}
	conn.SetReadLimit(maxAnswerBytes)
	return conn, nil
}
