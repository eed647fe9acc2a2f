// Package checkpoint keeps restart points for a job. A checkpoint is a folder of
// the program's own files, which exists completely, for all ranks, or not at all.
//
//	folder, found, err := checkpoint.Latest(world, "run") // at the start
//	...
//	err = checkpoint.Save(world, "run", func(folder string) error { // now and then
//		return npy.Save(world, filepath.Join(folder, "field.npy"), local, block)
//	})
//
// Both calls are collective, and fail at all ranks or at none. Every host must see
// the directory, and only one job at a time may save into it.
package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/base/netfs"
	"github.com/mpjgo/mpj/internal/outcome"
	"github.com/mpjgo/mpj/mpi"
)

// An Option changes what Save does.
type Option struct{ apply func(*settings) }

type settings struct{ keep int }

// Keep makes Save keep the last n checkpoints, the new one included. The default is 3.
func Keep(n int) Option { return Option{func(s *settings) { s.keep = n }} }

// Save adds a checkpoint to dir, which it creates if need be. Every rank's write
// gets the same empty folder, and must close the files that it makes there. If all
// return nil, each host flushes the files. Save publishes the folder under another
// name in one step, and then deletes the oldest checkpoints.
//
// A rank's write may return an error at any point. The other ranks' calls on an
// [mpi.File] or of package npy then fail with it, as does Save, and c stays usable.
func Save(c *mpi.Comm, dir string, write func(folder string) error, opts ...Option) error {
	s := settings{keep: 3}
	for _, o := range opts {
		if o.apply != nil {
			o.apply(&s)
		}
	}
	if err := save(c, dir, write, s); err != nil {
		return outcome.Return(c, fmt.Errorf("checkpoint: Save in %s: %w", dir, err))
	}
	return nil
}

func save(c *mpi.Comm, dir string, write func(string) error, s settings) (err error) {
	switch {
	case s.keep < 1:
		err = fmt.Errorf("%w: Keep(%d); keep at least 1", mpi.ErrArg, s.keep)
	case write == nil:
		err = fmt.Errorf("%w: the function that writes is nil", mpi.ErrArg)
	}
	if err := agreeOn(c, dir, err); err != nil {
		return err
	}
	partial, err := outcome.FromFirst(c, func() (string, error) { return begin(dir) })
	if err != nil {
		return err
	}
	folder := filepath.Join(partial, dataFolder)
	if err = visible(c, folder); err == nil {
		err = outcome.OfCallback(c, filepath.Base(partial), func() error { return write(folder) })
	}
	if err == nil {
		err = outcome.OnEachHost(c, func() error { return durable.SyncTree(folder) })
	}
	if c.Rank() == 0 {
		if err == nil {
			err = publish(partial, c.Size())
		}
		if err == nil {
			prune(dir, s.keep)
		} else {
			os.RemoveAll(partial) // or else the next Save does
		}
	}
	return outcome.Share(c, err)
}

// Latest returns the folder that holds the files of the newest checkpoint in dir.
// If there is none, or dir does not exist, found is false. It changes nothing.
//
// A newest checkpoint whose files were since deleted or cut is an error.
func Latest(c *mpi.Comm, dir string) (folder string, found bool, err error) {
	if err = agreeOn(c, dir, nil); err == nil {
		folder, err = outcome.FromFirst(c, func() (string, error) { return newest(dir) })
	}
	if err == nil && folder != "" {
		err = visible(c, folder)
	} else if err == nil {
		err = noneAnywhere(c, dir)
	}
	if err != nil {
		return "", false, outcome.Return(c, fmt.Errorf("checkpoint: Latest in %s: %w", dir, err))
	}
	return folder, folder != "", nil
}

// agreeOn checks that all ranks name the same directory, and that none has failed.
func agreeOn(c *mpi.Comm, dir string, own error) error {
	if err := outcome.Enter(c, dir); err != nil {
		return err
	}
	if dir == "" {
		own = fmt.Errorf(`%w: the directory's name is empty; use "." for the working directory`, mpi.ErrArg)
	}
	if err := outcome.Share(c, own); err != nil {
		return err
	}
	return outcome.Same(c, "the directory "+dir)
}

func errNotShared(c *mpi.Comm, how string) error {
	return fmt.Errorf("%w: the hosts do not see the same directory: on %s %s; put it on a file system that all hosts share", mpi.ErrMismatch, c.ProcessorName(), how)
}

// visible checks that every rank sees a folder of rank 0.
func visible(c *mpi.Comm, folder string) error {
	_, err := netfs.Stat(folder)
	if os.IsNotExist(err) {
		err = errNotShared(c, folder+" does not exist")
	}
	return outcome.Share(c, err)
}

// noneAnywhere checks that no rank sees a checkpoint, as rank 0 does not.
func noneAnywhere(c *mpi.Comm, dir string) error {
	folder, err := newest(dir)
	if folder != "" {
		err = errNotShared(c, "it has checkpoints, and at rank 0 it has none")
	}
	return outcome.Share(c, err)
}
