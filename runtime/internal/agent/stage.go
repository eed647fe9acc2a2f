package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

// cacheLife is how long a shipped program is kept after its last use.
const cacheLife = 7 * 24 * time.Hour

// A site is where the processes run.
type site struct {
	program string
	dir     string // empty for our own
	// inputs holds the files that we put in a temporary dir, as they were then.
	inputs map[string]fs.FileInfo
}

// stage fetches the files that this host lacks. The site is never nil.
func (a *agent) stage(cache string) (*site, error) {
	l := a.launch
	s := &site{program: string(l.Path)}
	firstInput := 0
	if s.program == "" {
		s.program, firstInput = filepath.Join(cache, filepath.Base(l.Files[0].Hash)), 1
	} else if !filepath.IsAbs(s.program) {
		var err error
		if s.program, err = exec.LookPath(s.program); err != nil {
			return s, err
		}
	}
	if err := s.chooseDir(l, l.Files[firstInput:], cache); err != nil {
		return s, err
	}
	defer prune(cache, s.program)

	var need []int
	paths := make([]string, len(l.Files))
	for i, f := range l.Files {
		name := filepath.FromSlash(string(f.Name))
		paths[i] = filepath.Join(s.dir, name)
		if i < firstInput {
			paths[i] = s.program
		} else if !filepath.IsLocal(name) {
			return s, fmt.Errorf("the file name %q leads out of the working directory", name)
		}
		_, hash, err := HashFile(paths[i])
		switch {
		case err == nil && hash == f.Hash:
		case err == nil && i >= firstInput:
			return s, fmt.Errorf("%s exists and differs from the file to ship: remove it, or choose another -wdir", paths[i])
		default:
			need = append(need, i)
		}
	}
	if len(need) > 0 {
		a.link.Control.Post(control.Message{Kind: control.Need, Files: need})
	}
	for _, i := range need {
		if err := receive(a.link.Stage, l.Files[i], paths[i]); err != nil {
			return s, fmt.Errorf("shipping %s: %w", l.Files[i].Name, err)
		}
		if s.inputs != nil && i >= firstInput {
			s.inputs[paths[i]], _ = os.Stat(paths[i])
		}
	}
	return s, nil
}

func (s *site) chooseDir(l *control.Launch, inputs []control.File, cache string) (err error) {
	if len(inputs) > 0 && !l.NeedDir {
		if slices.ContainsFunc(inputs, func(f control.File) bool { return f.Executable }) {
			s.dir, _ = ExecutableTempDir("mpjrun-", append(TempParents(), cache)...) // the files may never be run
		}
		if s.dir == "" {
			s.dir, err = os.MkdirTemp("", "mpjrun-")
		}
		if err == nil {
			s.inputs = map[string]fs.FileInfo{}
		}
		return err
	}
	info, err := os.Stat(string(l.Dir))
	if err == nil && info.IsDir() {
		s.dir, err = filepath.Abs(string(l.Dir))
		return err
	}
	if l.NeedDir {
		return fmt.Errorf("the working directory %s is no directory there: create it, or choose another -wdir", l.Dir)
	}
	return nil
}

// receive stores a file. It appears whole or not at all, since other jobs, and
// other hosts that share the file system, may be storing the same one.
func receive(from io.Reader, f control.File, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "part.*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	hash := sha256.New()
	_, err = io.CopyN(io.MultiWriter(temp, hash), from, f.Size)
	if f.Executable {
		err = errors.Join(err, temp.Chmod(0o700))
	}
	if err = errors.Join(err, temp.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != f.Hash {
		return errors.New("the file changed on the way")
	}
	// Unlike a rename, a link does not replace a copy that another host is running.
	if os.Link(temp.Name(), path) == nil {
		return nil
	}
	if _, there, _ := HashFile(path); there == f.Hash {
		return nil
	}
	return os.Rename(temp.Name(), path)
}

// HashFile returns a file's size and its SHA-256 in hexadecimal.
func HashFile(path string) (int64, string, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, "", err
	}
	defer f.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, f)
	return size, hex.EncodeToString(hash.Sum(nil)), err
}

// prune marks program as used if it is in the cache, and removes what we put
// there and nobody has used for long. What it cannot do, a later job does.
func prune(cache, program string) {
	if cache == "" {
		return
	}
	now := time.Now()
	if filepath.Dir(program) == filepath.Clean(cache) {
		_ = os.Chtimes(program, now, now)
	}
	entries, _ := os.ReadDir(cache)
	for _, e := range entries {
		hash, _ := hex.DecodeString(e.Name())
		ours := len(hash) == sha256.Size || strings.HasPrefix(e.Name(), "part.")
		if info, err := e.Info(); ours && err == nil && now.Sub(info.ModTime()) > cacheLife {
			os.Remove(filepath.Join(cache, e.Name()))
		}
	}
}

// clean removes a temporary directory's inputs, and keeps all that the program wrote.
func (s *site) clean(a *agent) {
	if s.inputs == nil {
		return
	}
	for path, then := range s.inputs {
		now, err := os.Stat(path)
		if err != nil || then == nil || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()) {
			continue
		}
		for path != s.dir && os.Remove(path) == nil {
			path = filepath.Dir(path)
		}
	}
	if err := os.Remove(s.dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.notice("the program left files in %s on %s", s.dir, a.setup.Host)
	}
}
