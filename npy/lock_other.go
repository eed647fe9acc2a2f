//go:build !unix || aix

package npy

import "os"

// Windows needs no lock, since it refuses to delete a file that another Save has open.

func lockAlone(*os.File) bool { return true }

func lockShared(*os.File) {}

func removeIfAlone(f *os.File) {
	f.Close()
	os.Remove(f.Name())
}
