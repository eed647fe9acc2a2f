package durable

import (
	"io/fs"
	"path/filepath"
)

// manyFiles is the count above which SyncTree flushes the whole file system instead. If each
// rank writes a file, a call for each file on each host would grow with the square of the job.
const manyFiles = 1024

// SyncTree flushes all that this host has written in a folder, at any depth.
func SyncTree(root string) error {
	var files, folders []string
	err := filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			folders = append(folders, path)
		} else if err == nil && e.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	})
	if err == nil && len(files) > manyFiles {
		if done, err := syncFileSystem(root); done {
			return err
		}
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = Sync(files[i])
	}
	for i := 0; i < len(folders) && err == nil; i++ {
		err = SyncFolder(folders[i])
	}
	return err
}
