package folder

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// A Stamp changes whenever its entry does, but for two changes within one tick of the file system's clock.
type Stamp struct {
	Inode             uint64
	Size              int64
	Modified, Changed int64 // in nanoseconds since 1970
	Mode              uint32
}

// StampOf returns the stamp of an entry on the disk. It follows no link at the end of the path.
func StampOf(path string) (Stamp, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return StampFrom(&stat), err
}

// StampFrom returns the stamp of what has this status.
func StampFrom(stat *unix.Stat_t) Stamp {
	mode := uint32(stat.Mode) //nolint:unconvert // it has 16 bits on macOS
	return Stamp{Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(), Mode: mode}
}

func (s Stamp) isDirectory() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// Entry describes what has this stamp. A socket, a pipe or a device is Absent.
func (s Stamp) Entry(path string) Entry {
	entry := Entry{Path: path, Mode: fs.FileMode(s.Mode).Perm(), ModifiedAt: time.Unix(0, s.Modified)}
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Kind = File
		entry.Size = s.Size
	case unix.S_IFDIR:
		entry.Kind = Directory
	case unix.S_IFLNK:
		entry.Kind = Link
	}
	return entry
}
