package store

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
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

// UserID returns the id of exactly this user, or "" if there is none.
func (s *Store) UserID(ctx context.Context, user rights.User) (string, error) {
	id, err := optional(s.Queries.UserID(ctx, searchable(user.Name), user.Project, column.UserKind(user.Kind)))
	return id.String(), err
}

// FindUser returns the rights of the user in a project who has this name, or else this id. Of
// several with the name, it takes the one that a request's field user would mean, if there is one.
func (s *Store) FindUser(ctx context.Context, project, nameOrID string) (*storev1.Rights, error) {
	rows, err := s.Queries.UsersCalled(ctx, searchable(project), column.UUID(nameOrID), searchable(nameOrID))
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || !showsProject(ctx, project) {
		return nil, noSuchUser(project, nameOrID)
	}
	var choices []string
	for _, row := range rows {
		found := rightsOfRow(row)
		if len(rows) == 1 || found.GetUserId() == nameOrID || found.GetUserKind() == rights.KindNamed {
			return found, nil
		}
		choices = append(choices, row.Kind+" "+found.GetUserId())
	}
	return nil, refusal.New(refusal.Invalid, "several users are called %.64q; give one's id (%s)",
		nameOrID, strings.Join(choices, ", "))
}

func showsProject(ctx context.Context, project string) bool {
	return !isScoped(ctx) || scopeOf(ctx).Project == project
}

func noSuchUser(project, nameOrID string) error {
	return refusal.New(refusal.NotFound, "the project %.64q has no user %.64q", project, nameOrID)
}

func rightsOfRow(row queries.UsersCalledRow) *storev1.Rights {
	user := rights.User{Project: row.Project, Kind: column.ParseUserKind(row.Kind), Name: row.Name}
	return user.Rights(row.ID.String())
}

// Users lists the users of a project, or of all if that is empty, by name.
func (s *Store) Users(ctx context.Context, project string, page Page) ([]*broodv1.User, string, error) {
	w := &where{scoped: true}
	w.and("kind NOT IN ('operator', 'retired')")
	w.equal("project", project)
	w.equal("project", scopeOf(ctx).Project)
	if page.Token != "" {
		id, name, _ := strings.Cut(page.Token, " ")
		if !column.UUID(id).Valid {
			return nil, "", page.badToken()
		}
		w.and("name >= ? AND (name, id) > (?, ?)", searchable(name), searchable(name), column.UUID(id))
	}
	scan := func(row pgx.CollectableRow) (*broodv1.User, error) {
		user := &broodv1.User{}
		var createdAt time.Time
		err := row.Scan(&user.Id, &user.Project, &user.Kind, &user.Name, &createdAt, &user.StoredBytes)
		user.CreatedAt = timestamppb.New(createdAt)
		return user, err
	}
	token := func(user *broodv1.User) string { return user.GetId() + " " + user.GetName() }
	sql := "SELECT id::text, project, kind, name, created_at, stored_bytes FROM users" + w.String()
	return readPage(ctx, s, page, scan, token, sql+" ORDER BY name, users.id", w)
}
