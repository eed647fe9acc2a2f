package checkpoint

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/base/netfs"
)

// This file is the directory of checkpoints, as rank 0 changes it. format_doc.go gives the format.
//
// A folder has a checkpoint's name only while it is whole: it is renamed after it
// is filled, and again before it is emptied.

const (
	dataFolder   = "data"
	manifestName = "mpj-checkpoint.json"
)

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

// listIfAny returns the entries of a directory that need not exist.
func listIfAny(dir string) ([]entry, error) {
	entries, _, err := list(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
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

// listFiles returns the regular files in a data folder, without checksums.
func listFiles(data string) (files []file, err error) {
	err = filepath.WalkDir(data, func(path string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() {
			return err
		}
		info, err := netfs.Stat(path)
		if name, _ := filepath.Rel(data, path); err == nil {
			files = append(files, file{path: filepath.ToSlash(name), size: info.Size(), modified: info.ModTime()})
		}
		return err
	})
	return files, err
}

var errForeign = errors.New("not a checkpoint")

func readManifest(folder string) (manifest, error) {
	text, err := readFile(filepath.Join(folder, manifestName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return manifest{}, errForeign
	} else if err != nil {
		return manifest{}, err
	}
	return parseManifest(text)
}

// manifestOf returns the manifest that lies beside a data folder.
func manifestOf(data string) (manifest, error) {
	data, err := filepath.Abs(data)
	if err != nil || filepath.Base(data) != dataFolder {
		return manifest{}, cmp.Or(err, errForeign)
	}
	return readManifest(filepath.Dir(data))
}

// readFile is os.ReadFile for a file that another host may have written.
func readFile(path string) ([]byte, error) {
	f, err := netfs.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

func writeManifest(folder string, m manifest) error {
	path := filepath.Join(folder, manifestName)
	if err := os.WriteFile(path, m.encode(), 0o666); err != nil {
		return err
	}
	return errors.Join(durable.Sync(path), durable.SyncFolder(folder))
}

// publish makes a partial folder, whose files are flushed, the newest checkpoint. It returns the older entries.
func publish(partial string, m manifest) ([]entry, error) {
	if err := writeManifest(partial, m); err != nil {
		return nil, err
	}
	dir, number := filepath.Dir(partial), int64(1)
	entries, _, err := list(dir)
	if err != nil {
		return nil, err
	}
	if len(entries) > 0 {
		number += entries[0].number
	}
	name := fmt.Sprintf("checkpoint-%08d", number)
	if !publishedName.MatchString(name) {
		return nil, fmt.Errorf("no number is left after that of %s; rename it", entries[0].path)
	}
	return entries, durable.Rename(partial, filepath.Join(dir, name))
}

// prune deletes all but the newest of some entries. It leaves what is not ours, or is of a later version.
func prune(entries []entry, keep int) {
	for _, e := range entries {
		if _, err := readManifest(e.path); errors.Is(err, errDamaged) {
			remove(e.path)
		} else if err == nil {
			if keep--; keep < 0 {
				remove(e.path)
			}
		}
	}
}

// remove takes a folder's name away first, so that nobody uses or publishes a part of it.
func remove(path string) {
	if doomed := newPartial(filepath.Dir(path)); durable.Rename(path, doomed) == nil {
		os.RemoveAll(doomed)
	}
}
