package durable

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// flushes returns the paths below root that are flushed from now on. Each flush ends with result.
func flushes(t *testing.T, root string, result error) *[]string {
	paths := new([]string)
	Fsync = func(f *os.File) error {
		*paths = append(*paths, strings.TrimPrefix(f.Name(), root))
		return result
	}
	t.Cleanup(func() { Fsync = (*os.File).Sync })
	return paths
}

func TestEveryNewNameIsFlushed(t *testing.T) {
	root := t.TempDir()
	got := flushes(t, root, nil)
	if err := errors.Join(MkdirAll(root+"/a/b"), os.WriteFile(root+"/a/b/file", nil, 0o666), SyncTree(root+"/a")); err != nil {
		t.Fatal(err)
	}
	if want := []string{"/a", "", "/a/b/file", "/a", "/a/b"}; !slices.Equal(*got, want) {
		t.Errorf("flushed %q, want %q", *got, want)
	}
}

func TestOnlyAFolderMayRefuse(t *testing.T) {
	root := t.TempDir()
	for result, want := range map[error]error{syscall.EINVAL: nil, syscall.ENOTSUP: nil, syscall.EIO: syscall.EIO} {
		flushes(t, root, result)
		if err := SyncFolder(root); !errors.Is(err, want) {
			t.Errorf("a folder whose flush gives %v: got %v", result, err)
		}
		if err := errors.Join(os.WriteFile(root+"/file", nil, 0o666), Sync(root+"/file")); !errors.Is(err, result) {
			t.Errorf("a file whose flush gives %v: got %v", result, err)
		}
	}
}

func TestManyFilesTakeOneCall(t *testing.T) {
	root := t.TempDir()
	for i := range manyFiles + 1 {
		if err := os.WriteFile(filepath.Join(root, fmt.Sprint(i)), nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	got := flushes(t, root, nil)
	if err := SyncTree(root); err != nil || len(*got) != 0 {
		t.Errorf("got %v, after %d calls of fsync", err, len(*got))
	}
}
