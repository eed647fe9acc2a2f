package hybdev_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

const windowSize = 8 << 20

// useWindows has each rank write to the last byte of its neighbour's window and heap.
func useWindows(world *mpi.Comm) error {
	win, err := mpi.WinAllocate[byte](world, windowSize)
	if err != nil {
		return err
	}
	pe, err := shmem.New(world)
	if err != nil {
		return err
	}
	array, err := shmem.Alloc[byte](pe, windowSize)
	if err != nil {
		return err
	}
	me, next := byte(world.Rank()+1), (world.Rank()+1)%world.Size()
	value := []byte{byte(next + 1)}
	err = errors.Join(win.Fence(), win.Put(next, windowSize-1, value), win.Fence(), array.Put(next, windowSize-1, value), pe.Barrier())
	if inWindow, inHeap := win.Local()[windowSize-1], array.Local()[windowSize-1]; err == nil && (inWindow != me || inHeap != me) {
		err = fmt.Errorf("the window has %d and the heap %d, not %d", inWindow, inHeap, me)
	}
	return errors.Join(err, win.Free(), pe.Close())
}

func TestWindowsUnderAFileLimit(t *testing.T) {
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	defer unix.Setrlimit(unix.RLIMIT_FSIZE, &old) //nolint:errcheck // a soft limit may always go back
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGXFSZ)
	defer signal.Stop(signals)
	// These leave room for the rings of no process, of two, and of all three. Those that share rings then lose the windows.
	for limit, warnings := range map[uint64]int{1 << 20: 1, 4 << 20: 2, 6 << 20: 1} {
		if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: old.Max}); err != nil {
			t.Fatal(err)
		}
		var log strings.Builder
		if err := mpi.Run(t.Context(), mpi.Config{NP: 3, Instances: 3, Logger: slog.New(slog.NewTextHandler(&log, nil))}, useWindows); err != nil || len(signals) > 0 {
			t.Errorf("under a limit of %d bytes: %v, and %d SIGXFSZ", limit, err, len(signals))
		}
		if strings.Count(log.String(), "ulimit -f") != warnings {
			t.Errorf("under a limit of %d bytes, want %d warnings: %s", limit, warnings, &log)
		}
	}
}
