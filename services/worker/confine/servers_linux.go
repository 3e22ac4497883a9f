package confine

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"io"
	"math"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A serverList knows the listening TCP sockets of a command, and of the others in its tree.
type serverList struct {
	shared *os.File // Options.Servers, to which each supervisor appends; it may be nil

	mu        sync.Mutex
	known     map[inode]bool
	bytesRead int64
}

const inodeBytes = 8

func openServerList(isShared bool) *serverList {
	list := &serverList{known: map[inode]bool{}}
	if isShared {
		list.shared = os.NewFile(serversFD, "servers")
	}
	return list
}

func (l *serverList) add(server inode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known[server] = true
	if l.shared != nil {
		// If this fails, the tree's other commands are refused.
		_, _ = l.shared.Write(binary.NativeEndian.AppendUint64(nil, uint64(server)))
	}
}

func (l *serverList) hasAll(servers []inode) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shared != nil {
		added, _ := io.ReadAll(io.NewSectionReader(l.shared, l.bytesRead, math.MaxInt32))
		for ; len(added) >= inodeBytes; added = added[inodeBytes:] {
			l.known[inode(binary.NativeEndian.Uint64(added))] = true
			l.bytesRead += inodeBytes
		}
	}
	return !slices.ContainsFunc(servers, func(server inode) bool { return !l.known[server] })
}

// A socketTable is the kernel's list of the machine's sockets of one protocol.
type socketTable string

const (
	tcpListeners socketTable = "/proc/net/tcp"
	udpSockets   socketTable = "/proc/net/udp"
)

// receiversOf returns every socket that might get what is sent to one of this machine's addresses.
func (t socketTable) receiversOf(to netip.AddrPort) []inode {
	return append(t.receiversIn(string(t), to), t.receiversIn(string(t)+"6", to)...)
}

func (t socketTable) receiversIn(path string, to netip.AddrPort) (receivers []inode) {
	const (
		localColumn = 1
		stateColumn = 3
		inodeColumn = 9
		listening   = "0A"
	)
	file, err := os.Open(path)
	if err != nil { // the machine has no IPv6
		return nil
	}
	defer file.Close()
	rows := bufio.NewScanner(file)
	rows.Scan() // the headings
	for rows.Scan() {
		row := strings.Fields(rows.Text())
		if t == tcpListeners && row[stateColumn] != listening { // listeners come first
			break
		}
		local := parseTableAddress(row[localColumn])
		hostFits := local.Addr() == to.Addr() || local.Addr().IsUnspecified() || to.Addr().IsUnspecified()
		if hostFits && local.Port() == to.Port() {
			id, _ := strconv.ParseUint(row[inodeColumn], 10, 64)
			receivers = append(receivers, inode(id))
		}
	}
	return receivers
}

// parseTableAddress reads 0100007F:0050 as 127.0.0.1:80. Each four bytes of the host are in the machine's order.
func parseTableAddress(text string) netip.AddrPort {
	hostText, portText, _ := strings.Cut(text, ":")
	host, _ := hex.DecodeString(hostText)
	for word := range slices.Chunk(host, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(host)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}
