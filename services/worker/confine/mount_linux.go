package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/workspace"
)

// splitHidden picks the hidden paths that a mount can cover, which leaves the
// folder around them free to take new files. The rest are left to Landlock.
func (l Limits) splitHidden() (rest *Limits, masked []string) {
	hidden := slices.Sorted(slices.Values(l.Hidden)) // parents first
	l.Hidden = nil
	for _, path := range hidden {
		_, err := os.Lstat(path)
		switch {
		case slices.ContainsFunc(masked, func(folder string) bool { return l.covers(folder, path) }):
		case err != nil || slices.Contains(l.granted(), path):
			l.Hidden = append(l.Hidden, path)
		default:
			masked = append(masked, path)
		}
	}
	return &l, masked
}

// covers says whether masking a folder hides a path, which it does not if a grant lies between them.
func (l *Limits) covers(folder, path string) bool {
	return workspace.Within(folder, path) && !inAny(l.grantsWithin(folder), path)
}

func inAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return workspace.Within(folder, path) })
}

func (l *Limits) grantsWithin(folder string) []string { return within(folder, l.granted()) }

// within returns those of the paths that are a folder or lie in it, parents first.
func within(folder string, paths []string) []string {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	return slices.DeleteFunc(paths, func(path string) bool { return !workspace.Within(folder, path) })
}

// mountView arranges the supervisor's own mount namespace. It covers what
// Landlock does not: modes, owners and times outside, and other processes.
func mountView(l *Limits, masked []string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("detaching the mounts: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	proc, err := copyTree("/proc")
	if err != nil {
		return fmt.Errorf("copying /proc: %w", err)
	}
	writableProc = fmt.Sprint("/proc/self/fd/", proc)
	if !slices.Contains(l.Write, "/") {
		if err := readOnlyBut(l.Write); err != nil {
			return err
		}
	}
	// Semaphores, such as Python's, need this folder. The command gets one of its own.
	const shm = "/dev/shm"
	if len(l.grantsWithin(shm)) == 0 && !inAny(l.granted(), shm) {
		err := unix.Mount("shm", shm, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "size=256m")
		if err == nil {
			l.Write = append(l.Write, shm)
		}
	}
	pinned := map[string]bool{"/": true}
	for _, hidden := range masked {
		if err := errors.Join(l.pin(filepath.Dir(hidden), pinned), l.mask(hidden)); err != nil {
			return fmt.Errorf("hiding %s: %w", hidden, err)
		}
	}
	return nil
}

func readOnlyBut(writable []string) error {
	writable = slices.Compact(slices.Sorted(slices.Values(writable)))
	copies, err := copyTrees(writable)
	if err != nil {
		return err
	}
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, readOnly); err != nil {
		return fmt.Errorf("making the mounts read-only: %w", err)
	}
	for _, path := range writable {
		if tree, ok := copies[path]; ok {
			if err := attach(tree, path); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return nil
}

// pin makes a folder and its parents mount points, which cannot be renamed.
// Otherwise one command could move a hidden file to where the next may read it.
func (l *Limits) pin(dir string, pinned map[string]bool) error {
	if pinned[dir] || !inAny(l.Write, filepath.Dir(dir)) {
		return nil
	}
	pinned[dir] = true
	if err := l.pin(filepath.Dir(dir), pinned); err != nil {
		return err
	}
	tree, err := copyTree(dir)
	if err != nil {
		return err
	}
	return attach(tree, dir)
}

// mask covers a folder with one that has only what is granted in it, and a file with one that cannot be opened.
func (l *Limits) mask(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return maskFolder(path, l.grantsWithin(path))
	}
	tree, err := copyTree(os.DevNull)
	if err != nil {
		return err
	}
	unusable := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, unusable); err != nil {
		return err
	}
	return attach(tree, path)
}

func maskFolder(folder string, granted []string) error {
	if len(granted) == 0 {
		return unix.Mount("hidden", folder, "tmpfs", unix.MS_RDONLY, "mode=0")
	}
	copies, err := copyTrees(granted)
	if err != nil {
		return err
	}
	if err := unix.Mount("hidden", folder, "tmpfs", 0, "mode=700"); err != nil {
		return err
	}
	for _, path := range granted {
		if tree, ok := copies[path]; ok {
			if err := errors.Join(makeMountPoint(path, isFolder(tree)), attach(tree, path)); err != nil {
				return err
			}
		}
	}
	return unix.MountSetattr(unix.AT_FDCWD, folder, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func makeMountPoint(path string, forFolder bool) error {
	if _, err := os.Lstat(path); err == nil { // it lies in what has been attached before
		return nil
	}
	if forFolder {
		return os.MkdirAll(path, 0o700)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
}

// copyTrees leaves out the paths that are missing.
func copyTrees(paths []string) (map[string]int, error) {
	copies := map[string]int{}
	for _, path := range paths {
		tree, err := copyTree(path)
		if err == nil {
			copies[path] = tree
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return copies, nil
}

func copyTree(path string) (int, error) {
	fd, err := openPath(path)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	return unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
}

func attach(tree int, path string) error {
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
