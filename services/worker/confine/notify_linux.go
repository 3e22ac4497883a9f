package confine

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The command's seccomp filter hands some system calls to the supervisor, which answers in the kernel's place.
//
// What a call's arguments point to can be changed by another thread at any time, and so can the socket that a
// descriptor stands for. So no check here ends in letting the call proceed. The supervisor copies the arguments
// once, checks the copy, and makes the call itself. A call proceeds only where the kernel's own rules hold it:
// Landlock refuses every TCP connect and bind, and a command's UDP sockets are shut for sending.

// A trappedCall is a system call whose thread waits for the supervisor's answer.
type trappedCall struct {
	listener int
	notice   seccompNotice
}

// These mirror the kernel's seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	seccompNotice struct {
		id     uint64
		thread uint32
		_      uint32 // flags
		number int32
		_      uint32 // the architecture
		_      uint64 // the instruction pointer
		args   [6]uint64
	}
	seccompResponse struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	seccompAddFD struct {
		id                             uint64
		flags, source, target, fdFlags uint32
	}
)

// errProceed is the answer that has the kernel carry out the call.
var errProceed = errors.New("the call proceeds")

func ioctl[T any](fd int, request uintptr, arg *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg)))
		if errno != unix.EINTR {
			return int(result), failure(errno)
		}
	}
}

// answerCalls serves a filter's listener until no process has the filter.
func answerCalls(listener int, handle func(*trappedCall) (int, error)) {
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, _ = unix.Poll(events, -1) // a signal leaves no event set
		if events[0].Revents&unix.POLLHUP != 0 {
			return
		}
		call := &trappedCall{listener: listener}
		_, err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call.notice)
		if err == nil { // otherwise a signal has taken the call back
			go func() { call.answer(handle(call)) }()
		}
	}
}

func (c *trappedCall) answer(value int, err error) {
	response := seccompResponse{id: c.notice.id}
	errno, isErrno := errors.AsType[unix.Errno](err)
	switch {
	case err == nil:
		response.value = int64(value)
	case errors.Is(err, errProceed):
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case isErrno:
		response.errno = -int32(errno)
	default:
		response.errno = -int32(unix.EACCES)
	}
	_, _ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response) // it fails if the thread has been killed
}

// intArg returns an argument whose C type is int.
func (c *trappedCall) intArg(i int) int { return int(int32(c.notice.args[i])) }

// writableProc leads to a /proc that is not read-only. It is set before any call is answered.
var writableProc = "/proc"

// procPath returns the path of a file in the calling thread's folder under /proc.
func (c *trappedCall) procPath(name string) string {
	return fmt.Sprintf("%s/%d/%s", writableProc, c.notice.thread, name)
}

// openMemory opens the caller's memory. Some container engines refuse process_vm_readv, and all allow this file.
func (c *trappedCall) openMemory() (memory, error) {
	file, err := os.OpenFile(c.procPath("mem"), os.O_RDWR, 0)
	if err != nil {
		return memory{}, err
	}
	_, err = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.notice.id)
	if err != nil { // the thread is gone, and its number may be another's
		file.Close()
		return memory{}, err
	}
	return memory{file}, nil
}

// anyNumber lets the kernel number a new descriptor.
const anyNumber = -1

// giveDescriptor puts a copy of fd into the caller's table, and returns its number there.
func (c *trappedCall) giveDescriptor(fd, number int, closeOnExec bool) (int, error) {
	request := seccompAddFD{id: c.notice.id, source: uint32(fd)}
	if number != anyNumber {
		request.flags = unix.SECCOMP_ADDFD_FLAG_SETFD
		request.target = uint32(number)
	}
	if closeOnExec {
		request.fdFlags = unix.O_CLOEXEC
	}
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request)
}

// memory is the address space of a command's process.
type memory struct{ *os.File }

func (m memory) read(address, size uint64) ([]byte, error) {
	data := make([]byte, size)
	_, err := m.ReadAt(data, int64(address))
	if err != nil {
		return nil, unix.EFAULT
	}
	return data, nil
}

func (m memory) readPath(address uint64) (string, error) {
	data := make([]byte, unix.PathMax)
	size, _ := m.ReadAt(data, int64(address)) // the mapping may end before the buffer does
	if size == 0 {
		return "", unix.EFAULT
	}
	return unix.ByteSliceToString(data), nil
}

// sendListener gives the filter's listener to the supervisor. The command must not keep it.
func sendListener(listener int) error {
	defer unix.Close(handoverFD)
	defer unix.Close(listener)
	return unix.Sendmsg(handoverFD, []byte{0}, unix.UnixRights(listener), nil, 0)
}

func receiveListener(from int) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(from, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return 0, errors.New("the launcher sent no listener")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return fds[0], nil
}
