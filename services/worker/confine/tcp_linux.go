package confine

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// withStream calls act with a descriptor for a held TCP socket, and the address in a call of bind or connect.
// A call on any other socket proceeds.
func (g *guard) withStream(call *trappedCall, id inode, act func(fd int, address socketAddress) error) error {
	fd, err := g.duplicateStream(id)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	memory, err := call.openMemory()
	if err != nil {
		return err
	}
	address, err := memory.readAddress(call.notice.args[1], uint32(call.notice.args[2]))
	memory.Close()
	if err != nil {
		return err
	}
	return act(fd, address)
}

// duplicateStream gives a descriptor that stays open if the socket is released meanwhile.
func (g *guard) duplicateStream(id inode) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	socket := g.held[id]
	if socket == nil || socket.datagram {
		return 0, errProceed
	}
	return unix.FcntlInt(uintptr(socket.fd), unix.F_DUPFD_CLOEXEC, 0)
}

func (g *guard) bind(call *trappedCall) error {
	g.mu.Lock()
	g.sweepLocked() // programs find a free port by binding and closing a socket
	g.mu.Unlock()
	return g.withStream(call, socketOf(call), func(fd int, address socketAddress) error {
		if slices.Contains(g.ClosedPorts, address.Port()) || isPrivilegedPort(address.Port()) {
			return unix.EACCES
		}
		return unix.Bind(fd, address.raw)
	})
}

// isPrivilegedPort reports whether binding a port takes a capability, which a supervisor may have and a command lacks.
func isPrivilegedPort(port uint16) bool {
	const usualStart = 1024
	if port == 0 || port >= usualStart {
		return false
	}
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	start, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return err != nil || int(port) < start
}

// listen notes that a socket is a server of the command's tree.
func (g *guard) listen(call *trappedCall) error {
	id := socketOf(call)
	fd, err := g.duplicateStream(id)
	if err != nil {
		return err
	}
	unix.Close(fd)
	g.servers.add(id)
	g.release(id)
	return errProceed
}

func (g *guard) connect(call *trappedCall) error {
	id := socketOf(call)
	err := g.withStream(call, id, func(fd int, to socketAddress) error {
		if to.AddrPort != g.relay {
			if err := g.check(to.AddrPort, tcpListeners, g.servers.hasAll); err != nil {
				return err
			}
		}
		err := unix.Connect(fd, to.raw)
		if err == nil {
			g.outcomes.Add(id, unix.EISCONN)
			g.release(id)
		}
		if errors.Is(err, unix.EINPROGRESS) {
			g.releaseOnceConnected(id)
		}
		return err
	})
	outcome, hasEnded := g.outcomes.Get(id)
	if errors.Is(err, errProceed) && hasEnded {
		return outcome
	}
	return err
}

// releaseOnceConnected keeps a socket until its connect has ended, and notes how. Some programs learn that by
// connecting again, which Landlock would refuse.
func (g *guard) releaseOnceConnected(id inode) {
	fd, err := g.duplicateStream(id)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), "socket")
	connection, _ := file.SyscallConn() // it fails only for a closed file
	go func() {
		defer file.Close()
		_ = connection.Write(func(uintptr) (hasEnded bool) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0)
			return ready > 0
		})
		outcome := unix.EISCONN
		if _, err := unix.Getpeername(fd); err != nil {
			outcome = unix.ECONNREFUSED
		}
		g.outcomes.Add(id, outcome)
		g.release(id)
	}()
}
