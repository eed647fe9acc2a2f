// Package verdict tells mpjrun whether a program's ranks may share a process.
// It finds the source of a binary, has package sharing read it, and caches the answer.
package verdict

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/mpjgo/mpj/cmd/internal/sharing"
	"github.com/mpjgo/mpj/runtime/launch"
)

// An answer is a verdict with whole paths in it, or the reason that there is none.
type answer struct {
	Possible, Plain *sharing.Write
	Unread          string
}

// Of returns the verdict on a Go binary. Built says how mpjrun has just made it, or is nil.
func Of(ctx context.Context, binary string, built *launch.Build) (launch.Verdict, error) {
	id, err := buildID(binary)
	if err != nil {
		return launch.Verdict{}, err
	}
	a, cached := lookUp(id)
	if !cached {
		if a, err = judge(ctx, binary, id, built); err != nil {
			return launch.Verdict{}, err
		}
	}
	var v launch.Verdict
	if a.Unread != "" {
		return v, errors.New(a.Unread)
	}
	if w := a.Possible; w != nil {
		v.Possible = fmt.Sprintf("%s (%s)", w.Possibly(), where(w))
	}
	if w := a.Plain; w != nil {
		v.Plain = fmt.Sprintf("%s (%s)", w.Plainly(), where(w))
	}
	return v, nil
}

// judge returns an error for a failure that may pass, and is therefore not cached.
func judge(ctx context.Context, binary, id string, built *launch.Build) (a answer, err error) {
	var src *source
	if built != nil {
		src, err = list(ctx, sharing.Build{Dir: built.Dir, Env: built.Env, Flags: built.Flags, Patterns: []string{built.Source}})
	} else {
		var temp string
		if temp, err = os.MkdirTemp("", "mpjrun-verdict-"); err != nil {
			return a, err
		}
		defer os.RemoveAll(temp)
		src, err = findSource(ctx, binary, temp)
	}
	if err != nil {
		return a, err
	}
	files := src.files()
	stamps := stampsOf(files)
	found, unread := analyze(ctx, src.main)
	// The comparison comes last, so that it vouches for the text that has been read.
	switch same, err := src.builds(ctx, binary, id); {
	case err != nil:
		return a, err
	case !same && built != nil:
		return a, errors.New("its source changed during the build")
	case !same:
		a.Unread = "its source has changed since it was built, or another Go built it"
		for _, file := range files { // a file that is missing has no stamp, but its folder has
			stamps = append(stamps, stampOf(filepath.Dir(file)))
		}
	case unread != nil:
		a.Unread = unread.Error()
	case found.Plain != nil:
		a.Possible, a.Plain = found.Possible, &found.Plain[0]
	default:
		a.Possible = found.Possible
	}
	store(entry{Program: id, Files: stamps, Answer: a})
	return a, nil
}

// analyze does not wait for the analysis once ctx has ended. The process is then about to exit.
func analyze(ctx context.Context, main *packages.Package) (sharing.Findings, error) {
	var found sharing.Findings
	done := make(chan error, 1)
	go func() {
		var err error
		found, err = sharing.InProgram(main)
		done <- err
	}()
	select {
	case err := <-done:
		return found, err
	case <-ctx.Done():
		return sharing.Findings{}, ctx.Err()
	}
}

// A source is a main package, and how to build it.
type source struct {
	sharing.Build
	main *packages.Package
	// Unless mpjrun has built the binary, these are its build information, and a folder for building it again.
	info *buildinfo.BuildInfo
	temp string
}

func list(ctx context.Context, b sharing.Build) (*source, error) {
	roots, err := b.List(ctx, false)
	if err != nil || len(roots) != 1 || roots[0].Name != "main" {
		return nil, errors.New("go list does not find its source")
	}
	for pkg := range packages.Postorder(roots) {
		if len(pkg.Errors) > 0 {
			return nil, errors.New("its source does not compile here")
		}
	}
	return &source{Build: b, main: roots[0]}, nil
}

// files returns those whose change calls for a new verdict.
func (s *source) files() []string {
	files := sharing.OwnFiles(s.main)
	if m := s.main.Module; m != nil && m.GoMod != "" {
		files = append(files, m.GoMod)
	}
	return files
}

// where returns the file and line of w, from the working directory if the file lies beneath that.
func where(w *sharing.Write) string {
	name := w.Position.Filename
	if here, err := os.Getwd(); err == nil {
		name = strings.TrimPrefix(name, here+string(filepath.Separator))
	}
	return fmt.Sprintf("%s:%d", name, w.Position.Line)
}
