package mpi_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/testenv/nfs"
	"github.com/mpjgo/mpj/mpi"
)

func onNFS(t *testing.T, body func(c *mpi.Comm, server string)) {
	t.Helper()
	nfs.Run(t, func(c *mpi.Comm, server string) error {
		return checked(func(c *mpi.Comm) { body(c, server) })(c)
	})
}

// atRank runs step at one rank, while the others wait.
func atRank(c *mpi.Comm, rank int, step func() error) {
	if noError(c.Barrier()); c.Rank() == rank {
		noError(step())
	}
	noError(c.Barrier())
}

func TestNFSNoHostTrustsASize(t *testing.T) {
	onNFS(t, func(c *mpi.Comm, server string) {
		path, want := filepath.Join(server, "log"), "0\n1\n2\n3\n"[:2*c.Size()]
		atRank(c, 0, func() error { return os.WriteFile(path, []byte("an older file\n"), 0o666) })
		f := valueOf(mpi.FileOpen(c, "log", os.O_RDWR|os.O_TRUNC))
		for range 2 {
			noError(mpi.WriteOrdered(f, fmt.Appendln(nil, c.Rank())))
			expect(string(valueOf(os.ReadFile(path))), want)
			expect(valueOf(f.Size()), int64(len(want)))
			noError(f.Truncate(0))
		}
		expect(valueOf(f.Size()), 0)
		expectError(errorOf(mpi.ReadAtAll(f, 0, blank(1))), io.EOF)

		atRank(c, 0, func() error { return mpi.WriteAt(f, 0, []byte(want)) })
		var lines []string
		for line, err := range f.Lines() {
			noError(err)
			lines = append(lines, string(line))
		}
		expectAll(lines, fmt.Sprint(c.Rank()))
		atRank(c, 0, func() error { return mpi.WriteAt(f, 100, []byte("x")) })
		expect(valueOf(mpi.ReadAt(f, 100, []byte{0})), 1)
		noError(f.Close())

		atRank(c, 0, func() error { return os.WriteFile("log", []byte("new"), 0o666) })
		f = valueOf(mpi.FileOpen(c, "log", os.O_RDONLY))
		expect(valueOf(f.Size()), 3)
		noError(f.Close())
	})
}

func TestNFSAFileThatWasMissingOpens(t *testing.T) {
	onNFS(t, func(c *mpi.Comm, server string) {
		atRank(c, 0, func() error { return os.Symlink("target", filepath.Join(server, "link")) })
		for _, name := range []string{"file", "folder/file", "link"} {
			expectError(errorOf(os.Stat(name)), fs.ErrNotExist)
			atRank(c, 0, func() error {
				path := filepath.Join(server, name)
				return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o666))
			})
			noError(valueOf(mpi.FileOpen(c, name, os.O_RDWR)).Close())
		}
		expectError(errorOf(mpi.FileOpen(c, "none", os.O_RDONLY)), fs.ErrNotExist)
		expect(len(valueOf(os.ReadDir(server))), 4)
	})
}

// The file's size and time stay the same, as they do for writes within one tick of a server's clock.
func TestNFSAHostReadsWhatAnotherWrote(t *testing.T) {
	onNFS(t, func(c *mpi.Comm, server string) {
		f, then := valueOf(mpi.FileOpen(c, "file", os.O_RDWR|os.O_CREATE)), time.Unix(1e9, 0)
		got := blank(1)
		for round, read := range []func(){
			func() { valueOf(mpi.ReadAt(f, 0, got)) },
			func() { valueOf(mpi.ReadAt(f, 0, got)) },
			func() { valueOf(mpi.ReadAtAll(f, 0, got)) },
			func() {
				for line, err := range f.Lines() {
					noError(err)
					expect(string(line), "dddddddd")
				}
				valueOf(mpi.ReadAt(f, 0, got))
			},
		} {
			want := 0x0101010101010101 * ('a' + round)
			atRank(c, c.Size()-1, func() error {
				return errors.Join(mpi.WriteAt(f, 0, []int{want}), os.Chtimes(filepath.Join(server, "file"), then, then))
			})
			read()
			expectAll(got, want)
		}
		noError(f.Close())
	})
}

func TestNFSWriteAtLocksWholePages(t *testing.T) {
	onNFS(t, func(c *mpi.Comm, server string) {
		f := valueOf(mpi.FileOpen(c, "file", os.O_WRONLY|os.O_CREATE))
		atServer := valueOf(os.Open(filepath.Join(server, "file")))
		defer atServer.Close()
		locked := func(at int64) bool {
			lock := unix.Flock_t{Type: unix.F_WRLCK, Start: at, Len: 1}
			noError(unix.FcntlFlock(atServer.Fd(), unix.F_OFD_GETLK, &lock))
			return lock.Type != unix.F_UNLCK
		}
		writes := 0
		spyOn(f, func(int64, int) error {
			writes++
			expect(locked(0) && locked(4095), true)
			return nil
		})
		for rank := range c.Size() {
			atRank(c, rank, func() error { return mpi.WriteAt(f, 100+int64(rank), []byte{1}) })
		}
		expect(writes, 1)
		expect(locked(100), false)
		noError(f.Close())
	})
}
