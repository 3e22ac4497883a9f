package confine

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sys/unix"
)

const (
	// maxHeldSockets bounds the UDP sockets of a command, together with its TCP sockets that have yet to connect.
	maxHeldSockets = 4096
	// sweepSlack is how many sockets may be made before the guard looks for those that have been closed.
	sweepSlack = 64
	// rememberedConnects is how many outcomes are kept for programs that ask for them by connecting again.
	rememberedConnects = 4096
)

// A guard holds one command to those of its Limits that the kernel has no rules for.
//
// It makes each of the command's internet sockets and keeps a copy, through which it binds and connects on the
// command's behalf. Both see one socket, so options, duplicates and epoll entries hold. Taking the copy later
// would need pidfd_getfd, which containers refuse.
type guard struct {
	*destinations
	limits   *Limits
	relay    netip.AddrPort // of the relay to the proxy, if there is one
	servers  *serverList
	outcomes *lru.Cache[inode, error] // of connects, for a call that repeats one

	mu      sync.Mutex // guards held, its sockets and sweepAt
	held    map[inode]*heldSocket
	sweepAt int
}

// An inode identifies a socket across processes.
type inode uint64

type heldSocket struct {
	fd       int
	link     string // under /proc, for the descriptor that the command was given
	datagram bool
	sender   *udpSender // of a datagram socket that has sent something
}

// startGuard returns the socket over which the launcher is to send its filter's listener.
// It adds to o the variables that lead to the proxy.
func startGuard(o *orders) (handover int, err error) {
	outcomes, _ := lru.New[inode, error](rememberedConnects) // it fails only for a size below 1
	g := &guard{
		destinations: newDestinations(o.Limits.Network),
		limits:       o.Limits,
		servers:      openServerList(o.SharesServers),
		outcomes:     outcomes,
		held:         map[inode]*heldSocket{},
	}
	if g.usesProxy() {
		g.relay, err = startRelay(g.destinations)
		if err != nil {
			return 0, fmt.Errorf("the relay to the proxy: %w", err)
		}
		o.Relay = "http://" + g.relay.String()
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	go func() {
		listener, err := receiveListener(ends[0])
		if err == nil { // otherwise the launcher has failed, and says why
			answerCalls(listener, g.handle)
		}
	}()
	return ends[1], nil
}

func (g *guard) handle(call *trappedCall) (int, error) {
	switch call.notice.number {
	case unix.SYS_SOCKET:
		return g.makeSocket(call)
	case unix.SYS_BIND:
		return 0, g.bind(call)
	case unix.SYS_LISTEN:
		return 0, g.listen(call)
	case unix.SYS_CONNECT:
		return 0, g.connect(call)
	case unix.SYS_WRITE, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG:
		return g.send(call)
	}
	if isOpenCall(call) {
		return openInProc(call)
	}
	if slices.Contains(signalCalls, uint32(call.notice.number)) {
		return 0, checkSignal(call)
	}
	return 0, g.changeMode(call)
}

func (g *guard) makeSocket(call *trappedCall) (int, error) {
	kind := call.intArg(1)
	process, err := processOf(call)
	if err != nil {
		return 0, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.held) >= g.sweepAt {
		g.sweepLocked()
	}
	if len(g.held) >= maxHeldSockets {
		return 0, unix.EMFILE
	}
	fd, err := unix.Socket(call.intArg(0), kind|unix.SOCK_CLOEXEC, call.intArg(2))
	if err != nil {
		return 0, err
	}
	socket := &heldSocket{fd: fd, datagram: kind&socketTypeMask == unix.SOCK_DGRAM}
	closeOnExec := kind&unix.SOCK_CLOEXEC != 0
	var number int
	if socket.datagram {
		number, err = giveDatagramSocket(call, fd, closeOnExec)
	} else {
		number, err = call.giveDescriptor(fd, anyNumber, closeOnExec)
	}
	if err != nil {
		unix.Close(fd)
		return 0, err
	}
	socket.link = fmt.Sprintf("/proc/%s/fd/%d", process, number)
	g.held[inodeOf(fd)] = socket
	return number, nil
}

// processOf returns the id of the caller's process, which outlasts the thread.
func processOf(call *trappedCall) (string, error) {
	status, err := os.ReadFile(call.procPath("status"))
	_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
	id, _, _ := strings.Cut(rest, "\n")
	return id, err
}

// sweepLocked lets go of the sockets that the command has closed, and so frees their ports.
func (g *guard) sweepLocked() {
	for id, socket := range g.held {
		if socketAt(socket.link) != id {
			g.releaseLocked(id)
		}
	}
	g.sweepAt = min(2*len(g.held)+sweepSlack, maxHeldSockets)
}

// release closes the guard's copy of a socket, after which it ends when the command closes it.
func (g *guard) release(id inode) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.releaseLocked(id)
}

