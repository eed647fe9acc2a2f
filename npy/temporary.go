package npy

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mpjgo/mpj/internal/base/netfs"
)

// A temporary is the file that a Save fills, beside its destination.
//
// While any Save of that destination runs, it holds a shared lock on a lock file. A lock file
// that nobody holds shows that a Save was killed, and only then is the folder searched for what
// that left. Errors are ignored here: they can leave a file behind, and cannot harm the array.
type temporary struct {
	path string
	lock *os.File // or nil
}

func newTemporary(destination string) *temporary {
	folder, digest := filepath.Dir(destination), sha256.Sum256([]byte(filepath.Base(destination)))
	stem := fmt.Sprintf(".npy-%x", digest[:8]) // the name itself may be too long to add to
	t := &temporary{path: filepath.Join(folder, stem+"-"+rand.Text()+".tmp")}
	// The lock file may be deleted before it is locked, by a Save that is just ending.
	for range 10 {
		if t.hold(folder, stem) {
			break
		}
	}
	return t
}

// hold opens and locks the lock file. It reports false if it should be tried again.
func (t *temporary) hold(folder, stem string) bool {
	path := filepath.Join(folder, stem+".lock")
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	existed := errors.Is(err, fs.ErrExist)
	if existed {
		f, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	}
	if err != nil {
		return true
	}
	if existed && lockAlone(f) && hasItsName(f) {
		removeTemporaries(folder, stem)
	}
	if lockShared(f); !hasItsName(f) {
		f.Close()
		return false
	}
	t.lock = f
	return true
}

// hasItsName reports whether an open file has been neither deleted nor replaced.
func hasItsName(f *os.File) bool {
	open, err := f.Stat()
	named, _ := netfs.Stat(f.Name())
	return err == nil && os.SameFile(open, named)
}

func removeTemporaries(folder, stem string) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), stem+"-") && strings.HasSuffix(e.Name(), ".tmp") {
			os.Remove(filepath.Join(folder, e.Name()))
		}
	}
}

// release deletes the file unless it was renamed. t may be nil, or released already.
func (t *temporary) release() {
	if t == nil || t.path == "" {
		return
	}
	os.Remove(t.path)
	if t.path = ""; t.lock != nil {
		removeIfAlone(t.lock)
	}
}
