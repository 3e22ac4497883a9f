package model

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// smallBody is the size up to which a request is written in one piece with its headers.
const smallBody = 32 << 10

var smallBodies = sync.Pool{New: func() any { return new([smallBody]byte) }}

// An upload gives a request its body, and holds none of that once it is written. A call lasts
// for far longer. If the transport must send the body again, it is encoded again.
type upload struct {
	encode func() (*requestBody, error)
	// The transport writes headers by themselves unless it can see that the body is in memory.
	// So a small body is copied to buffer, and sent from inMemory.
	buffer     *[smallBody]byte
	inMemory   bytes.Reader
	isRepeated atomic.Bool
}

func (u *upload) attach(post *http.Request, body *requestBody) error {
	post.ContentLength = int64(body.size)
	post.GetBody = u.repeat
	if body.size > smallBody {
		post.Body = io.NopCloser(body)
		return nil
	}
	u.buffer = smallBodies.Get().(*[smallBody]byte)
	u.inMemory.Reset(u.buffer[:body.size])
	post.Body = io.NopCloser(&u.inMemory)
	_, err := io.ReadFull(body, u.buffer[:body.size])
	return err
}

func (u *upload) repeat() (io.ReadCloser, error) {
	u.isRepeated.Store(true)
	body, err := u.encode()
	return io.NopCloser(body), err
}

// written must be called by the goroutine that wrote the request. After a repeat, another may still be writing.
func (u *upload) written() {
	if !u.isRepeated.Load() && u.buffer != nil && u.inMemory.Len() == 0 {
		u.inMemory.Reset(nil)
		smallBodies.Put(u.buffer)
		u.buffer = nil
	}
}
