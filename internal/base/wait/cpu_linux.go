package wait

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

func yieldThread() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// changeCPU moves the calling thread to another CPU that it may use, without pinning it.
func changeCPU() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var cpu uint32
	var allowed unix.CPUSet
	// The pointer is converted in the call's own argument list, which keeps it valid.
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	if errno != 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	others := allowed
	if others.Clear(int(cpu)); others.Count() > 0 && unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it was the thread's mask a moment ago
	}
}

// CPUs returns how many CPUs this process may keep busy: its affinity mask,
// capped by its cgroup's quota. GOMAXPROCS will not do, as it is never below 2.
var CPUs = sync.OnceValue(func() int { return capByQuota(os.DirFS("/"), runtime.NumCPU()) })

func capByQuota(root fs.FS, cpus int) int {
	read := func(dir, name string) string {
		text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", dir, name)) // no file, no limit
		return string(text)
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && !strings.Contains(fields[1]+",", "cpu,") {
			continue
		}
		for dir := path.Join("/", fields[2]); ; dir = path.Dir(dir) {
			limit := read(dir, "cpu.max")
			if v1 := path.Join(fields[1], dir); fields[1] != "" {
				limit = read(v1, "cpu.cfs_quota_us") + " " + read(v1, "cpu.cfs_period_us")
			}
			if words := strings.Fields(limit); len(words) == 2 {
				quota, _ := strconv.Atoi(words[0])
				period, _ := strconv.Atoi(words[1])
				if quota > 0 && period > 0 {
					cpus = min(cpus, max(1, quota/period))
				}
			}
			if dir == "/" {
				break
			}
		}
	}
	return cpus
}
