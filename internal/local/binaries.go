package local

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const oldestMajor = 14

// downloads are the builds that can be fetched, newest first.
var downloads = []embedded.PostgresVersion{embedded.V18, embedded.V17, embedded.V16, embedded.V15}

// findBinaries returns a folder that holds postgres and initdb of the given
// major version, or of any that will do if major is 0.
func findBinaries(ctx context.Context, major int) (string, error) {
	otherMajor := 0
	for _, bin := range installed() {
		found := majorOf(ctx, bin)
		if found < oldestMajor {
			continue
		}
		if major == 0 || found == major {
			return bin, nil
		}
		otherMajor = found
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	// Someone who installed Postgres has chosen not to have it downloaded.
	cacheOnly := otherMajor != 0
	bin, err := download(ctx, major, cacheOnly)
	switch {
	case err == nil:
		return bin, checkDownload(ctx, bin)
	case otherMajor != 0:
		return "", fmt.Errorf("the data was made by PostgreSQL %d, but version %d is installed; "+
			"install version %[1]d beside it, convert the data with pg_upgrade, or use a new data folder",
			major, otherMajor)
	}
	return "", fmt.Errorf("PostgreSQL %d or later is not installed, and the download failed (%w); "+
		"install it with `%s`, or set BROOD_DATABASE_URL", max(major, oldestMajor), err, installCommand())
}

func installCommand() string {
	if runtime.GOOS == "darwin" {
		return "brew install postgresql@18"
	}
	return "sudo apt-get install postgresql"
}

// checkDownload says what to do about a build that this system cannot load, as when its C library is too old.
func checkDownload(ctx context.Context, bin string) error {
	out, err := versionCommand(ctx, bin).CombinedOutput()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	cause, _, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	if cause == "" {
		cause = err.Error()
	}
	return fmt.Errorf("the downloaded Postgres does not run on this system, whose libraries may be too old for it "+
		"(%s); install PostgreSQL %d or later from the system's packages, as with `%s`, or set BROOD_DATABASE_URL",
		cause, oldestMajor, installCommand())
}

func versionCommand(ctx context.Context, bin string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version")
	isolate(cmd, unprivileged())
	return cmd
}

// installed lists the folders that hold an initdb: the one on PATH, then those of packages, newest first.
func installed() []string {
	var found []string
	onPath, err := exec.LookPath("initdb")
	if err == nil {
		onPath, err = filepath.EvalSymlinks(onPath)
	}
	if err == nil {
		found = append(found, filepath.Dir(onPath))
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql[0-9]*",
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
		"/Applications/Postgres.app/Contents/Versions/*/bin",
	} {
		paths, _ := filepath.Glob(pattern + "/initdb")
		for _, path := range slices.Backward(paths) {
			found = append(found, filepath.Dir(path))
		}
	}
	return found
}

// majorOf returns the major version in bin, or 0 if the account that would run it cannot.
func majorOf(ctx context.Context, bin string) (major int) {
	out, _ := versionCommand(ctx, bin).Output()
	_, _ = fmt.Sscanf(string(out), "postgres (PostgreSQL) %d", &major)
	return major
}

// download fetches a build with a pinned checksum into a cache, unless it is there already.
func download(ctx context.Context, major int, cacheOnly bool) (string, error) {
	i := slices.IndexFunc(downloads, func(v embedded.PostgresVersion) bool {
		return major == 0 || strings.HasPrefix(string(v), fmt.Sprint(major, "."))
	})
	if i < 0 {
		return "", fmt.Errorf("there is no build of version %d", major)
	}
	request := embedded.BinaryRequest{Version: downloads[i], GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	provider := embedded.DownloadProvider{Offline: true}
	root := os.Geteuid() == 0
	if root {
		// Root's own cache is closed to the account that runs Postgres.
		provider.CacheDir = "/var/cache/brood"
	}
	build, err := provider.Acquire(ctx, request)
	if err != nil && !cacheOnly {
		slog.Warn("PostgreSQL is not installed; downloading it, once", "version", request.Version)
		provider.Offline = false
		build, err = provider.Acquire(ctx, request)
	}
	if err != nil {
		return "", err
	}
	// The lease only guards against pruning the cache, which brood never does.
	if build.Release != nil {
		err = build.Release()
	}
	if err == nil && root {
		err = openToAll(provider.CacheDir)
	}
	return filepath.Join(build.Dir, "bin"), err
}

// openToAll lets everyone read and run what its owner can below dir.
func openToAll(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		owner := info.Mode() & 0o500
		return os.Chmod(path, info.Mode()|owner>>3|owner>>6)
	})
}
