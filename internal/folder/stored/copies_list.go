package stored

import (
	"context"

	"github.com/brood-agents/brood/internal/folder"
)

// ListCopies implements folder.Copies.
func (s *Store) ListCopies(ctx context.Context) ([]folder.Copy, error) {
	rows, err := s.db.Queries.Copies(ctx)
	var copies []folder.Copy
	for _, row := range rows {
		id := folder.ID{UserID: row.UserID.String(), Name: row.Name}
		copies = append(copies, folder.Copy{ID: id, MadeAt: row.CreatedAt.Time})
	}
	return copies, err
}
