package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// launcherOf returns the mpjrun that starts a binary of MPJ Go's.
func launcherOf(b binary) binary { return binary{program: mpjrun, lib: mpjGo, other: b.other} }

// need builds a binary, once. What an earlier command left in l.bin is kept if it is up to date.
func (l *lab) need(b binary) error {
	p, ok := l.built[b]
	if !ok {
		l.progress.show("building %s for %v", b.program, b)
		p.path = filepath.Join(l.bin, strings.ReplaceAll(fmt.Sprint(b.program, " ", b), " ", "-"))
		switch {
		case b.isOurs():
			p.err = l.buildGo(b, p.path)
		case b.lib == express:
			p.path = filepath.Join(l.dir, "express")
			p.err = l.buildExpress("./benchmarks/"+b.program, p.path)
		default:
			p.path, p.err = l.buildC(b, p.path)
		}
		l.built[b] = p
	}
	if p.err == nil && b.lib == mpjGo && b.program != mpjrun {
		return l.need(launcherOf(b))
	}
	return p.err
}

// buildGo builds this checkout's benchmark even for the other checkout, so that only the library differs.
func (l *lab) buildGo(b binary, path string) error {
	module, sources := l.root, []string{"./benchmarks/" + b.program}
	if b.other {
		module = l.against
		files, err := filepath.Glob(filepath.Join(l.root, sources[0], "*.go"))
		if err != nil {
			return err
		}
		sources = slices.DeleteFunc(files, func(f string) bool {
			return strings.HasSuffix(f, "_test.go") || filepath.Base(f) == "persistent.go"
		})
	}
	if b.program == mpjrun {
		sources = []string{"./cmd/mpjrun"}
	}
	args := []string{"build", "-C", module, "-buildvcs=false", "-o", path}
	if b.native {
		args = append(args, "-tags", installed[b.lib].Tag)
	}
	return l.execute("go", append(args, sources...)...)
}

// buildC names the program after its sources and its compiler, and returns its path.
func (l *lab) buildC(b binary, prefix string) (string, error) {
	cc, args := installed[b.lib].Compiler, []string{"-O3", "-flto", "-lm"}
	if b.lib == oshmem {
		cc, args = "oshcc", append(args, "-DOSHMEM")
	}
	if prefix := installed[b.lib].Prefix; prefix != "" {
		args = append(args, "-Wl,-rpath,"+filepath.Join(prefix, "lib"))
	}
	if b.lib == intelMPI { // it comes first, so the compiler's own library is not needed
		args = append(args, "-Wl,--as-needed", filepath.Join(installed[b.lib].Prefix, "lib", "libmpi.so"))
	}
	files, err := filepath.Glob(filepath.Join(l.root, "benchmarks", b.program, "c", "*.[ch]"))
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprint(hash, cc, args)
	for _, f := range files {
		text, err := os.ReadFile(f)
		if err != nil {
			return "", err
		}
		hash.Write(text)
		if filepath.Ext(f) == ".c" {
			args = append([]string{f}, args...)
		}
	}
	path := fmt.Sprintf("%s-%x", prefix, hash.Sum(nil)[:4])
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := l.execute("env", slices.Concat(installed[b.lib].Env, []string{cc, "-o", prefix}, args)...); err != nil {
		return "", err
	}
	return path, os.Rename(prefix, path)
}

// buildExpress makes home an MPJ_HOME with the jar that Debian's lacks, and compiles into it.
func (l *lab) buildExpress(source, home string) error {
	if err := l.execute("cp", "-RL", expressHome, home); err != nil {
		return err
	}
	if err := l.execute("cp", log4j, filepath.Join(home, "lib")); err != nil {
		return err
	}
	return l.execute("javac", "-cp", filepath.Join(home, "lib", "mpj.jar"), "-d", home, source+"/java/Osu.java")
}

func (l *lab) execute(name string, args ...string) error {
	cmd := exec.CommandContext(l.ctx, name, args...)
	cmd.Dir = l.root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, gist(string(out)))
	}
	return nil
}