func (g *guard) releaseLocked(id inode) {
	if socket := g.held[id]; socket != nil {
		unix.Close(socket.fd)
		socket.sender.close()
		delete(g.held, id)
	}
}

// socketOf identifies the socket that a call's first argument names. It is 0 for anything else.
func socketOf(call *trappedCall) inode {
	return socketAt(call.procPath("fd/" + strconv.Itoa(call.intArg(0))))
}

func socketAt(link string) inode {
	target, _ := os.Readlink(link) // "socket:[123]"
	number, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(target, "socket:["), "]"), 10, 64)
	return inode(number)
}

func inodeOf(fd int) inode {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // it cannot fail for an open socket
	return inode(stat.Ino)
}

// check fails unless the command may send to an address. ownsAll says whether sockets are its tree's.
func (g *guard) check(to netip.AddrPort, table socketTable, ownsAll func([]inode) bool) error {
	if g.allowsDirectly(to) {
		return nil
	}
	if g.isThisMachine(to.Addr()) && !slices.Contains(g.ClosedPorts, to.Port()) {
		receivers := table.receiversOf(to)
		if len(receivers) == 0 { // this is what a program expects while it waits for its server to start
			return unix.ECONNREFUSED
		}
		if ownsAll(receivers) {
			return nil
		}
	}
	lastRefused.Store(&to)
	return unix.EACCES
}

// A socketAddress is the supervisor's copy of an address that a command has named.
type socketAddress struct {
	netip.AddrPort // an IPv4 address is never in IPv6 form here
	raw            unix.Sockaddr
}

func addressOf(raw unix.Sockaddr) socketAddress {
	switch raw := raw.(type) {
	case *unix.SockaddrInet4:
		return socketAddress{netip.AddrPortFrom(netip.AddrFrom4(raw.Addr), uint16(raw.Port)), raw}
	case *unix.SockaddrInet6:
		return socketAddress{netip.AddrPortFrom(netip.AddrFrom16(raw.Addr).Unmap(), uint16(raw.Port)), raw}
	default:
		return socketAddress{}
	}
}

func (m memory) readAddress(at uint64, size uint32) (socketAddress, error) {
	data, err := m.read(at, uint64(min(size, unix.SizeofSockaddrInet6)))
	if err != nil {
		return socketAddress{}, err
	}
	if len(data) < unix.SizeofSockaddrInet4 {
		return socketAddress{}, unix.EINVAL
	}
	port := int(binary.BigEndian.Uint16(data[2:]))
	switch family := binary.NativeEndian.Uint16(data); {
	case family == unix.AF_INET:
		return addressOf(&unix.SockaddrInet4{Port: port, Addr: [4]byte(data[4:])}), nil
	case family == unix.AF_INET6 && len(data) == unix.SizeofSockaddrInet6:
		zone := binary.NativeEndian.Uint32(data[24:])
		return addressOf(&unix.SockaddrInet6{Port: port, Addr: [16]byte(data[8:]), ZoneId: zone}), nil
	default:
		return socketAddress{}, unix.EAFNOSUPPORT
	}
}
