package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// FindErasedUser is FindUser for the user with this id or name who was erased last.
func (s *Store) FindErasedUser(ctx context.Context, project, nameOrID string) (*storev1.Rights, error) {
	row, err := s.Queries.ErasedUserCalled(ctx, searchable(project), column.UUID(nameOrID), searchable(nameOrID))
	if errors.Is(err, pgx.ErrNoRows) || !showsProject(ctx, project) {
		return nil, noSuchUser(project, nameOrID)
	}
	return rightsOfRow(queries.UsersCalledRow(row)), err
}

// ClearErased removes all that is stored of a user whom the scheduler has retired. It is safe to repeat.
func (s *Store) ClearErased(ctx context.Context, userID string) error {
	id := column.UUID(userID)
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		retired, err := optional(q.LockRetiredUser(ctx, id))
		if err != nil || !retired.Valid {
			return err
		}
		for _, remove := range []func(context.Context, pgtype.UUID) error{
			q.DeleteRunsOfUser, q.DeleteSessionsOfUser, q.DeletePromptsOfUser, q.DeleteRestOfUser,
		} {
			if err := remove(ctx, id); err != nil {
				return err
			}
		}
		return nil
	})
}
