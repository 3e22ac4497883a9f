package model

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// setLowWater sets how many bytes must be waiting before the kernel says that a socket can be read.
// It fails only for a socket that has been closed.
func setLowWater(conn syscall.Conn, bytes int) {
	socket, err := conn.SyscallConn()
	if err != nil {
		return
	}
	_ = socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) })
}
