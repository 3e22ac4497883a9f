// Package vault keeps webhooks' secrets out of the database and its backups.
//
// The router seals a secret before anything stores it, and the announcer opens it to sign. Both use a random key
// that is in the database too, but only wrapped: once with the API token, and once with the secret of each
// machine's data folder, or with BROOD_VAULT_KEY. A process needs any one of those, and wraps the key with the others
// that it has. So processes that share only the token agree, a backup opens on a new machine with the same token,
// and the token can change without a secret being lost.
package vault

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/config"
)

const (
	tokenOpener = "token"
	// minTokenBytes keeps a dump from being a means to guess a short token.
	minTokenBytes = 16

	checkTokenEvery = 250 * time.Millisecond
	// syncEvery is how soon a key is seen that another process has made or wrapped anew.
	syncEvery   = 10 * time.Second
	syncTimeout = 5 * time.Second
)

// ErrLocked means that this process has no secret that opens the key that is needed.
var ErrLocked = errors.New("this process cannot open the key to webhooks' secrets: " +
	"give it the router's API token, data folder or BROOD_VAULT_KEY")

// Database is what a vault needs of the store.
type Database interface {
	WithVaultKeys(ctx context.Context, change func(*queries.Queries, []queries.VaultKey) error) error
}

// A Vault is safe for concurrent use.
type Vault struct {
	DB    Database
	Log   *slog.Logger
	Token func() config.Secret
	// LocalSecret is BROOD_VAULT_KEY or the data folder's. It may be empty.
	LocalSecret config.Secret
	// MakesKeys lets it make a new key if it can open none. Only a router does, as it must be able to seal.
	MakesKeys bool

	mu          sync.Mutex
	keys        map[string]Key // those that it has opened, by id
	syncedToken config.Secret
	syncedAt    time.Time
}

// Seal encrypts a secret for storage. No secret stays none.
func (v *Vault) Seal(ctx context.Context, secret string) (string, error) {
	if secret == "" {
		return "", nil
	}
	key, err := v.key(ctx, "")
	if err != nil {
		return "", err
	}
	return key.Seal(secret), nil
}

// Open undoes Seal.
func (v *Vault) Open(ctx context.Context, sealed string) (string, error) {
	if sealed == "" {
		return "", nil
	}
	id, encrypted, err := splitSealed(sealed)
	if err != nil {
		return "", err
	}
	key, err := v.key(ctx, id)
	if err != nil {
		return "", err
	}
	return key.decrypt(encrypted)
}

// SigningSecret returns the secret for those of a project's webhooks that have none of their own.
func (v *Vault) SigningSecret(ctx context.Context, project string) (string, error) {
	key, err := v.key(ctx, "")
	if err != nil {
		return "", err
	}
	return key.signingSecret(project), nil
}

// key returns the key with an id, or the oldest if that is empty. It reads the database only if it lacks that key.
func (v *Vault) key(ctx context.Context, id string) (Key, error) {
	key, isOpen := v.openKey(id)
	if isOpen {
		return key, nil
	}
	err := v.sync(ctx)
	if err != nil {
		return Key{}, err
	}
	key, isOpen = v.openKey(id)
	if !isOpen {
		return Key{}, ErrLocked
	}
	return key, nil
}

func (v *Vault) openKey(id string) (_ Key, isOpen bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if id == "" && len(v.keys) > 0 {
		id = slices.Min(slices.Collect(maps.Keys(v.keys)))
	}
	key, isOpen := v.keys[id]
	return key, isOpen
}

// Run keeps the stored keys wrapped with this process's secrets, until ctx ends.
func (v *Vault) Run(ctx context.Context) {
	ticker := time.NewTicker(checkTokenEvery)
	defer ticker.Stop()
	for {
		if v.syncIsDue() {
			_ = v.sync(ctx) // it is tried again, and whoever needs a key meanwhile gets the error
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (v *Vault) syncIsDue() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.Token() != v.syncedToken || time.Since(v.syncedAt) > syncEvery
}

// openers returns this process's outside secrets, by the names under which keys are wrapped with them.
// The token has one name whatever its value, so that a new token's wrapping replaces the old one's.
func (v *Vault) openers(token config.Secret) map[string]string {
	openers := map[string]string{}
	if v.LocalSecret != "" {
		fingerprint := derive([]byte(v.LocalSecret), "fingerprint")[:8]
		openers["local:"+hex.EncodeToString(fingerprint)] = string(v.LocalSecret)
	}
	if len(token) >= minTokenBytes || len(openers) == 0 {
		openers[tokenOpener] = string(token)
	}
	return openers
}

// sync opens every stored key that it can, and wraps all that it holds with each of its secrets.
func (v *Vault) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	token := v.Token()
	openers := v.openers(token)
	keys := v.copyOfKeys()
	replaced := false
	err := v.DB.WithVaultKeys(ctx, func(q *queries.Queries, stored []queries.VaultKey) error {
		openStored(stored, openers, keys)
		replaced = len(keys) == 0 && v.MakesKeys
		if replaced {
			key := NewKey()
			keys[key.ID] = key
		}
		return rewrap(ctx, q, stored, openers, keys)
	})
	if err != nil {
		return err
	}
	if replaced {
		v.Log.Warn("the key to webhooks' secrets cannot be opened, so there is a new one; for the stored " +
			"secrets and the old signing secret, bring back the earlier API token, data folder or BROOD_VAULT_KEY")
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.Copy(keys, v.keys) // another sync may have ended meanwhile
	v.keys = keys
	v.syncedToken = token
	v.syncedAt = time.Now()
	return nil
}

func (v *Vault) copyOfKeys() map[string]Key {
	v.mu.Lock()
	defer v.mu.Unlock()
	keys := map[string]Key{}
	maps.Copy(keys, v.keys)
	return keys
}

// openRow unwraps a stored key, if its opener is among these.
func openRow(row queries.VaultKey, openers map[string]string) (_ Key, opened bool) {
	if row.Opener == Unwrapped {
		return Key{ID: row.ID, Material: row.Wrapped}, true
	}
	secret, known := openers[row.Opener]
	if !known {
		return Key{}, false
	}
	return unwrap(row.ID, row.Wrapped, secret)
}

func openStored(stored []queries.VaultKey, openers map[string]string, into map[string]Key) {
	for _, row := range stored {
		key, opened := openRow(row, openers)
		if opened {
			into[key.ID] = key
		}
	}
}

// rewrap writes only what is missing, and removes the forms of these keys that must not stay.
func rewrap(
	ctx context.Context, q *queries.Queries, stored []queries.VaultKey, openers map[string]string, keys map[string]Key,
) error {
	type wrapping struct{ keyID, opener string }
	isStored := map[wrapping]bool{}
	for _, row := range stored {
		_, opened := openRow(row, openers)
		isStored[wrapping{row.ID, row.Opener}] = opened
		_, isHeld := keys[row.ID]
		underOldToken := row.Opener == tokenOpener && isHeld && !opened
		if row.Opener == Unwrapped || underOldToken {
			err := q.DeleteVaultKey(ctx, row.ID, row.Opener)
			if err != nil {
				return err
			}
		}
	}
	for _, key := range keys {
		for opener, secret := range openers {
			if isStored[wrapping{key.ID, opener}] {
				continue
			}
			err := q.PutVaultKey(ctx, key.ID, opener, key.wrap(secret))
			if err != nil {
				return err
			}
		}
	}
	return nil
}
