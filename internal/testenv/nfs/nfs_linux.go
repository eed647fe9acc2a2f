// Package nfs models hosts that share a folder over NFS, on one Linux machine. Each host
// has a FUSE mount of the folder, which remembers sizes and failed look-ups as a client of
// NFS does. Unlike NFS, it holds no writes back. It needs root and bindfs.
package nfs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// caching is the longest that nfs(5) allows by default, so that no cache expires in a slow test.
const caching = "attr_timeout=60,entry_timeout=60,negative_timeout=60"

// Run runs body on two hosts of each device that has hosts, as subtests. Each rank's working
// directory is its host's mount of a new folder, and server is that folder itself.
// Goroutines that a rank starts do not have its working directory.
func Run(t *testing.T, body func(world *mpi.Comm, server string) error) {
	t.Helper()
	for _, cfg := range []mpi.Config{
		{NP: 2, Device: "niodev"},
		{NP: 2, Device: "gmdev"},
		{NP: 4, Device: "hybdev", Instances: 2, NoSharedMemory: true},
	} {
		t.Run(cfg.Device, func(t *testing.T) {
			server := t.TempDir()
			hosts := []string{mount(t, server), mount(t, server)}
			mpitest.RunConfig(t, cfg, func(world *mpi.Comm) error {
				runtime.LockOSThread() // for good, so that the thread ends with the rank
				if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
					return err
				}
				if err := syscall.Chdir(hosts[2*world.Rank()/cfg.NP]); err != nil {
					return err
				}
				return body(world, server)
			})
		})
	}
}

// mount returns a path to a new client of server. It is in a mount namespace
// that only bindfs holds, so it goes away even if this process is killed.
func mount(t *testing.T, server string) string {
	testenv.Root(t)
	point, said := t.TempDir(), new(bytes.Buffer)
	cmd := exec.Command(testenv.Program(t, "bindfs"), "-f", "-o", caching, "--multithreaded", "--enable-lock-forwarding", server, point)
	cmd.Stderr = said
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // Pdeathsig comes when this thread ends, so no rank may have it
		defer runtime.UnlockOSThread()
		defer close(ended)
		started <- cmd.Start()
		_ = cmd.Wait() // it is killed, or has said why it ended
	}()
	if err := <-started; errors.Is(err, os.ErrPermission) {
		testenv.Missing(t, "this test needs to make a mount namespace: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-ended
	})
	proc := fmt.Sprint("/proc/", cmd.Process.Pid)
	for {
		if mounts, _ := os.ReadFile(proc + "/mounts"); strings.Contains(string(mounts), " "+point+" fuse") {
			return proc + "/root" + point
		}
		select {
		case <-ended:
			testenv.Missing(t, "this test needs FUSE, and bindfs said: %s", said)
		case <-time.After(time.Millisecond):
		}
	}
}
