package fileio

import "github.com/mpjgo/mpj/internal/base/netfs"

// On a file system such as NFS, each host keeps pages of the file, and holds its writes back.
// If the ranks are on several hosts and can write, a call therefore forgets the host's pages
// before it moves data, and sends its writes to the server before it returns.

// hostsCache reports whether that is so for the file that f has opened.
func (f *File) hostsCache() bool {
	return !f.hosts.oneHost && f.allows(writing) == nil && netfs.Caches(f.os)
}

// coherently runs move, which reads or writes the file.
func (f *File) coherently(d direction, move func() error) error {
	if !f.cached {
		return move()
	}
	netfs.Forget(f.os)
	if err := move(); err != nil || d == reading {
		return err
	}
	return f.os.Sync()
}

// lockPages keeps other ranks from writing in the pages that t writes in. A host
// may send a whole page to the server, with its old copy of another host's bytes.
func (f *File) lockPages(t transfer) (unlock func()) {
	if !f.cached || t.lo >= t.hi {
		return func() {}
	}
	f.locking.Lock() // the rank's goroutines share one open file, and so its locks
	release := netfs.Lock(f.os, t.lo/pageSize*pageSize, (t.hi+pageSize-1)/pageSize*pageSize)
	return func() {
		release()
		f.locking.Unlock()
	}
}
