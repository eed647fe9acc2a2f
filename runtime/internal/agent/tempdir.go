package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ExecutableTempDir makes a temporary directory in the first of parents that
// programs may run from, and returns its absolute path. Empty parents are skipped.
func ExecutableTempDir(pattern string, parents ...string) (string, error) {
	var failures error
	for _, parent := range parents {
		if parent == "" {
			continue
		}
		dir, err := os.MkdirTemp(parent, pattern)
		if err == nil {
			if err = checkExecutable(dir); err == nil {
				return filepath.Abs(dir)
			}
			os.RemoveAll(dir)
		}
		failures = errors.Join(failures, err)
	}
	return "", failures
}

func checkExecutable(dir string) error {
	probe := filepath.Join(dir, "probe.exe") // Windows goes by the name
	if err := os.WriteFile(probe, nil, 0o700); err != nil {
		return err
	}
	defer os.Remove(probe)
	if _, err := exec.LookPath(probe); err != nil {
		return fmt.Errorf("%s is mounted noexec", filepath.Dir(dir))
	}
	return nil
}

// TempParents lists where a program may be put to run it, best first.
func TempParents() []string {
	cache, _ := os.UserCacheDir() // there is none without a home directory
	return []string{os.Getenv("GOTMPDIR"), os.TempDir(), os.Getenv("MPJ_CACHE"), cache}
}
