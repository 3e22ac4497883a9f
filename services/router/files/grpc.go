package files

import (
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

const pieceBytes = 256 << 10

// GetFile implements FileService.
func (s *Server) GetFile(req *broodv1.GetFileRequest, stream broodv1.FileService_GetFileServer) error {
	at, entry, err := s.find(stream.Context(), req)
	if err != nil {
		return err
	}
	if entry.Kind != folder.File {
		return stream.Send(&broodv1.GetFileResponse{File: describe(entry)})
	}
	content, entry, err := s.Folders.Open(stream.Context(), at.folder, at.path)
	if err != nil {
		return err
	}
	defer content.Close()
	left := entry.Size - req.GetOffset()
	if req.GetOffset() < 0 || left < 0 {
		return refusal.New(refusal.Invalid, "offset must be from 0 to the file's size, %d", entry.Size)
	}
	if _, err := content.Seek(req.GetOffset(), io.SeekStart); err != nil {
		return err
	}
	for piece := (&broodv1.GetFileResponse{File: describe(entry)}); ; piece = new(broodv1.GetFileResponse) {
		piece.Data = make([]byte, min(left, pieceBytes))
		_, err := io.ReadFull(content, piece.Data)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return refusal.New(refusal.WrongState, "%q was changed while it was being sent", at.path)
		}
		if err != nil {
			return err
		}
		left -= int64(len(piece.Data))
		if err := stream.Send(piece); err != nil || left == 0 {
			return err
		}
	}
}

// PutFile implements FileService.
func (s *Server) PutFile(stream broodv1.FileService_PutFileServer) error {
	first, err := receive(stream)
	if errors.Is(err, io.EOF) {
		return refusal.New(refusal.Invalid, "the call ended before its first message")
	}
	if err != nil {
		return err
	}
	content := &pieceReader{stream: stream, size: first.Size, data: first.GetData()}
	file, err := s.put(stream.Context(), first, content)
	if err != nil {
		return err
	}
	return stream.SendAndClose(&broodv1.PutFileResponse{File: file})
}

func receive(stream broodv1.FileService_PutFileServer) (*broodv1.PutFileRequest, error) {
	piece, err := stream.Recv()
	if err == nil {
		noteTaken(stream.Context(), proto.Size(piece))
	}
	return piece, err
}

// A pieceReader reads the data of an upload.
type pieceReader struct {
	stream broodv1.FileService_PutFileServer
	size   *int64 // as announced
	data   []byte // what is left of the last piece
	read   int64
}

func (r *pieceReader) Read(buffer []byte) (int, error) {
	for len(r.data) == 0 {
		piece, err := receive(r.stream)
		if errors.Is(err, io.EOF) && r.size != nil && *r.size != r.read {
			return 0, refusal.New(refusal.Invalid, "size is %d, but %d bytes came", *r.size, r.read)
		}
		if err != nil {
			return 0, err
		}
		r.data = piece.GetData()
		piece.Data = nil
		if proto.Size(piece) > 0 {
			return 0, refusal.New(refusal.Invalid, "only the first message may have more than data")
		}
	}
	copied := copy(buffer, r.data)
	r.data = r.data[copied:]
	r.read += int64(copied)
	return copied, nil
}
