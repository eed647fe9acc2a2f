package verdict

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
)

// slots bounds the files of the cache. A program's build ID picks one, and displaces what is there.
const slots = 256

// An entry holds the answer for one build, while mpjrun and the source stay as they were.
type entry struct {
	Program string // its build ID
	Judge   stamp  // of mpjrun
	Files   []stamp
	Answer  answer
}

// A stamp identifies a state of a file.
type stamp struct {
	Name           string
	Size, Modified int64 // zero if there is no such file
}

func stampOf(name string) stamp {
	info, err := os.Stat(name)
	if err != nil {
		return stamp{Name: name}
	}
	return stamp{name, info.Size(), info.ModTime().UnixNano()}
}

func stampsOf(names []string) (stamps []stamp) {
	for _, name := range names {
		stamps = append(stamps, stampOf(name))
	}
	return stamps
}

// slot returns the file for a program's entry, and the stamp of mpjrun.
func slot(program string) (path string, judge stamp, err error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", judge, err
	}
	self, err := os.Executable()
	return filepath.Join(dir, "mpjrun-verdicts", fmt.Sprint(crc32.ChecksumIEEE([]byte(program))%slots)), stampOf(self), err
}

// lookUp takes a file that is damaged or half written for a miss.
func lookUp(program string) (a answer, found bool) {
	path, judge, err := slot(program)
	if err != nil {
		return a, false
	}
	var e entry
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(text, &e) != nil || e.Program != program || e.Judge != judge {
		return a, false
	}
	return e.Answer, !slices.ContainsFunc(e.Files, func(s stamp) bool { return s != stampOf(s.Name) })
}

// store gives up at an error: without a cache, the next start reads the program again.
func store(e entry) {
	path, judge, err := slot(e.Program)
	e.Judge = judge
	if text, jsonErr := json.Marshal(e); err == nil && jsonErr == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, text, 0o600)
	}
}
