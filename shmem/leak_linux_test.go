package shmem_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

func TestAJobsEndFreesItsHeapsAndWindows(t *testing.T) {
	const size = 64 << 10
	errBody := errors.New("bad input")
	for _, cfg := range []mpi.Config{{NP: 2}, {NP: 4, Instances: 2}, {NP: 2, Device: "niodev"}, {NP: 2, Device: "gmdev"}} {
		for _, result := range []error{nil, errBody} {
			memory := make([][3][]byte, cfg.NP)
			err := mpi.Run(t.Context(), cfg, func(world *mpi.Comm) error {
				pe, err := shmem.New(world)
				if err != nil {
					return err
				}
				array, err1 := shmem.Alloc[byte](pe, size)
				win, err2 := mpi.WinAllocate[byte](world, size)
				own, err3 := mpi.WinAllocateShared[byte](world.Self(), size)
				if err := errors.Join(err1, err2, err3); err != nil {
					return err
				}
				memory[world.Rank()] = [3][]byte{array.Local(), win.Local(), own.Local()}
				for _, part := range memory[world.Rank()] {
					copy(part, slices.Repeat([]byte{1}, size))
				}
				return errors.Join(world.Barrier(), result)
			})
			if !errors.Is(err, result) {
				t.Fatal(err)
			}
			for rank, parts := range memory {
				for i, part := range parts {
					if n := residentPages(t, part); n != 0 {
						t.Errorf("%+v, ending with %v: part %d of rank %d keeps %d pages", cfg, result, i, rank, n)
					}
				}
			}
		}
	}
}

func residentPages(t *testing.T, memory []byte) (n int) {
	pages := make([]byte, len(memory)/os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		t.Fatal(errno)
	}
	for _, state := range pages {
		n += int(state & 1)
	}
	return n
}

// A goroutine may outlive its rank's body, and make calls after the job has ended.
func TestALateCallLeavesOtherJobsAlone(t *testing.T) {
	const length = 37 << 10 // no other test leaves addresses of this size
	var stale *mpi.Win[int64]
	for range 2 {
		err := mpi.Run(t.Context(), mpi.Config{NP: 1}, func(world *mpi.Comm) error {
			win, err := mpi.WinAllocate[int64](world, length)
			if err != nil {
				return err
			}
			if stale == nil {
				stale = win
				return win.LockAll()
			}
			if err := stale.Put(0, 0, []int64{7}); err == nil || win.Local()[0] != 0 {
				return fmt.Errorf("a late Put gave %w, and left %d in another job's window", err, win.Local()[0])
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Such a goroutine may also keep a slice, and nothing else of the window.
func TestALateWriteLeavesOtherJobsAlone(t *testing.T) {
	const length = 53 << 10
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "3M")
	for _, cfg := range []mpi.Config{{NP: 1}, {NP: 2, Instances: 2}} {
		var stale [][]byte
		for range 8 {
			var parts [][]byte
			err := mpi.Run(t.Context(), cfg, func(world *mpi.Comm) error {
				pe, err := shmem.New(world)
				if err != nil {
					return err
				}
				array, err1 := shmem.Alloc[byte](pe, length)
				win, err2 := mpi.WinAllocate[byte](world, length)
				shared, err3 := mpi.WinAllocateShared[byte](world, length)
				if err := errors.Join(err1, err2, err3); err != nil || world.Rank() != 0 {
					return err
				}
				for _, part := range stale {
					part[0] = 7
				}
				parts = [][]byte{array.Local(), win.Local(), shared.Local()}
				if slices.ContainsFunc(parts, func(part []byte) bool { return part[0] != 0 }) {
					return errors.New("new memory holds what an earlier job's slice was given")
				}
				return nil
			})
			if err != nil {
				t.Fatalf("%+v: %v", cfg, err)
			}
			stale = append(stale, parts...)
			runtime.GC()
		}
	}
}
