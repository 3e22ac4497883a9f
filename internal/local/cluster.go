package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// inheritedHome is how a child on Linux reaches the folder that it is given as
	// descriptor 3, even if its account may not enter the folders above it.
	inheritedHome = "/proc/self/fd/3"
	// shutdownPatience is how long an earlier server may take to shut down.
	shutdownPatience = 30 * time.Second
	maxLogBytes      = 8 << 20
)

// A cluster is the files of one Postgres server.
type cluster struct {
	dir          string // holds postgres.json, postgres.log and home
	home         string // belongs to the account that runs Postgres; holds data/
	homeForChild string // home, as that account reaches it
	bin          string
	runAs        *syscall.Credential // nil for this process's own account
	access       access
}

func (c *cluster) accessPath() string  { return filepath.Join(c.dir, "postgres.json") }
func (c *cluster) logPath() string     { return filepath.Join(c.dir, "postgres.log") }
func (c *cluster) pidPath() string     { return filepath.Join(c.home, "data", "postmaster.pid") }
func (c *cluster) versionPath() string { return filepath.Join(c.home, "data", "PG_VERSION") }

// openCluster finds binaries that fit the data in dir, and creates the data if there is none.
func openCluster(ctx context.Context, dir string) (*cluster, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	home := filepath.Join(dir, "postgres")
	c := &cluster{dir: dir, home: home, homeForChild: home, runAs: unprivileged()}
	err = os.MkdirAll(home, 0o700)
	if err != nil {
		return nil, err
	}
	if c.runAs != nil && exists(filepath.Dir(inheritedHome)) {
		c.homeForChild = inheritedHome
	}
	c.access, err = loadAccess(c.accessPath())
	if err != nil {
		return nil, err
	}
	major, err := c.dataVersion()
	if errors.Is(err, fs.ErrNotExist) {
		return c, c.create(ctx)
	}
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(c.accessPath())
	if err != nil {
		return nil, fmt.Errorf("the database's password is lost: %w", err)
	}
	err = c.runAsOwner()
	if err != nil {
		return nil, err
	}
	c.bin, err = findBinaries(ctx, major)
	return c, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// dataVersion returns the major version of the Postgres that made the data.
func (c *cluster) dataVersion() (int, error) {
	text, err := os.ReadFile(c.versionPath())
	if err != nil {
		return 0, err
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", c.versionPath(), err)
	}
	return major, nil
}

// runAsOwner matters only to root. Postgres runs only as the owner of its data, and never as root,
// so data that root owns is given away, and any other owner becomes the account to run as.
func (c *cluster) runAsOwner() error {
	if c.runAs == nil {
		return nil
	}
	info, err := os.Stat(c.versionPath())
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 {
		return c.handOver()
	}
	c.runAs = &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
	return nil
}

// handOver gives home, and all in it, to the account that runs Postgres.
func (c *cluster) handOver() error {
	if c.runAs == nil {
		return nil
	}
	return filepath.WalkDir(c.home, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(c.runAs.Uid), int(c.runAs.Gid))
	})
}

// create runs initdb beside the data's place, so that a start cut short leaves no half of it.
func (c *cluster) create(ctx context.Context) (err error) {
	c.bin, err = findBinaries(ctx, 0)
	if err != nil {
		return err
	}
	home, err := c.lockHome(ctx)
	if err != nil {
		return err
	}
	defer home.Close()
	draft := filepath.Join(c.home, "draft")
	password := filepath.Join(c.home, "password")
	defer os.Remove(password)
	err = errors.Join(
		os.RemoveAll(draft),
		os.Mkdir(draft, 0o700),
		writeJSON(c.accessPath(), c.access),
		writePrivate(password, []byte(c.access.Password), os.Rename),
		c.handOver(),
	)
	if err != nil {
		return err
	}
	initdb, err := c.run(home, "initdb",
		"--pgdata", c.homeForChild+"/draft",
		"--username", account,
		"--pwfile", c.homeForChild+"/password",
		"--auth", "scram-sha-256",
		"--encoding", "UTF8",
		"--locale", "C",
	)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		initdb.stop()
		return ctx.Err()
	case <-initdb.exited:
	}
	if initdb.err != nil {
		return c.failure("initdb", initdb)
	}
	return errors.Join(os.Rename(draft, filepath.Join(c.home, "data")), home.Sync())
}

