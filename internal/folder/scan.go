package folder

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// readAhead is how many of a directory's subdirectories are being read while the first is visited.
const readAhead = 8

// A Scanner walks a folder on the disk at the cost of one system call an entry, which it
// spreads over the cores. It follows no link, and calls its functions one at a time.
type Scanner struct {
	// Visit gets each entry, a directory before what is in it. The path is relative, as in Entry.
	Visit func(path string, stamp Stamp)
	// Enter gets a directory that has been visited with the names in it, and says whether to visit those.
	Enter func(dir string, names []string) bool
}

// Scan walks what is below root. What vanishes meanwhile is left out.
func (s Scanner) Scan(root string) error {
	dir, err := os.Open(root)
	if err != nil {
		return err
	}
	return s.walk(readDirectory(dir, "."))
}

// A directory is open, and has been read.
type directory struct {
	file   *os.File
	path   string
	names  []string
	stamps []Stamp
	err    error
}

func readDirectory(file *os.File, dirPath string) *directory {
	d := &directory{file: file, path: dirPath}
	names, err := file.Readdirnames(-1)
	d.err = err
	d.names = names[:0]
	d.stamps = make([]Stamp, 0, len(names))
	at := int(file.Fd())
	for _, name := range names {
		var stat unix.Stat_t
		switch err := unix.Fstatat(at, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
		case err == nil:
			d.names = append(d.names, name)
			d.stamps = append(d.stamps, StampFrom(&stat))
		case unlessVanished(err) != nil:
			d.err = &fs.PathError{Op: "stat", Path: d.pathOf(name), Err: err}
		}
	}
	return d
}

func (d *directory) pathOf(name string) string {
	if d.path == "." {
		return name
	}
	return d.path + "/" + name
}

func (d *directory) readBelow(name string) *directory {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(int(d.file.Fd()), name, flags, 0)
	if err != nil {
		return &directory{err: &fs.PathError{Op: "open", Path: d.pathOf(name), Err: err}}
	}
	return readDirectory(os.NewFile(uintptr(fd), name), d.pathOf(name))
}

// walk closes d.
func (s Scanner) walk(d *directory) error {
	defer d.file.Close()
	if d.err != nil || !s.Enter(d.path, d.names) {
		return unlessVanished(d.err)
	}
	below := &subdirectories{parent: d}
	defer below.close()
	for i, name := range d.names {
		s.Visit(d.pathOf(name), d.stamps[i])
		if !d.stamps[i].isDirectory() {
			continue
		}
		next := below.next()
		if next.err != nil { // Visit may have opened it up since
			next.file.Close()
			next = d.readBelow(name)
		}
		if err := s.walk(next); err != nil {
			return err
		}
	}
	return nil
}

// subdirectories reads those of one directory, in its order.
type subdirectories struct {
	parent  *directory
	passed  int // of the parent's entries
	reading []chan *directory
}

func (s *subdirectories) next() *directory {
	for ; s.passed < len(s.parent.names) && len(s.reading) < readAhead; s.passed++ {
		if name := s.parent.names[s.passed]; s.parent.stamps[s.passed].isDirectory() {
			read := make(chan *directory, 1)
			go func() { read <- s.parent.readBelow(name) }()
			s.reading = append(s.reading, read)
		}
	}
	first := s.reading[0]
	s.reading = s.reading[1:]
	return <-first
}

func (s *subdirectories) close() {
	for _, read := range s.reading {
		(<-read).file.Close()
	}
}

func unlessVanished(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
