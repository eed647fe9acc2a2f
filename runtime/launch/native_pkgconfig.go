package launch

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// pkgConfigPath lists the folders to search before pkg-config's own: those of
// PKG_CONFIG_PATH, and then that of the installation whose mpiexec is in PATH.
// Activating a conda environment changes only PATH.
func pkgConfigPath() []string {
	dirs := filepath.SplitList(os.Getenv("PKG_CONFIG_PATH"))
	if mpiexec, err := exec.LookPath("mpiexec"); err == nil {
		dirs = append(dirs, filepath.Join(filepath.Dir(mpiexec), "..", "lib", "pkgconfig"))
	}
	return dirs
}

func pkgConfigVariable(dirs []string) string {
	return "PKG_CONFIG_PATH=" + strings.Join(dirs, string(filepath.ListSeparator))
}

// pkgConfig asks pkg-config about the library.
func (l *library) pkgConfig(options ...string) (string, error) {
	cmd := exec.Command("pkg-config", append(options, l.module)...)
	cmd.Env = append(os.Environ(), pkgConfigVariable(pkgConfigPath()))
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// byPreference sorts the libraries by where pkgConfigPath has them. Those that it lacks come last.
func byPreference(candidates []*library) []*library {
	dirs := pkgConfigPath()
	place := func(l *library) int {
		for i, dir := range dirs {
			if _, err := os.Stat(filepath.Join(dir, l.module+".pc")); err == nil {
				return i
			}
		}
		return len(dirs)
	}
	return slices.SortedStableFunc(slices.Values(candidates), func(a, b *library) int { return cmp.Compare(place(a), place(b)) })
}

// buildEnv returns the variables that make cgo use the library. It writes a
// pkg-config file with usable flags to dir, where the program's own C code finds it too.
func (l *library) buildEnv(dir string) ([]string, error) {
	var answers [3]string
	for i, option := range []string{"--modversion", "--cflags", "--libs"} {
		var err error
		if answers[i], err = l.pkgConfig(option); err != nil {
			return nil, fmt.Errorf("pkg-config %s %s: %w", option, l.module, err)
		}
	}
	file := fmt.Sprintf("Name: %s\nDescription: %[1]s\nVersion: %s\nCflags: %s\nLibs: %s\n", l.name, answers[0], answers[1], usableLibs(answers[2]))
	// The build cache does not notice that pkg-config's answers have changed, but it notices a flag.
	key := fmt.Sprintf("CGO_CPPFLAGS=%s -DMPJ_LIBRARY_%.8x", os.Getenv("CGO_CPPFLAGS"), sha256.Sum256([]byte(file)))
	env := []string{"CGO_ENABLED=1", key, pkgConfigVariable(append([]string{dir}, pkgConfigPath()...))}
	return env, os.WriteFile(filepath.Join(dir, l.module+".pc"), []byte(file), 0o600)
}

// usableLibs drops what conda-forge's MPICH lists from its own build, and no
// program needs: two options that Go refuses, and any library that is installed
// for running only, as libfabric.so.1 is without libfabric.so.
func usableLibs(flags string) string {
	words := strings.Fields(flags)
	has := func(file string) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			dir, ok := strings.CutPrefix(word, "-L")
			found, _ := filepath.Glob(filepath.Join(dir, file)) // a malformed pattern finds nothing
			return ok && len(found) > 0
		})
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		if name, ok := strings.CutPrefix(word, "-l"); ok {
			return has("lib"+name+".so.*") && !has("lib"+name+".so")
		}
		return word == "-Wl,--sort-common" || word == "-Wl,--gc-sections"
	}), " ")
}
