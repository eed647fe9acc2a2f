package agent

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// blockedRead returns how many bytes are being waited for on pipe, or 0 if none.
// It looks at the process that we started, its descendants, and the program, which
// is 0 until it has joined. A pipe does not tell that it has a waiting reader,
// but /proc shows the system call that each thread sleeps in. Where /proc
// does not, the answer is MaxInput, so that a reader is never left waiting.
func blockedRead(pipe *os.File, started, program int) int {
	info, err := pipe.Stat()
	if err != nil { // closed, as the process has exited
		return 0
	}
	unread, flags := pipeState(pipe)
	if unread > 0 {
		return 0
	}
	self, _ := os.Readlink("/proc/self") // another number means the /proc of another PID namespace
	_, err = os.Stat("/proc/thread-self/children")
	if flags&unix.O_NONBLOCK != 0 || self != strconv.Itoa(os.Getpid()) || err != nil {
		return MaxInput
	}
	pids := []string{strconv.Itoa(started)}
	if program != 0 && program != started { // its parent may have exited
		pids = append(pids, strconv.Itoa(program))
	}
	for i := 0; i < len(pids); i++ {
		threads, _ := filepath.Glob("/proc/" + pids[i] + "/task/*")
		for _, dir := range threads {
			if size := (thread{dir, info}).blockedRead(); size > 0 {
				return size
			}
			children, _ := os.ReadFile(dir + "/children") // the thread may have exited
			pids = append(pids, strings.Fields(string(children))...)
		}
	}
	return 0
}

func pipeState(pipe *os.File) (unread, flags int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // these fail only on a closed pipe
			n, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
			unread = int(n)
			flags, _ = unix.FcntlInt(fd, unix.F_GETFL, 0)
		})
	}
	return unread, flags
}

// A thread is the /proc directory of one that may be waiting for pipe.
type thread struct {
	dir  string
	pipe fs.FileInfo
}

// oldCalls numbers the calls that newer architectures lack, and unix therefore does not name everywhere.
var oldCalls = map[string]struct{ poll, selectFds, epollWait []uint64 }{
	"amd64":   {[]uint64{7}, []uint64{23}, []uint64{232}},
	"386":     {[]uint64{168}, []uint64{142}, []uint64{256}},
	"arm":     {[]uint64{168}, []uint64{142}, []uint64{252}},
	"ppc64":   {[]uint64{167}, []uint64{142}, []uint64{238}},
	"ppc64le": {[]uint64{167}, []uint64{142}, []uint64{238}},
	"s390x":   {[]uint64{168}, []uint64{142}, []uint64{251}},
}[runtime.GOARCH]

var (
	pollCalls   = append(oldCalls.poll, unix.SYS_PPOLL)
	selectCalls = append(oldCalls.selectFds, unix.SYS_PSELECT6)
	epollCalls  = append(oldCalls.epollWait, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2)
	// A 32-bit program's read has the number 3, on x86 and on arm.
	otherReadCalls = []uint64{unix.SYS_READV, unix.SYS_PREADV2, unix.SYS_SPLICE, unix.SYS_TEE, 3}
)

func (t thread) blockedRead() int {
	text, err := os.ReadFile(t.dir + "/syscall")
	if errors.Is(err, fs.ErrPermission) && !t.exiting() {
		return MaxInput
	}
	fields := strings.Fields(string(text)) // the call's number and arguments, or "running"
	if len(fields) < 7 {
		return 0
	}
	var call [4]uint64
	for i := range call {
		call[i], _ = strconv.ParseUint(fields[i], 0, 64)
	}
	waits := false
	switch {
	case call[0] == unix.SYS_READ && t.isPipe(call[1]):
		return int(min(call[3], MaxInput))
	case slices.Contains(pollCalls, call[0]):
		const pollFdSize = 8
		for entry := range slices.Chunk(t.memory(call[1], min(call[2], 1024)*pollFdSize), pollFdSize) {
			waits = waits || t.isPipe(uint64(binary.NativeEndian.Uint32(entry)))
		}
	case slices.Contains(selectCalls, call[0]):
		if set := t.memory(call[2], 8); call[1] > 0 && set != nil {
			waits = binary.NativeEndian.Uint64(set)&1 != 0 && t.isPipe(0)
		}
	case slices.Contains(epollCalls, call[0]):
		watched, _ := os.ReadFile(t.dir + "/fdinfo/" + strconv.FormatUint(call[1], 10)) // the thread may have exited
		waits = strings.Contains(string(watched), " ino:"+strconv.FormatUint(t.pipe.Sys().(*syscall.Stat_t).Ino, 16)+" ")
	case slices.Contains(otherReadCalls, call[0]):
		waits = t.isPipe(call[1])
	}
	if waits {
		return 1
	}
	return 0
}

// exiting reports whether the thread has given up its memory, after which only root may look at it.
func (t thread) exiting() bool {
	const vsize = 20
	fields := readStat(t.dir + "/stat")
	return len(fields) <= vsize || fields[vsize] == "0"
}

func (t thread) isPipe(fd uint64) bool {
	info, err := os.Stat(t.dir + "/fd/" + strconv.FormatUint(fd, 10))
	return err == nil && os.SameFile(info, t.pipe)
}

// memory returns size bytes of the thread's memory, or nil if they cannot be read.
func (t thread) memory(address, size uint64) []byte {
	mem, err := os.Open(t.dir + "/mem")
	if err != nil {
		return nil
	}
	defer mem.Close()
	data := make([]byte, size)
	if _, err := mem.ReadAt(data, int64(address)); err != nil {
		return nil
	}
	return data
}