// lockHome opens and locks home. Every process of a server inherits the lock, so
// getting it proves that the last of an earlier server is gone.
func (c *cluster) lockHome(ctx context.Context) (*os.File, error) {
	home, err := os.Open(c.home)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownPatience)
	defer cancel()
	for {
		err = tryLock(home, syscall.LOCK_EX)
		if err == nil {
			return home, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			home.Close()
			return nil, fmt.Errorf("another Postgres is still using %s: %w", c.home, err)
		}
		time.Sleep(pollEvery)
	}
}

// run starts one of Postgres's programs, with its output in the log.
func (c *cluster) run(home *os.File, program string, args ...string) (*child, error) {
	info, err := os.Stat(c.logPath())
	if err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(c.logPath(), c.logPath()+".old")
	}
	log, err := os.OpenFile(c.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	isolate(cmd, c.runAs)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.ExtraFiles = []*os.File{home}
	return startChild(cmd)
}

// failure explains an early exit by the end of the log.
func (c *cluster) failure(program string, ended *child) error {
	log, _ := os.ReadFile(c.logPath())
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-5):], "\n  ")
	if c.runAs != nil && c.homeForChild == c.home {
		tail += fmt.Sprintf("\nPostgres cannot run as root, so user %d must be able to reach %s", c.runAs.Uid, c.home)
	}
	return fmt.Errorf("%s ended (%s); the end of %s:\n  %s", program, fmt.Sprint(ended.err), c.logPath(), tail)
}

// startOnFreePort starts the server on its last port, or on another if that is taken.
func (c *cluster) startOnFreePort(ctx context.Context) (*child, error) {
	for {
		// An earlier server must let go of the port before it is judged taken.
		home, err := c.lockHome(ctx)
		if err != nil {
			return nil, err
		}
		c.removeStalePID()
		home.Close()
		c.access.Port, err = freePort(c.access.Port)
		if err != nil {
			return nil, err
		}
		err = writeJSON(c.accessPath(), c.access)
		if err != nil {
			return nil, err
		}
		server, err := c.start(ctx)
		if err == nil {
			return server, nil
		}
		// Try again only if another process took the port in between.
		if isFree(c.access.Port) || ctx.Err() != nil {
			return nil, err
		}
	}
}

// start starts the server and waits until it takes connections.
func (c *cluster) start(ctx context.Context) (*child, error) {
	home, err := c.lockHome(ctx)
	if err != nil {
		return nil, err
	}
	defer home.Close()
	c.removeStalePID()
	server, err := c.run(home, "postgres",
		"-D", c.homeForChild+"/data",
		"-h", loopback,
		"-p", strconv.Itoa(c.access.Port),
		"--unix_socket_directories=",
		"--jit=off",
		"--max_connections=300",
		"--log_checkpoints=off",
		// Statements and their values hold users' text, so these two keep them from the log.
		"--log_min_error_statement=panic",
		"--log_error_verbosity=terse",
	)
	if err != nil {
		return nil, err
	}
	for {
		stated := c.readPIDFile()
		if stated.ready && stated.pid == server.process.Pid {
			return server, nil
		}
		select {
		case <-ctx.Done():
			server.stop()
			return nil, ctx.Err()
		case <-server.exited:
			return nil, c.failure("postgres", server)
		case <-time.After(pollEvery):
		}
	}
}

// A pidFile is what a server says of itself in postmaster.pid. What a half-written file lacks is zero.
type pidFile struct {
	pid, port int
	ready     bool
}

func (c *cluster) readPIDFile() pidFile {
	const (
		pidLine    = 0
		portLine   = 3
		statusLine = 7
	)
	text, _ := os.ReadFile(c.pidPath())
	var lines [statusLine + 1]string
	copy(lines[:], strings.Split(string(text), "\n"))
	pid, _ := strconv.Atoi(lines[pidLine])
	port, _ := strconv.Atoi(lines[portLine])
	return pidFile{pid: pid, port: port, ready: strings.TrimSpace(lines[statusLine]) == "ready"}
}

// removeStalePID needs the lock on home. Postgres would refuse to start if a killed
// server's id were a zombie's or reused. A server started by hand, on another port, keeps its file.
func (c *cluster) removeStalePID() {
	port := c.readPIDFile().port
	if port == c.access.Port || port == 0 {
		_ = os.Remove(c.pidPath())
	}
}
