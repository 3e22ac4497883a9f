package confine

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// auditArch is 0 where the filter below has not been worked out.
func auditArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	default:
		return 0
	}
}

// A filter is a piece of classic BPF.
type filter = []unix.SockFilter

// Offsets in struct seccomp_data. Of an argument, the low half is read.
const (
	callNumber = 0
	callArch   = 4
	argument0  = 16
	argument1  = 24
	argument2  = 32
	argument3  = 40
)

// socketTypeMask takes the flags off the type of a socket.
const socketTypeMask = 0xf

func verdict(value uint32) filter    { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: value}} }
func refuse(errno unix.Errno) filter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs body if a field passes a test, and otherwise skips it.
func when(field uint32, test uint16, value uint32, body ...filter) filter {
	then := slices.Concat(body...)
	return append(filter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field},
		{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(then))},
	}, then...)
}

func is(field, value uint32, body ...filter) filter { return when(field, unix.BPF_JEQ, value, body...) }

// isMasked is like is, for those bits of a field that are in the mask.
func isMasked(field, mask, value uint32, body ...filter) filter {
	return slices.Insert(is(field, value, body...), 1, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND, K: mask})
}

func hasAny(field, bits uint32, body ...filter) filter {
	return when(field, unix.BPF_JSET, bits, body...)
}

func allow() filter    { return verdict(unix.SECCOMP_RET_ALLOW) }
func askGuard() filter { return verdict(unix.SECCOMP_RET_USER_NOTIF) }

// filterCalls closes what Landlock's rules do not see, and hands to the guard what only it can judge.
func filterCalls(network *Network, k Kernel) error {
	const x32Calls = 0x40000000
	var signals, opens filter
	if k.Guard && !k.Signals && !k.Namespaces {
		signals = signalRules()
	}
	if k.hidesProcesses() {
		opens = openRules()
	}
	program := slices.Concat(
		filter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: callArch},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: auditArch(), Jt: 1},
		},
		verdict(unix.SECCOMP_RET_KILL_PROCESS),
		when(callNumber, unix.BPF_JGE, x32Calls, refuse(unix.ENOSYS)),
		networkRules(network, k),
		modeRules(k),
		signals,
		opens,
		is(callNumber, unix.SYS_IO_URING_SETUP, refuse(unix.ENOSYS)), // its work passes no filter
		is(callNumber, unix.SYS_KEYCTL, refuse(unix.ENOSYS)),         // the user's keyrings hold secrets
		// Without namespaces, a command could otherwise lower its worker's limits.
		is(callNumber, unix.SYS_PRLIMIT64, is(argument0, 0, allow()), refuse(unix.EPERM)),
		allow(),
	)
	var flags uintptr
	if k.Guard { // once the guard has begun a call, a signal must not have it repeated
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 || !k.Guard {
		return failure(errno)
	}
	return sendListener(int(listener))
}

func networkRules(network *Network, k Kernel) filter {
	sockets := is(argument0, unix.AF_NETLINK, allow())
	if k.LandlockABI >= abiUnixSockets {
		sockets = append(sockets, is(argument0, unix.AF_UNIX, allow())...)
	}
	if !network.None {
		internet := internetSocketRules(network, k.Guard)
		sockets = slices.Concat(sockets, is(argument0, unix.AF_INET, internet), is(argument0, unix.AF_INET6, internet))
	}
	fastOpen := func(flags uint32) filter { // it connects with no call of connect
		return hasAny(flags, unix.MSG_FASTOPEN, refuse(unix.EOPNOTSUPP))
	}
	rules := slices.Concat(
		is(callNumber, unix.SYS_SOCKET, sockets, refuse(unix.EACCES)),
		is(callNumber, unix.SYS_SENDTO, fastOpen(argument3)),
		is(callNumber, unix.SYS_SENDMSG, fastOpen(argument2)),
		is(callNumber, unix.SYS_SENDMMSG, fastOpen(argument3)),
	)
	if !k.Guard || network.None {
		return rules
	}
	onDatagramNumber := isMasked(argument0, datagramNumberBits, datagramNumberBits, askGuard())
	for _, call := range []uint32{unix.SYS_WRITE, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG} {
		rules = append(rules, is(callNumber, call, onDatagramNumber, allow())...)
	}
	for _, call := range []uint32{unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_CONNECT} {
		rules = append(rules, is(callNumber, call, askGuard())...)
	}
	return rules
}

// internetSocketRules allow plain TCP and UDP. Multipath TCP, SMC and SCTP would pass Landlock by.
func internetSocketRules(network *Network, guarded bool) filter {
	socket := func(kind, protocol uint32, then filter) filter {
		return isMasked(argument1, socketTypeMask, kind, is(argument2, 0, then), is(argument2, protocol, then))
	}
	stream := allow()
	datagram := allow()
	if guarded {
		stream = askGuard()
	}
	if guarded && network.NeedsGuard() {
		datagram = askGuard()
	}
	rules := slices.Concat(
		socket(unix.SOCK_STREAM, unix.IPPROTO_TCP, stream),
		socket(unix.SOCK_DGRAM, unix.IPPROTO_UDP, datagram),
	)
	if !network.NeedsGuard() { // for ping
		rules = append(rules, isMasked(argument1, socketTypeMask, unix.SOCK_DGRAM, allow())...)
	}
	return append(rules, refuse(unix.EPROTONOSUPPORT)...)
}

// modeRules keep the setuid and setgid bits off files. Where no
// read-only mounts do so, they also keep the modes of files outside as they are.
func modeRules(k Kernel) filter {
	checksAll := k.Guard && !k.Namespaces
	changes := func(mode uint32) filter {
		setuid := hasAny(mode, unix.S_ISUID, refuse(unix.EPERM))
		switch {
		case checksAll:
			return append(setuid, askGuard()...)
		case k.Guard:
			return append(setuid, hasAny(mode, unix.S_ISGID, askGuard())...)
		default:
			return append(setuid, hasAny(mode, unix.S_ISGID, refuse(unix.EPERM))...)
		}
	}
	creates := func(mode uint32) filter { return hasAny(mode, unix.S_ISUID|unix.S_ISGID, refuse(unix.EPERM)) }
	opens := func(flags, mode uint32) filter {
		return hasAny(flags, unix.O_CREAT|unix.O_TMPFILE&^unix.O_DIRECTORY, creates(mode))
	}
	rules := slices.Concat(
		is(callNumber, unix.SYS_OPENAT, opens(argument2, argument3)),
		is(callNumber, unix.SYS_OPENAT2, refuse(unix.ENOSYS)), // a filter cannot read its mode
		is(callNumber, unix.SYS_MKNODAT, creates(argument2)),
		is(callNumber, unix.SYS_FCHMOD, changes(argument1)),
		is(callNumber, unix.SYS_FCHMODAT, changes(argument2)),
		is(callNumber, unix.SYS_FCHMODAT2, changes(argument2)),
	)
	if checksAll { // an access list is a mode too, and is set as an attribute
		for _, call := range []uint32{unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT} {
			rules = append(rules, is(callNumber, call, refuse(unix.EOPNOTSUPP))...)
		}
	}
	if runtime.GOARCH != "amd64" {
		return rules
	}
	// Only amd64 has these older calls.
	const (
		sysCreat = 85
		sysChmod = 90
		sysMknod = 133
	)
	return slices.Concat(rules,
		is(callNumber, sysOpen, opens(argument1, argument2)),
		is(callNumber, sysCreat, creates(argument1)),
		is(callNumber, sysChmod, changes(argument1)),
		is(callNumber, sysMknod, creates(argument1)),
	)
}
