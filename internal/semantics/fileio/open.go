package fileio

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/mpjgo/mpj/internal/base/netfs"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

const (
	accessModes = os.O_RDONLY | os.O_WRONLY | os.O_RDWR
	// creationFlags take effect once, at rank 0. O_APPEND has none, since every write has an offset.
	creationFlags = os.O_CREATE | os.O_EXCL | os.O_TRUNC | os.O_APPEND
	// sampleSize is how much of each end of a file the hosts compare.
	sampleSize = 4096
)

func crcTable() *crc64.Table { return crc64.MakeTable(crc64.ECMA) }

// Open opens a file at every rank of c, or at none. If it fails, the file is as it was.
func Open(c *core.Comm, name string, flag int) (*File, error) {
	f := &File{name: name, flag: flag}
	err := c.Intra()
	if err == nil {
		err = Enter(c, name)
	}
	if err == nil {
		f.comm, err = c.Split(0, 0)
	}
	if err != nil {
		return nil, c.Fail("FileOpen", err)
	}
	f.comm.NeedAll(c)
	f.hosts = place(f.comm)
	if err := f.open(); err != nil {
		return nil, errors.Join(c.Fail("FileOpen", err), f.comm.Free())
	}
	f.data, f.cached = f.os, f.hostsCache()
	scopeOf(c, name).track(f)
	return f, nil
}

func (f *File) open() (err error) {
	if mode := f.flag & accessModes; mode == os.O_WRONLY|os.O_RDWR || mode == os.O_RDONLY && f.flag&os.O_TRUNC != 0 {
		err = fmt.Errorf("%w: the flags are %#x; give one of os.O_RDONLY, os.O_WRONLY and os.O_RDWR, and os.O_TRUNC only to write", core.ErrArg, f.flag)
	}
	terms := []core.Term{core.Same("the name", f.name), core.Same("the flag argument", fmt.Sprintf("%#x", f.flag))}
	if err := f.reach(core.Step{Name: "FileOpen", Terms: terms}, err); err != nil {
		return err
	}

	var created bool
	var first identity
	defer func() {
		if err != nil && f.os != nil {
			f.os.Close()
		}
		if err != nil && created {
			os.Remove(f.name)
		}
	}()
	if f.comm.Rank() == 0 {
		if created, err = f.create(); err == nil {
			first, err = f.identify()
		}
		// A file that was just made can have no copy.
		if err == nil && !created && f.hosts.local < f.comm.Size() && f.allows(writing) == nil {
			first.Probe = f.createProbe()
		}
	}
	err = f.openAtOthers(first, err)
	if first.Probe != "" {
		os.Remove(f.beside(first.Probe))
	}
	if err != nil || f.flag&os.O_TRUNC == 0 {
		return err
	}
	if f.comm.Rank() == 0 && first.Size > 0 {
		err = f.os.Truncate(0)
	}
	return f.allOrNone("FileOpen", err)
}

// openAtOthers has the other ranks open the file that rank 0 has opened, with the given result.
func (f *File) openAtOthers(first identity, err error) error {
	if err := f.allOrNone("FileOpen", err); err != nil {
		return err
	}
	data, _ := json.Marshal(first) // of numbers and a string
	if data, err = f.comm.BcastBytes(data, 0); err != nil {
		return err
	}
	var isCopy bool
	if err = json.Unmarshal(data, &first); err == nil && f.comm.Rank() != 0 {
		isCopy, err = f.openSame(first)
	}
	var copies int64
	if isCopy {
		copies = 1
	}
	if err := f.allOrNone("FileOpen", err, &copies); err != nil || copies == 0 {
		return err
	}
	return f.compareCopies(isCopy, first.Size)
}

// compareCopies checks that the ranks that have a copy have all the bytes of rank 0's file.
func (f *File) compareCopies(isCopy bool, size int64) (err error) {
	rank, sum := f.comm.Rank(), crc64.New(crcTable())
	reads := rank == 0 || isCopy && !f.inProcess(rank-1) // once for a process's run of ranks
	if reads {
		_, err = io.Copy(sum, io.NewSectionReader(f.os, 0, size))
	}
	first, bcastErr := f.comm.BcastBytes(sum.Sum(nil), 0)
	if err = cmp.Or(err, bcastErr); err == nil && reads && !bytes.Equal(first, sum.Sum(nil)) {
		err = f.differs(otherContents)
	}
	return f.allOrNone("FileOpen", err)
}

