// Package checkpoint keeps restart points for a job. A checkpoint is a folder of
// the program's own files, which exists completely, for all ranks, or not at all.
//
//	folder, found, err := checkpoint.Latest(world, "run") // at the start
//	...
//	err = checkpoint.Save(world, "run", func(folder string) error { // now and then
//		return npy.Save(world, filepath.Join(folder, "field.npy"), local, block)
//	})
//
// All calls are collective, and fail at all ranks or at none. Every host must see
// the directory, and only one job at a time may save into it.
package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/base/netfs"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/mpi"
)

// An Option changes what Save does.
type Option struct{ apply func(*settings) }

type settings struct{ keep int }

// Keep makes Save keep the last n checkpoints, the new one included. The default is 3.
func Keep(n int) Option { return Option{func(s *settings) { s.keep = n }} }

// Save adds a checkpoint to dir, which it creates if need be. Every rank's write
// gets the same empty folder, and must close the files that it makes there. If all
// return nil, each host flushes the files, and the ranks take their checksums. Save
// publishes the folder under another name in one step. It then deletes the oldest
// checkpoints, and any damaged ones that follow the last whole one.
//
// A rank's write may return an error early, and Save then returns it at every rank. Others'
// calls of package npy, of [SaveValue] or on an [mpi.File] in the folder fail with it, and c stays usable.
// Any other collective on c that the rank skips revokes c. If write waits for that rank
// in any other send, receive or collective, that call's communicator or file is revoked.
//
// Save cannot interrupt these: a loop that polls, a one-sided or shmem call, a collective of nativedev's
// library, AnySource on another communicator, and the sends, receives and other communicators'
// collectives of another goroutine. Nor does it know of an error until write has returned: defer
// no collective call but the Close of a file in the folder, and while one is open let no rank
// wait for another except on such files and in collectives on c.
func Save(c *mpi.Comm, dir string, write func(folder string) error, opts ...Option) error {
	s := settings{keep: 3}
	for _, o := range opts {
		if o.apply != nil {
			o.apply(&s)
		}
	}
	return finish(c, "Save", dir, save(c, dir, write, s))
}

func save(c *mpi.Comm, dir string, write func(string) error, s settings) (err error) {
	switch {
	case s.keep < 1:
		err = fmt.Errorf("%w: Keep(%d); keep at least 1", mpi.ErrArg, s.keep)
	case write == nil:
		err = fmt.Errorf("%w: the function that writes is nil", mpi.ErrArg)
	}
	if err := enter(c, "checkpoint.Save", dir, err); err != nil {
		return err
	}
	partial, err := core.FromFirst(coreOf(c), stepName, func() (string, error) { return begin(dir) })
	if err != nil {
		return err
	}
	var older []entry
	files, err := fill(c, partial, write)
	if err == nil && c.Rank() == 0 {
		older, err = publish(partial, manifest{version, c.Size(), files})
	}
	if err != nil && c.Rank() == 0 {
		os.RemoveAll(partial) // or else the next Save does
	}
	if err := allOrNone(c, err); err != nil {
		return err
	}
	defer remember(c, files)
	return deleteOld(c, older, s.keep-1)
}

// fill has the ranks write a partial folder's files, and returns those to rank 0, flushed and with their checksums.
func fill(c *mpi.Comm, partial string, write func(string) error) (files []file, err error) {
	data := filepath.Join(partial, dataFolder)
	if err := checkVisible(c, data); err != nil {
		return nil, err
	}
	if err := fileio.RunScope(coreOf(c), filepath.Base(partial), func() error { return write(data) }); err != nil {
		return nil, err
	}
	if fileio.LeadsHost(coreOf(c)) {
		err = durable.SyncTree(data)
	}
	if err := allOrNone(c, err); err != nil {
		return nil, err
	}
	if c.Rank() == 0 {
		files, err = listFiles(data)
	}
	if err := allOrNone(c, err); err != nil {
		return nil, err
	}
	return checksum(c, data, files)
}

// deleteOld keeps the newest whole checkpoint among rank 0's entries, and those before it up to a count.
// What it cannot read or delete is left to the next Save, and is no reason to end a job that has just saved.
func deleteOld(c *mpi.Comm, entries []entry, keep int) error {
	s := search{c: c, entries: entries}
	s.trusted, _ = mpi.GetAttr(c.Self(), lastSummed)
	if keep > 0 {
		if _, err := s.run(); err != nil {
			entries = nil
		}
	}
	for _, path := range s.damaged {
		remove(path)
	}
	prune(entries, keep)
	return allOrNone(c, nil)
}

