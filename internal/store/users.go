package store

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/internal/validate"
)

// RightsOf returns a user's rights with no further limit. It makes a user that is new.
func (s *Store) RightsOf(ctx context.Context, user rights.User) (*storev1.Rights, error) {
	if user == rights.OperatorUser {
		return rights.Operator(), nil
	}
	if err := validate.Key("user", user.Name); err != nil {
		return nil, err
	}
	if !utf8.ValidString(user.Name) {
		return nil, refusal.New(refusal.Invalid, "user is not valid UTF-8")
	}
	kind := column.UserKind(user.Kind)
	id, err := s.Queries.UserID(ctx, user.Name, user.Project, kind)
	if errors.Is(err, pgx.ErrNoRows) {
		id, err = s.Queries.AddUser(ctx, queries.AddUserParams{
			ID: column.UUID(uuid.NewString()), Project: user.Project, Kind: kind, Name: user.Name,
		})
	}
	if err != nil {
		return nil, err
	}
	return user.Rights(id.String()), nil
}

// FindUser returns the rights of the user in a project who has this id, or else this name. Of
// several with the name, it takes the one that a request's field user would mean, if there is one.
func (s *Store) FindUser(ctx context.Context, project, nameOrID string) (*storev1.Rights, error) {
	rows, err := s.Queries.UsersCalled(ctx, searchable(project), column.UUID(nameOrID), searchable(nameOrID))
	if err != nil {
		return nil, err
	}
	var choices []string
	for _, row := range rows {
		found := rightsOfRow(row)
		if len(rows) == 1 || found.GetUserId() == nameOrID || found.GetUserKind() == rights.KindNamed {
			return found, nil
		}
		choices = append(choices, row.Kind+" "+found.GetUserId())
	}
	shown := record.Clip(nameOrID, 64)
	if len(choices) == 0 {
		return nil, refusal.New(refusal.NotFound, "the project %q has no user %q", project, shown)
	}
	return nil, refusal.New(refusal.Invalid, "several users are called %q; give one's id (%s)",
		shown, strings.Join(choices, ", "))
}

func rightsOfRow(row queries.UsersCalledRow) *storev1.Rights {
	user := rights.User{Project: row.Project, Kind: column.ParseUserKind(row.Kind), Name: row.Name}
	return user.Rights(row.ID.String())
}

// ClearErased removes all that is stored of a user whom the scheduler has retired. It is safe to repeat.
func (s *Store) ClearErased(ctx context.Context, userID string) error {
	id := column.UUID(userID)
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		if _, err := q.LockRetiredUser(ctx, id); err != nil {
			_, err = optional(id, err) // with no row, it has been cleared
			return err
		}
		for _, remove := range []func(context.Context, pgtype.UUID) error{
			q.DeleteRunsOfUser, q.DeleteSessionsOfUser, q.DeleteRestOfUser,
		} {
			if err := remove(ctx, id); err != nil {
				return err
			}
		}
		return nil
	})
}
