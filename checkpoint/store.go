package checkpoint

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/base/netfs"
)

// This file is the directory of checkpoints, as rank 0 changes it. docs/files.md gives the format.
//
// A folder has a checkpoint's name only while it is whole: it is renamed after it
// is filled, and again before it is emptied.

const dataFolder = "data"

var (
	publishedName = regexp.MustCompile(`^checkpoint-(\d{8,18})$`)
	partialName   = regexp.MustCompile(`^\.mpj-partial-[A-Z2-7]{26,}$`)
)

func newPartial(dir string) string { return filepath.Join(dir, ".mpj-partial-"+rand.Text()) }

// An entry has the name of a checkpoint. It is one if it has a manifest.
type entry struct {
	path   string
	number int64
}

// list returns the entries of dir, newest first, and its partial folders.
func list(dir string) (entries []entry, partial []string, err error) {
	all, err := netfs.ReadDir(dir)
	for _, e := range all {
		path := filepath.Join(dir, e.Name())
		if m := publishedName.FindStringSubmatch(e.Name()); m != nil {
			number, _ := strconv.ParseInt(m[1], 10, 64) // 18 digits fit
			entries = append(entries, entry{path, number})
		} else if partialName.MatchString(e.Name()) {
			partial = append(partial, path)
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(b.number, a.number) })
	return entries, partial, err
}

// begin removes what killed jobs left in dir, and returns a new partial folder.
func begin(dir string) (string, error) {
	_, partial, err := list(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = durable.MkdirAll(dir)
	}
	if err != nil {
		return "", err
	}
	for _, path := range partial {
		remove(path)
	}
	path := newPartial(dir)
	return path, os.MkdirAll(filepath.Join(path, dataFolder), 0o777)
}

// publish makes a partial folder the newest checkpoint.
func publish(partial string, ranks int) error {
	if err := seal(partial, ranks); err != nil {
		return err
	}
	dir, number := filepath.Dir(partial), int64(1)
	entries, _, err := list(dir)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		number += entries[0].number
	}
	name := fmt.Sprintf("checkpoint-%08d", number)
	if !publishedName.MatchString(name) {
		return fmt.Errorf("no number is left after that of %s; rename it", entries[0].path)
	}
	return durable.Rename(partial, filepath.Join(dir, name))
}

// prune deletes all but the newest checkpoints. What it fails to delete is tried
// again by the next Save, and is no reason to end a job that has just saved.
func prune(dir string, keep int) {
	entries, _, _ := list(dir)
	for _, e := range entries {
		if _, err := readManifest(e.path); err != nil {
			continue // not ours, or not of this version
		}
		if keep--; keep < 0 {
			remove(e.path)
		}
	}
}

// remove takes a folder's name away first, so that nobody uses or publishes a part of it.
func remove(path string) {
	if doomed := newPartial(filepath.Dir(path)); durable.Rename(path, doomed) == nil {
		os.RemoveAll(doomed)
	}
}

// newest returns the data of the newest checkpoint in dir, or "".
func newest(dir string) (string, error) {
	entries, _, err := list(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for _, e := range entries {
		m, err := readManifest(e.path)
		if errors.Is(err, errForeign) {
			continue
		}
		folder := filepath.Join(e.path, dataFolder)
		if err == nil {
			err = m.verify(folder)
		}
		if err != nil {
			return "", fmt.Errorf("%w; move %s away to resume from the checkpoint before it", err, e.path)
		}
		return folder, nil
	}
	return "", nil
}
