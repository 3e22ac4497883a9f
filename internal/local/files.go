package local

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (
	loopback  = "127.0.0.1"
	account   = "brood" // the user name in Postgres and in NATS
	pollEvery = 10 * time.Millisecond
)

// access is how a server is reached. It is kept so that clients find the server again after a restart.
type access struct {
	Port     int    `json:"port"`
	Password string `json:"password"`
}

// loadAccess reads the file, or returns a new password and no port if there is none.
func loadAccess(path string) (access, error) {
	a, err := readJSON[access](path)
	if errors.Is(err, fs.ErrNotExist) {
		return access{Password: rand.Text()}, nil
	}
	if err == nil && a.Password == "" {
		err = fmt.Errorf("%s holds no password", path)
	}
	return a, err
}

func (a access) url(scheme string) *url.URL {
	return &url.URL{Scheme: scheme, User: url.UserPassword(account, a.Password), Host: hostPort(a.Port)}
}

func hostPort(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// freePort returns wanted if it is free and not 0, and otherwise another free port.
func freePort(wanted int) (int, error) {
	listener, err := net.Listen("tcp", hostPort(wanted))
	if err != nil && wanted != 0 {
		return freePort(0)
	}
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func isFree(port int) bool {
	free, _ := freePort(port)
	return free == port
}

func tryLock(file *os.File, how int) error {
	return syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writePrivate(path, append(data, '\n'), os.Rename)
}

// writePrivate writes a file with mode 0600, whole or not at all. The finished
// file is put in place by os.Rename, or by os.Link to keep one that exists.
func writePrivate(path string, data []byte, place func(from, to string) error) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	return place(file.Name(), path)
}