// Latest returns the folder that holds the files of the newest whole checkpoint in dir.
// If dir has no checkpoint, or does not exist, found is false. It changes nothing.
//
// The ranks read the checkpoint between them, and compare its checksums. One that is damaged, has lost its
// manifest or gives an I/O error is skipped, with a warning on rank 0's [mpi.Comm.Stderr]. It is an error if all are skipped.
func Latest(c *mpi.Comm, dir string) (folder string, found bool, err error) {
	path, err := latest(c, dir)
	if err != nil || path == "" {
		return "", false, finish(c, "Latest", dir, err)
	}
	return filepath.Join(path, dataFolder), true, nil
}

func latest(c *mpi.Comm, dir string) (path string, err error) {
	if err := enter(c, "checkpoint.Latest", dir, nil); err != nil {
		return "", err
	}
	s := search{c: c}
	if c.Rank() == 0 {
		s.entries, err = listIfAny(dir)
	}
	if err := allOrNone(c, err); err != nil {
		return "", err
	}
	remember(c, nil)
	if path, err = s.run(); err != nil {
		return "", err
	} else if path != "" {
		remember(c, s.current.files)
		return path, nil
	}
	if s.damage != nil {
		err = fmt.Errorf("%w, and no older one is whole; restore one, or move the directory away to start over", s.damage)
	}
	if err := allOrNone(c, err); err != nil {
		return "", err
	}
	return "", checkNoneAnywhere(c, dir)
}

// Ranks returns how many ranks saved the checkpoint whose folder [Latest] has returned.
func Ranks(c *mpi.Comm, folder string) (int, error) {
	n, err := ranks(c, folder)
	return n, finish(c, "Ranks", folder, err)
}

func ranks(c *mpi.Comm, folder string) (int, error) {
	if err := enter(c, "checkpoint.Ranks", folder, nil); err != nil {
		return 0, err
	}
	text, err := core.FromFirst(coreOf(c), stepName, func() (string, error) {
		m, err := manifestOf(folder)
		if errors.Is(err, errForeign) {
			if _, err = netfs.Stat(folder); err == nil {
				err = fmt.Errorf("%w: it is not the folder of a finished checkpoint; give the one that Latest returns", mpi.ErrArg)
			}
		}
		return strconv.Itoa(m.ranks), err
	})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

// finish returns the result of an exported call. Under mpi.ErrorsAreFatal, an error ends the job instead.
func finish(c *mpi.Comm, call, dir string, err error) error {
	if err != nil {
		return coreOf(c).Return(fmt.Errorf("checkpoint: %s in %s: %w", call, dir, err))
	}
	return nil
}

func coreOf(c *mpi.Comm) *core.Comm { return (*core.Comm)(c) }

// stepName names all but the first step of a call. The first has shown that the ranks are in the same call.
const stepName = "a call of package checkpoint"

// allOrNone returns an error at every rank if any has one.
func allOrNone(c *mpi.Comm, own error) error { return coreOf(c).AllOrNone(stepName, own) }

// enter is the first step of a call. It checks that all ranks name the same directory, and that none has failed.
func enter(c *mpi.Comm, call, dir string, own error, terms ...core.Term) error {
	if err := fileio.Enter(coreOf(c), dir); err != nil {
		return err
	}
	if dir == "" {
		own = fmt.Errorf(`%w: the directory's name is empty; use "." for the working directory`, mpi.ErrArg)
	}
	return coreOf(c).AllOrNone(call, own, append(terms, core.Same("the directory", dir))...)
}

func errNotShared(c *mpi.Comm, how string) error {
	return fmt.Errorf("%w: the hosts do not see the same directory: on %s %s; put it on a file system that all hosts share", mpi.ErrMismatch, c.ProcessorName(), how)
}

// checkVisible checks that every rank sees a folder of rank 0.
func checkVisible(c *mpi.Comm, folder string) error {
	_, err := netfs.Stat(folder)
	if os.IsNotExist(err) {
		err = errNotShared(c, folder+" does not exist")
	}
	return allOrNone(c, err)
}

// checkNoneAnywhere checks that no rank sees a checkpoint, as rank 0 does not.
func checkNoneAnywhere(c *mpi.Comm, dir string) error {
	entries, err := listIfAny(dir)
	for _, e := range entries {
		if _, missing := netfs.Stat(filepath.Join(e.path, manifestName)); missing == nil {
			err = errNotShared(c, "it has checkpoints, and at rank 0 it has none")
		}
	}
	return allOrNone(c, err)
}
