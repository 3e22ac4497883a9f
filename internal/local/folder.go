// Package local runs what brood needs on one machine with nothing installed
// first: a data folder, a Postgres of its own and an embedded NATS server.
package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// DefaultListen is where the API is served, and looked for, unless something says otherwise.
const DefaultListen = "127.0.0.1:18790"

// A Folder is the absolute path of a data folder.
type Folder string

// Addresses tell other processes how to reach a running `brood up`.
type Addresses struct {
	API         string `json:"api,omitempty"` // empty if it runs no router
	DatabaseURL string `json:"databaseUrl"`
	NATSURL     string `json:"natsUrl"`
	// Token is the one that its API asks for.
	Token string `json:"token,omitempty"`
	// CertFile is the API's certificate, if it serves TLS.
	CertFile string `json:"certFile,omitempty"`
	// Config is the absolute path of its config file, if it has one.
	Config string `json:"config,omitempty"`
}

// FindFolder returns the folder at path, or else at BROOD_DATA, or else in the default place.
func FindFolder(path string) (Folder, error) {
	if path == "" {
		path = os.Getenv("BROOD_DATA")
	}
	if path == "" && os.Geteuid() == 0 {
		path = "/var/lib/brood"
	}
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no place for the data folder (%w); give --data or BROOD_DATA", err)
		}
		path = filepath.Join(home, ".brood", "data")
	}
	path, err := filepath.Abs(path)
	return Folder(path), err
}

func (f Folder) file(name string) string { return filepath.Join(string(f), name) }

// Lock creates the folder and claims it until unlock is called or the process ends.
func (f Folder) Lock() (unlock func(), err error) {
	err = os.MkdirAll(string(f), 0o700)
	if err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	file, err := os.OpenFile(f.file("up.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	// Running holds the lock for a moment, and so does a process that has just been killed, so it is tried again.
	err = tryLock(file, syscall.LOCK_EX)
	for tries := 0; errors.Is(err, syscall.EWOULDBLOCK) && tries < 50; tries++ {
		time.Sleep(pollEvery)
		err = tryLock(file, syscall.LOCK_EX)
	}
	if err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			const advice = "stop it, or give this one its own --data"
			return nil, fmt.Errorf("another `brood up` is already running on %s; %s", f, advice)
		}
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return func() { file.Close() }, nil
}

// Running reports whether a process holds the folder's lock.
func (f Folder) Running() bool {
	file, err := os.Open(f.file("up.lock"))
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(tryLock(file, syscall.LOCK_SH), syscall.EWOULDBLOCK)
}

// Publish stores the addresses, for the folder's owner alone. They stay after
// the process ends, since the next one is likely to have the same.
func (f Folder) Publish(a Addresses) error { return writeJSON(f.file("up.json"), a) }

// Addresses returns what was last published, or fs.ErrNotExist if nothing was.
func (f Folder) Addresses() (Addresses, error) { return readJSON[Addresses](f.file("up.json")) }

// Token returns the folder's API token, or fs.ErrNotExist if it has none.
func (f Folder) Token() (string, error) { return f.secret("token") }

// EnsureToken is Token, but makes one if there is none.
func (f Folder) EnsureToken() (string, error) { return f.ensureSecret("token") }

// EnsureVaultSecret returns the folder's secret for package vault, and makes one if there is none.
func (f Folder) EnsureVaultSecret() (string, error) { return f.ensureSecret("vault-key") }

func (f Folder) secret(name string) (string, error) {
	text, err := os.ReadFile(f.file(name))
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(text))
	if secret == "" {
		return "", fmt.Errorf("%s is empty; remove it to have a new one made", f.file(name))
	}
	return secret, nil
}

// ensureSecret gives processes that race the same secret.
func (f Folder) ensureSecret(name string) (string, error) {
	secret, err := f.secret(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	err = writePrivate(f.file(name), []byte(rand.Text()+"\n"), os.Link)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("store %s: %w", f.file(name), err)
	}
	return f.secret(name)
}
