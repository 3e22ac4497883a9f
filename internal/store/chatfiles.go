package store

import (
	"context"
	"crypto/sha256"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// A ChatText is something that a run has written for a chat, and that may name files.
type ChatText struct{ UserID, RunID, Text string }

// A ChatFile is the content of such a file, or in words for the chat why there is none.
type ChatFile struct {
	Data  []byte
	Fault string
}

func digestOf(data []byte) []byte {
	digest := sha256.Sum256(data)
	return digest[:]
}

// KeepChatFile stores, for a week, what a path in a text stands for.
func (s *Store) KeepChatFile(ctx context.Context, in ChatText, path string, file ChatFile) error {
	row := queries.PutChatFileParams{
		UserID: column.UUID(in.UserID), RunID: column.UUID(in.RunID), Fault: file.Fault,
		PathSha256: digestOf([]byte(path)), TextSha256: digestOf([]byte(in.Text)),
	}
	if len(file.Data) > 0 {
		row.Sha256 = digestOf(file.Data)
		err := s.Queries.PutBlob(ctx, row.UserID, row.Sha256, file.Data)
		if err != nil {
			return err
		}
	}
	return s.Queries.PutChatFile(ctx, row)
}

// ChatFile returns what KeepChatFile has stored, or else the zero value.
func (s *Store) ChatFile(ctx context.Context, in ChatText, path string) (ChatFile, error) {
	row, err := optional(s.Queries.ChatFile(ctx, queries.ChatFileParams{
		UserID: column.UUID(in.UserID), RunID: column.UUID(in.RunID),
		PathSha256: digestOf([]byte(path)), TextSha256: digestOf([]byte(in.Text)),
	}))
	return ChatFile{Data: row.Data, Fault: row.Fault}, err
}
