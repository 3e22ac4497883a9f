package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// endedKeysStay is how long a key is still listed once it has expired or been revoked.
const endedKeysStay = 7 * 24 * time.Hour

// selectKeys reads what scanKey takes.
const selectKeys = `SELECT id, name, role, project, agents, user_id,
	coalesce((SELECT u.name FROM users u WHERE u.id = keys.user_id), ''),
	daily_usd, user_daily_usd, maker_ids, created_at, expires_at, revoked_at FROM keys`

// A Key is an API key, without its secret.
type Key struct {
	*broodv1.Key
	UserID string // set if the key is only that user
}

func scanKey(row pgx.CollectableRow) (Key, error) {
	key := &broodv1.Key{}
	var role string
	var userID pgtype.UUID
	var createdAt, expiresAt, revokedAt pgtype.Timestamptz
	err := row.Scan(&key.Id, &key.Name, &role, &key.Project, &key.Agents, &userID, &key.User,
		&key.DailyCostUsd, &key.UserDailyCostUsd, &key.MakerIds, &createdAt, &expiresAt, &revokedAt)
	key.Role = record.ParseWord[broodv1.KeyRole](role)
	key.CreatedAt = timestampOf(createdAt)
	key.ExpiresAt = timestampOf(expiresAt)
	key.RevokedAt = timestampOf(revokedAt)
	return Key{Key: key, UserID: userID.String()}, err
}

func timestampOf(t pgtype.Timestamptz) *timestamppb.Timestamp {
	if !t.Valid {
		return nil
	}
	return timestamppb.New(t.Time)
}

// KeyLimits bound the live keys that are for one user and expire. Zero lifts a limit.
type KeyLimits struct{ PerUser, PerProject int64 }

// check holds a lock until the transaction ends, so that routers cannot pass a limit together.
func (limits KeyLimits) check(ctx context.Context, q *queries.Queries, key Key) error {
	if limits == (KeyLimits{}) {
		return nil
	}
	if err := q.Lock(ctx, "keys of "+key.GetProject()); err != nil {
		return err
	}
	live, err := q.CountShortLivedKeys(ctx, column.UUID(key.UserID), key.GetProject())
	const full = "this %s has %d live keys (limits.%[1]s.keys); use one again, revoke one, or let them end sooner"
	switch {
	case err != nil:
		return err
	case limits.PerUser > 0 && live.OfUser >= limits.PerUser:
		return refusal.New(refusal.Budget, full, "user", live.OfUser)
	case limits.PerProject > 0 && live.OfProject >= limits.PerProject:
		return refusal.New(refusal.Budget, full, "project", live.OfProject)
	default:
		return nil
	}
}

// AddKey stores a key with its entry in the audit log, and sets its time. It also clears out keys that ended long ago.
func (s *Store) AddKey(ctx context.Context, key Key, secretSHA256 []byte, actor string, limits KeyLimits) error {
	err := s.Queries.DeleteKeysThatEndedBefore(ctx, column.Time(time.Now().Add(-endedKeysStay)))
	if err != nil {
		return err
	}
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		if err := limits.check(ctx, q, key); err != nil {
			return err
		}
		createdAt, err := q.AddKey(ctx, queries.AddKeyParams{
			ID:           key.GetId(),
			SecretSha256: secretSHA256,
			Name:         key.GetName(),
			Role:         record.Word(key.GetRole()),
			Project:      key.GetProject(),
			Agents:       key.GetAgents(),
			UserID:       column.UUID(key.UserID),
			DailyUsd:     key.GetDailyCostUsd(),
			UserDailyUsd: key.GetUserDailyCostUsd(),
			MakerIds:     key.GetMakerIds(),
			ExpiresAt:    column.Timestamp(key.GetExpiresAt()),
		})
		if err != nil {
			return err
		}
		key.CreatedAt = timestampOf(createdAt)
		return addAuditEntry(ctx, q, &broodv1.AuditEntry{
			Actor:   actor,
			Action:  broodv1.AuditAction_AUDIT_ACTION_KEY_CREATED,
			Project: key.GetProject(),
			Subject: key.GetId(),
			Detail:  record.Word(key.GetRole()),
		})
	})
}

