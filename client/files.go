package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const pieceBytes = 256 << 10

// Upload puts a file, whole or not at all. The request says where, and its Data is not used. For a directory or a
// link, content is nil. After an outage it starts again, if content is nil or an [io.Seeker] that can seek.
func (c *Client) Upload(
	ctx context.Context, request *broodv1.PutFileRequest, content io.Reader,
) (*broodv1.File, error) {
	if content == nil {
		content = strings.NewReader("")
	}
	rewind := rewinderOf(content)
	outage := &outage{caller: c.caller}
	defer outage.end()
	for {
		file, err := c.uploadOnce(ctx, request, content)
		if err == nil || !errors.Is(err, ErrUnavailable) || !rewind() {
			return file, err
		}
		if err := outage.wait(ctx, err); err != nil {
			return nil, err
		}
	}
}

// rewinderOf returns a function that takes content back to where it is now, and reports whether it could.
func rewinderOf(content io.Reader) func() bool {
	seeker, canSeek := content.(io.Seeker)
	if !canSeek {
		return func() bool { return false }
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	return func() bool {
		if err == nil {
			_, err = seeker.Seek(start, io.SeekStart)
		}
		return err == nil
	}
}

func (c *Client) uploadOnce(
	ctx context.Context, request *broodv1.PutFileRequest, content io.Reader,
) (*broodv1.File, error) {
	ctx, cancel := context.WithCancel(ctx) // which makes the server drop what it has, if content fails
	defer cancel()
	stream, err := c.PutFile(ctx)
	if err != nil {
		return nil, err
	}
	for piece := proto.CloneOf(request); ; piece = new(broodv1.PutFileRequest) {
		piece.Data, err = io.ReadAll(io.LimitReader(content, pieceBytes))
		if err != nil {
			return nil, fmt.Errorf("reading the content of %s: %w", request.GetPath(), err)
		}
		serverHasAnswered := stream.Send(piece) != nil
		if serverHasAnswered || len(piece.GetData()) < pieceBytes {
			answer, err := stream.CloseAndRecv()
			return answer.GetFile(), err
		}
	}
}

// Download writes a file's content, and returns its description. For a directory or a link it writes nothing.
// After an outage it goes on where it was, and fails with [ErrWrongState] if the file has changed meanwhile.
func (c *Client) Download(ctx context.Context, request *broodv1.GetFileRequest, to io.Writer) (*broodv1.File, error) {
	d := &download{request: proto.CloneOf(request), to: to}
	outage := &outage{caller: c.caller}
	defer outage.end()
	for {
		err := d.resume(ctx, c, outage)
		if err == nil {
			return d.file, nil
		}
		if err := outage.wait(ctx, err); err != nil {
			return nil, err
		}
	}
}

type download struct {
	request *broodv1.GetFileRequest // whose offset moves on
	to      io.Writer
	file    *broodv1.File
}

func (d *download) resume(ctx context.Context, c *Client, outage *outage) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.GetFile(ctx, d.request)
	if err != nil {
		return err
	}
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		outage.end()
		if d.file == nil {
			d.file = piece.GetFile()
		} else if piece.GetFile() != nil && !proto.Equal(piece.GetFile(), d.file) {
			message := d.file.GetPath() + " was changed while it was being fetched"
			return &Error{Reason: broodv1.ErrorReason_ERROR_REASON_WRONG_STATE, Message: message}
		}
		if _, err := d.to.Write(piece.GetData()); err != nil {
			return err
		}
		d.request.Offset += int64(len(piece.GetData()))
	}
}
