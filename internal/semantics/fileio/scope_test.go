package fileio_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
)

func TestAScopeGivesOneRanksErrorToThoseThatWaitOnAFile(t *testing.T) {
	path := fileWith(t, "")
	onRanks(t, 3, func(c *core.Comm) error {
		for failing := range c.Size() {
			var f *fileio.File
			err := fileio.RunScope(c, filepath.Dir(path), func() (err error) {
				if f, err = fileio.Open(c, path, os.O_RDWR); err != nil || c.Rank() == failing {
					return errors.Join(err, syscall.ENOSPC)
				}
				wantError(t, f.Sync(), syscall.ENOSPC, "failed")
				return nil
			})
			wantError(t, err, syscall.ENOSPC, "")
			wantError(t, f.Sync(), fs.ErrClosed, path)
		}
		return c.Barrier()
	})
}

func TestAScopeClosesOnlyTheFilesInItsFolder(t *testing.T) {
	inside, outside := fileWith(t, ""), fileWith(t, "")
	onRanks(t, 2, func(c *core.Comm) error {
		var in, out *fileio.File
		if err := fileio.RunScope(c, filepath.Dir(inside), func() (err error) {
			if in, err = fileio.Open(c, inside, os.O_RDONLY); err == nil {
				out, err = fileio.Open(c, outside, os.O_RDONLY)
			}
			return err
		}); err != nil {
			return err
		}
		wantError(t, in.Close(), fs.ErrClosed, inside)
		return out.Close()
	})
}