// KeyChain returns the key whose secret has this digest, after the keys that it comes from, oldest first.
// It is empty if there is no such key. It does not say whether they are live.
func (s *Store) KeyChain(ctx context.Context, secretSHA256 []byte) ([]Key, error) {
	return s.keyChain(ctx, "secret_sha256", secretSHA256)
}

// KeyChainOf is KeyChain for the key with this id.
func (s *Store) KeyChainOf(ctx context.Context, id string) ([]Key, error) {
	return s.keyChain(ctx, "id", id)
}

func (s *Store) keyChain(ctx context.Context, keyColumn string, value any) ([]Key, error) {
	inChain := " WHERE id = ANY ((SELECT k.maker_ids || k.id FROM keys k WHERE k." + keyColumn + " = $1)::text[])"
	return Collect(ctx, s, scanKey, selectKeys+inChain+" ORDER BY cardinality(maker_ids)", value)
}

// LiveKeys returns those of some keys that have not been revoked, expired or been erased with their user.
func (s *Store) LiveKeys(ctx context.Context, keyIDs []string) ([]string, error) {
	if len(keyIDs) == 0 {
		return nil, nil
	}
	return s.Queries.LiveKeyIDs(ctx, keyIDs)
}

// KeysAreLive reports whether LiveKeys has all of them, as it must for work under their rights to start later.
func (s *Store) KeysAreLive(ctx context.Context, keyIDs []string) (bool, error) {
	live, err := s.LiveKeys(ctx, keyIDs)
	anyEnded := slices.ContainsFunc(keyIDs, func(id string) bool { return !slices.Contains(live, id) })
	return !anyEnded, err
}

// visibleKeys selects the keys that a scope shows: its own key, and those that it made.
func visibleKeys(ctx context.Context) *where {
	scope := scopeOf(ctx)
	w := &where{scoped: true}
	w.equal("project", scope.Project)
	if scope.KeyID != "" {
		w.and("(id = ? OR maker_ids @> ARRAY[?::text])", scope.KeyID, scope.KeyID)
	}
	return w
}

// Keys lists keys, newest first.
func (s *Store) Keys(ctx context.Context, withEnded bool, page Page) ([]*broodv1.Key, string, error) {
	w := visibleKeys(ctx)
	if !withEnded {
		w.and("revoked_at IS NULL AND coalesce(expires_at > now(), true)")
	}
	if page.Token != "" {
		at, id, ok := parseTimeToken(page.Token)
		if !ok {
			return nil, "", page.badToken()
		}
		w.and("(created_at, id) < (?, ?)", at, searchable(id))
	}
	scan := func(row pgx.CollectableRow) (*broodv1.Key, error) {
		key, err := scanKey(row)
		return key.Key, err
	}
	token := func(key *broodv1.Key) string { return timeToken(key.GetCreatedAt().AsTime(), key.GetId()) }
	return readPage(ctx, s, page, scan, token, selectKeys+w.String()+" ORDER BY created_at DESC, id DESC", w)
}

func (s *Store) key(ctx context.Context, id string) (*broodv1.Key, error) {
	w := visibleKeys(ctx)
	w.and("id = ?", searchable(id))
	keys, err := Collect(ctx, s, scanKey, selectKeys+w.String(), w.args...)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		// The id is not quoted, as it may be a secret that was given by mistake.
		return nil, refusal.New(refusal.NotFound, "no key has that id")
	}
	return keys[0].Key, nil
}

// RevokeKey ends a key and those that it made, with an entry in the audit log, and returns it.
func (s *Store) RevokeKey(ctx context.Context, id, actor string) (*broodv1.Key, error) {
	key, err := s.key(ctx, id)
	if err != nil {
		return nil, err
	}
	err = s.inTransaction(ctx, func(q *queries.Queries) error {
		revoked, err := q.RevokeKeyAndThoseItMade(ctx, id)
		if err != nil || revoked == 0 {
			return err
		}
		return addAuditEntry(ctx, q, &broodv1.AuditEntry{
			Actor:   actor,
			Action:  broodv1.AuditAction_AUDIT_ACTION_KEY_REVOKED,
			Project: key.GetProject(),
			Subject: id,
		})
	})
	if err != nil {
		return nil, err
	}
	// A key that has revoked itself is still answered.
	return s.key(context.WithoutCancel(ctx), id)
}
