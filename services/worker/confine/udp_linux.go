package confine

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// A datagram needs no connect, and a filter cannot read where sendmsg sends it. So a command's UDP sockets are
// shut for sending, which cannot be undone, and the guard sends for them. They receive as usual.
//
// A filter does see a descriptor's number. UDP sockets are given the last 64 numbers of each 1,024, which few
// other files have, and only sends on those numbers go to the guard. On any other number they fail with EPIPE.
const (
	datagramNumberBits = 0x3c0
	numbersInABlock    = 1024
)

const (
	maxDatagramBytes = 65535
	maxPieces        = 1024 // of one message, as in the kernel
	discardPort      = 9
)

func giveDatagramSocket(call *trappedCall, fd int, closeOnExec bool) (int, error) {
	err := unix.Shutdown(fd, unix.SHUT_WR)
	if err != nil && !errors.Is(err, unix.ENOTCONN) { // with which it takes effect all the same
		return 0, err
	}
	number, err := call.giveDescriptor(fd, freeDatagramNumber(call), closeOnExec)
	if errors.Is(err, unix.EBADF) { // the number is above the process's limit
		return 0, unix.EMFILE
	}
	return number, err
}

// freeDatagramNumber counts down within a block, away from the numbers that the kernel hands out.
func freeDatagramNumber(call *trappedCall) int {
	for block := 0; ; block += numbersInABlock {
		for number := block + numbersInABlock - 1; number >= block+datagramNumberBits; number-- {
			if _, err := os.Lstat(call.procPath("fd/" + strconv.Itoa(number))); err != nil {
				return number
			}
		}
	}
}

// A datagram is the supervisor's copy of what a command sends.
type datagram struct {
	payload []byte
	to      socketAddress // its raw is nil for the socket's peer
}

// send answers write, sendto, sendmsg and sendmmsg.
func (g *guard) send(call *trappedCall) (int, error) {
	id := socketOf(call)
	peer, err := g.peerOfDatagramSocket(id)
	if err != nil {
		return 0, err
	}
	memory, err := call.openMemory()
	if err != nil {
		return 0, err
	}
	defer memory.Close()
	message, err := memory.readDatagram(call)
	if err != nil {
		return 0, err
	}
	if message.to.raw == nil {
		message.to = peer
	}
	if message.to.raw == nil {
		return 0, unix.EDESTADDRREQ
	}
	if err := g.check(message.to.AddrPort, udpSockets, g.holdsAll); err != nil {
		return 0, err
	}
	if err := g.sendFor(id, message); err != nil {
		return 0, err
	}
	if call.notice.number != unix.SYS_SENDMMSG {
		return len(message.payload), nil
	}
	// sendmmsg may send fewer messages than it was given. It reports the size of each after its header.
	size := binary.NativeEndian.AppendUint32(nil, uint32(len(message.payload)))
	_, err = memory.WriteAt(size, int64(call.notice.args[1])+unix.SizeofMsghdr)
	return 1, err
}

// peerOfDatagramSocket returns errProceed for what is not a held UDP socket.
func (g *guard) peerOfDatagramSocket(id inode) (socketAddress, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	socket := g.held[id]
	if socket == nil || !socket.datagram {
		return socketAddress{}, errProceed
	}
	peer, _ := unix.Getpeername(socket.fd) // it need not have one
	return addressOf(peer), nil
}

func (m memory) readDatagram(call *trappedCall) (message datagram, err error) {
	args := call.notice.args
	if call.notice.number == unix.SYS_SENDMSG || call.notice.number == unix.SYS_SENDMMSG {
		return m.readMessage(args[1])
	}
	if args[2] > maxDatagramBytes {
		return message, unix.EMSGSIZE
	}
	message.payload, err = m.read(args[1], args[2])
	if err == nil && call.notice.number == unix.SYS_SENDTO && args[4] != 0 {
		message.to, err = m.readAddress(args[4], uint32(args[5]))
	}
	return message, err
}

// readMessage reads a struct msghdr of a 64-bit system. It leaves out the control data, which could change the route.
func (m memory) readMessage(at uint64) (message datagram, err error) {
	var header struct {
		Name       uint64
		NameSize   uint32
		_          uint32
		Pieces     uint64
		PieceCount uint64
	}
	if err := m.decode(at, &header); err != nil {
		return message, err
	}
	if header.PieceCount > maxPieces {
		return message, unix.EMSGSIZE
	}
	pieces := make([]struct{ Start, Size uint64 }, header.PieceCount)
	if err := m.decode(header.Pieces, pieces); err != nil {
		return message, err
	}
	for _, piece := range pieces {
		if piece.Size > uint64(maxDatagramBytes-len(message.payload)) {
			return message, unix.EMSGSIZE
		}
		data, err := m.read(piece.Start, piece.Size)
		if err != nil {
			return message, err
		}
		message.payload = append(message.payload, data...)
	}
	if header.Name != 0 && header.NameSize > 0 {
		message.to, err = m.readAddress(header.Name, header.NameSize)
	}
	return message, err
}

func (m memory) decode(at uint64, target any) error {
	data, err := m.read(at, uint64(binary.Size(target)))
	if err != nil {
		return err
	}
	_, err = binary.Decode(data, binary.NativeEndian, target)
	return err
}

// holdsAll reports whether all of these UDP sockets are the command's, or their senders.
func (g *guard) holdsAll(sockets []inode) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	others := slices.Clone(sockets)
	for id, socket := range g.held {
		others = slices.DeleteFunc(others, func(other inode) bool {
			return other == id || socket.sender != nil && other == socket.sender.id
		})
	}
	return len(others) == 0
}

func (g *guard) sendFor(id inode, message datagram) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	socket := g.held[id]
	if socket == nil {
		return unix.EBADF
	}
	if socket.sender == nil || socket.sender.host != message.to.Addr() {
		sender, err := newSender(socket.fd, message.to)
		if err != nil {
			return err
		}
		socket.sender.close()
		socket.sender = sender
	}
	return unix.Sendto(socket.sender.fd, message.payload, unix.MSG_DONTWAIT, message.to.raw)
}

// A udpSender sends from the port of one of the command's sockets, so that answers arrive there. It is connected
// to a port from which nothing comes, and so takes none of them itself.
type udpSender struct {
	fd   int
	id   inode
	host netip.Addr // connecting has fixed its source address to suit this host
}

func newSender(socket int, to socketAddress) (*udpSender, error) {
	local, err := ensureBound(socket)
	if err != nil {
		return nil, err
	}
	family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.Bind(fd, local),
		unix.Connect(fd, withPort(to.raw, discardPort)),
	)
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &udpSender{fd: fd, id: inodeOf(fd), host: to.Addr()}, nil
}

func (s *udpSender) close() {
	if s != nil {
		unix.Close(s.fd)
	}
}

// ensureBound gives a socket a port if it has none, as its first send would, and returns its address.
func ensureBound(socket int) (unix.Sockaddr, error) {
	local, err := unix.Getsockname(socket)
	if err != nil || addressOf(local).Port() != 0 {
		return local, err
	}
	if err := unix.Bind(socket, local); err != nil {
		return nil, err
	}
	return unix.Getsockname(socket)
}

func withPort(address unix.Sockaddr, port int) unix.Sockaddr {
	if v6, isV6 := address.(*unix.SockaddrInet6); isV6 {
		return &unix.SockaddrInet6{Port: port, Addr: v6.Addr, ZoneId: v6.ZoneId}
	}
	return &unix.SockaddrInet4{Port: port, Addr: address.(*unix.SockaddrInet4).Addr}
}
