package client

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
)

// A stream gives its errors the form that other calls' have, and releases its connection when it ends.
type stream struct {
	grpc.ClientStream
	ctx     context.Context
	server  Server
	release func(err error)
}

func newStream(ctx context.Context, opened grpc.ClientStream, d *dialer, conn *connection) *stream {
	var once sync.Once
	release := func(err error) { once.Do(func() { d.release(conn, err) }) }
	// A reader that leaves early ends the context, and never sees an error.
	stop := context.AfterFunc(ctx, func() { release(nil) })
	return &stream{ClientStream: opened, ctx: ctx, server: conn.server, release: func(err error) {
		stop()
		release(err)
	}}
}

func (s *stream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == nil {
		return nil
	}
	if !errors.Is(err, io.EOF) {
		err = newError(s.ctx, err, s.server, true)
	}
	s.release(err)
	return err
}