// inProcess reports whether a rank is in this process, and so has its view of the file system.
func (f *File) inProcess(rank int) bool {
	return f.comm.Owner().Endpoint.Process().Endpoint(f.comm.Group().Rank(rank)) != nil
}

// create opens the file at rank 0, and reports whether that made it.
func (f *File) create() (created bool, err error) {
	flag := f.flag &^ (os.O_TRUNC | os.O_APPEND)
	if flag&os.O_CREATE != 0 {
		f.os, err = netfs.OpenFile(f.name, flag|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) || flag&os.O_EXCL != 0 {
			return err == nil, err
		}
	}
	return false, f.openLocally(flag)
}

func (f *File) openLocally(flag int) (err error) {
	// Opening a pipe would wait for its other end.
	if info, err := netfs.Stat(f.name); err == nil && info.Mode()&(fs.ModeDir|fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return fmt.Errorf("%w: it is a folder, a pipe or a socket; name a regular file", core.ErrArg)
	}
	f.os, err = netfs.OpenFile(f.name, flag, 0o666)
	return err
}

// An identity tells a file from another host's file of the same name.
type identity struct {
	Size, Modified int64
	Sample         uint64 // a checksum of both ends, if the file is open for reading
	// Probe names an empty file that rank 0 has just made beside this one. It tells
	// a shared file from exact copies, which matters only for writing.
	Probe string
}

func (f *File) identify() (id identity, err error) {
	info, err := f.os.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return id, err
	}
	id.Size, id.Modified = info.Size(), info.ModTime().UnixNano()
	if f.allows(reading) == nil {
		n := min(id.Size, sampleSize)
		ends, err := io.ReadAll(io.MultiReader(io.NewSectionReader(f.os, 0, n), io.NewSectionReader(f.os, id.Size-n, n)))
		id.Sample = crc64.Checksum(ends, crcTable())
		return id, err
	}
	return id, nil
}

// beside returns the path of a name in the folder that really holds the file.
func (f *File) beside(name string) string {
	path, err := filepath.EvalSymlinks(f.name)
	if err != nil {
		path = f.name
	}
	return filepath.Join(filepath.Dir(path), name)
}

// createProbe returns the name of a new probe, or "" if the file is a device or its folder takes none.
func (f *File) createProbe() string {
	name := ".mpj-probe-" + uuid.NewString()
	if info, err := f.os.Stat(); err != nil || !info.Mode().IsRegular() || os.WriteFile(f.beside(name), nil, 0o666) != nil {
		return ""
	}
	return name
}

const otherContents = "its size, time or contents are not those at the first rank"

func (f *File) differs(how string) error {
	return fmt.Errorf("%w: the hosts do not see the same file: on %s %s; put it on a file system that all hosts share, or open one for each rank with Self",
		xdev.ErrMismatch, f.comm.Owner().Host, how)
}

// openSame opens the file, and checks that it is the one that rank 0 has. For reading,
// it may be a copy with another time, as -files makes. The caller then compares all of it.
func (f *File) openSame(first identity) (isCopy bool, err error) {
	if err := f.openLocally(f.flag &^ creationFlags); errors.Is(err, fs.ErrNotExist) {
		return false, f.differs("it does not exist")
	} else if err != nil || f.inProcess(0) {
		return false, err
	}
	own, err := f.identify()
	if own.Probe = first.Probe; err != nil {
		return false, err
	}
	if isCopy = own.Modified != first.Modified && f.flag&accessModes == os.O_RDONLY; isCopy {
		own.Modified = first.Modified
	}
	if own != first {
		return false, f.differs(otherContents)
	}
	if _, err := os.Lstat(f.beside(first.Probe)); err != nil {
		return false, f.differs("it is a copy")
	}
	return isCopy, nil
}
