package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/brood-agents/brood/internal/uid"
)

const (
	keyBytes = 32
	// sealedPrefix starts a stored secret, which has the form sealed:KEY:BASE64.
	sealedPrefix = "sealed:"

	// Unwrapped is the opener of a key that is stored as it is. A migration, which
	// has no outside secret, leaves one so. The first vault to see it wraps it.
	Unwrapped = "none"
)

var errDamaged = errors.New("the webhook's stored secret is damaged")

// A Key encrypts secrets. Its form, and that of what it seals, are stored, and so never change.
type Key struct {
	ID       string // sorts by age
	Material []byte
}

// NewKey returns a random key.
func NewKey() Key {
	key := Key{ID: uid.New(), Material: make([]byte, keyBytes)}
	rand.Read(key.Material)
	return key
}

// Seal encrypts a secret. No secret stays none.
func (k Key) Seal(secret string) string {
	if secret == "" {
		return ""
	}
	sealed := cipherFor(k.Material, "secrets").Seal(nil, nil, []byte(secret), nil)
	return sealedPrefix + k.ID + ":" + base64.RawStdEncoding.EncodeToString(sealed)
}

// splitSealed returns the id of the key that sealed a secret, and the encrypted bytes.
func splitSealed(sealed string) (keyID string, encrypted []byte, err error) {
	keyID, encoded, _ := strings.Cut(strings.TrimPrefix(sealed, sealedPrefix), ":")
	encrypted, err = base64.RawStdEncoding.DecodeString(encoded)
	if err != nil || !strings.HasPrefix(sealed, sealedPrefix) {
		return "", nil, errDamaged
	}
	return keyID, encrypted, nil
}

func (k Key) decrypt(encrypted []byte) (string, error) {
	secret, err := cipherFor(k.Material, "secrets").Open(nil, nil, encrypted, nil)
	if err != nil {
		return "", errDamaged
	}
	return string(secret), nil
}

// signingSecret is in the form of Standard Webhooks. One project's tells nothing of another's.
func (k Key) signingSecret(project string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(derive(k.Material, "signing for "+project))
}

// wrap encrypts the key itself with an outside secret.
func (k Key) wrap(secret string) []byte {
	return cipherFor([]byte(secret), "wrapping "+k.ID).Seal(nil, nil, k.Material, nil)
}

func unwrap(id string, wrapped []byte, secret string) (_ Key, opened bool) {
	material, err := cipherFor([]byte(secret), "wrapping "+id).Open(nil, nil, wrapped, nil)
	return Key{ID: id, Material: material}, err == nil
}

// derive gives each purpose a key of its own.
func derive(secret []byte, purpose string) []byte {
	return must(hkdf.Key(sha256.New, secret, nil, "brood vault: "+purpose, keyBytes))
}

func cipherFor(secret []byte, purpose string) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(derive(secret, purpose)))))
}

// must is for calls that fail only on a wrong size of key.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
