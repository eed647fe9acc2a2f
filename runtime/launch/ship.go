package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// progressEvery is how often a terminal is told how far the shipping has come.
const progressEvery = 250 * time.Millisecond

// A shipment is a file here that hosts may need.
type shipment struct {
	control.File // Size and Hash are set by hashed
	path         string
	hash         func() (control.File, error) // reads the file at its first call
}

func newShipment(path, name string, executable bool) shipment {
	f := control.File{Name: []byte(name), Executable: executable}
	return shipment{File: f, path: path, hash: sync.OnceValues(func() (_ control.File, err error) {
		f.Size, f.Hash, err = agent.HashFile(path)
		return f, err
	})}
}

func hashed(shipments []shipment) ([]shipment, error) {
	result := make([]shipment, len(shipments))
	for i, s := range shipments {
		var err error
		if s.File, err = s.hash(); err != nil {
			return nil, err
		}
		result[i] = s
	}
	return result, nil
}

// inPlace reports whether each file is in our working directory under its name.
func inPlace(shipments []shipment) bool {
	for _, s := range shipments {
		if filepath.ToSlash(s.path) != string(s.Name) {
			return false
		}
	}
	return true
}

// gather lists the files of -files. A path inside the working directory keeps
// its name, and any other gets its last element. A directory brings its files.
func gather(lists []string) ([]shipment, error) {
	var shipments []shipment
	sources := map[string]string{}
	add := func(file, name string) error {
		info, err := os.Stat(file)
		switch old, seen := sources[name]; {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a regular file", file)
		case seen && old != file:
			return fmt.Errorf("%s and %s would both arrive as %s", old, file, name)
		case !seen:
			sources[name] = file
			shipments = append(shipments, newShipment(file, name, info.Mode()&0o100 != 0))
		}
		return nil
	}
	for _, list := range lists {
		roots := []string{list}
		if _, err := os.Stat(list); err != nil {
			roots = strings.Split(list, ",")
		}
		for _, root := range roots {
			if err := walk(root, add); err != nil {
				return nil, fmt.Errorf("-files: %w", err)
			}
		}
	}
	return shipments, nil
}

func walk(root string, add func(file, name string) error) error {
	if root == "" {
		return errors.New("a name is empty")
	}
	root = filepath.Clean(root)
	name := filepath.ToSlash(root)
	if !filepath.IsLocal(root) {
		full, err := filepath.Abs(root)
		if err != nil {
			return err
		}
		name = filepath.Base(full)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return add(root, name)
	}
	// The separator makes the walk enter a root that is a link.
	return filepath.WalkDir(root+string(filepath.Separator), func(file string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		inner, err := filepath.Rel(root, file)
		if err != nil {
			return err
		}
		return add(file, path.Join(name, filepath.ToSlash(inner)))
	})
}

// ship sends the bytes of one file.
func (j *job) ship(to io.Writer, s shipment, host string) error {
	j.log("shipping %s (%d bytes) to %s", s.Name, s.Size, host)
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	j.progress.add(j.output, 0, s.Size)
	for left := s.Size; left > 0; {
		n, err := io.CopyN(to, f, min(left, 1<<20))
		if err != nil {
			j.progress.add(j.output, 0, -left)
			return fmt.Errorf("shipping %s: %w", s.Name, err)
		}
		j.progress.add(j.output, n, 0)
		left -= n
	}
	return nil
}

// A progress shows on a terminal how much has been shipped, if that takes a while.
type progress struct {
	mu          sync.Mutex // guards the rest
	sent, total int64
	next        time.Time // when to show it
	shown       bool
}

func (p *progress) add(o *output, sent, total int64) {
	if !o.stderr.terminal {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.sent == p.total {
		p.next = now.Add(progressEvery)
	}
	p.sent += sent
	p.total += total
	line := fmt.Appendf(nil, "\rmpjrun: shipped %.1f of %.1f MB", float64(p.sent)/1e6, float64(p.total)/1e6)
	switch {
	case p.sent == p.total && p.shown:
		o.own.write(append(line, '\n'))
		p.shown = false
	case p.sent < p.total && now.After(p.next):
		o.own.write(line)
		p.next, p.shown = now.Add(progressEvery), true
	}
}
