package plain

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// createNameless makes a file that has no name until giveName is called. It is nil where that cannot be done.
func createNameless(dir *os.File) (file *os.File, giveName func(string) error) {
	const ownFiles = "/proc/self/fd/"
	if unix.Access(ownFiles, unix.F_OK) != nil {
		return nil, nil
	}
	file, err := openAt(dir, ".", unix.O_WRONLY|unix.O_TMPFILE)
	if err != nil {
		return nil, nil
	}
	return file, func(name string) error {
		self := ownFiles + strconv.Itoa(int(file.Fd()))
		return unix.Linkat(unix.AT_FDCWD, self, int(dir.Fd()), name, unix.AT_SYMLINK_FOLLOW)
	}
}
