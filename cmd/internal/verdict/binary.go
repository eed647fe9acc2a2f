package verdict

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"debug/gosym"
	"debug/macho"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/cmd/internal/sharing"
)

// buildID returns what go tool buildid would. The linker puts it near the start of the file.
func buildID(binary string) (string, error) {
	const head = 64 << 10
	f, err := os.Open(binary)
	if err != nil {
		return "", err
	}
	defer f.Close()
	start, err := io.ReadAll(io.LimitReader(f, head))
	if err != nil {
		return "", err
	}
	id := regexp.MustCompile(`Go(?:\x00\x00| build ID: ")((?:[\w-]{20}/){3}[\w-]{20})`).FindSubmatch(start)
	if id == nil {
		return "", errors.New("it has no build ID")
	}
	return string(id[1]), nil
}

// findSource looks where the binary says that it was built, and then in the working directory's module.
func findSource(ctx context.Context, binary, temp string) (src *source, err error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(info.Path, ".test") {
		return nil, errors.New("it is a test binary")
	}
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("there is no go command in PATH")
	}
	b := sharing.Build{Env: append(os.Environ(), "GOPROXY=off", "GOTMPDIR="+temp), Patterns: []string{info.Path}}
	for _, s := range info.Settings {
		switch {
		case s.Key == "-buildmode" && s.Value == "exe": // it stands for the default, which go build takes for another mode
		case strings.HasPrefix(s.Key, "-"):
			b.Flags = append(b.Flags, s.Key+"="+s.Value)
		case s.Key == strings.ToUpper(s.Key):
			b.Env = append(b.Env, s.Key+"="+s.Value)
		}
	}
	dirs := []string{""}
	if files := mainFiles(binary); len(files) > 0 {
		if dirs = []string{filepath.Dir(files[0]), ""}; info.Path == "command-line-arguments" {
			b.Patterns = files
		}
	}
	for _, b.Dir = range dirs {
		if src, err = list(ctx, b); err == nil {
			src.info, src.temp = info, temp
			return src, nil
		}
	}
	return nil, errors.New("its source is not at hand, or does not compile")
}

// mainFiles returns those files of the binary's main package that exist here. The first declares main.
func mainFiles(binary string) (files []string) {
	table, err := gosym.NewTable(nil, gosym.NewLineTable(lineTable(binary), 0))
	if err != nil || table.LookupFunc("main.main") == nil {
		return nil
	}
	for _, fn := range slices.Insert(table.Funcs, 0, *table.LookupFunc("main.main")) {
		if !strings.HasPrefix(fn.Name, "main.") {
			continue
		}
		file, _, _ := table.PCToLine(fn.Entry)
		if slices.Contains(files, file) || len(files) > 0 && filepath.Dir(file) != filepath.Dir(files[0]) {
			continue
		}
		if _, err := os.Stat(file); err != nil || !filepath.IsAbs(file) {
			return files
		}
		files = append(files, file)
	}
	return files
}

// lineTable returns the section that maps a binary's code to files, or nil. Windows' format has none.
func lineTable(binary string) (data []byte) {
	if f, err := elf.Open(binary); err == nil {
		defer f.Close()
		if s := f.Section(".gopclntab"); s != nil {
			data, _ = s.Data() // what is missing only leaves the source unfound
		}
	} else if f, err := macho.Open(binary); err == nil {
		defer f.Close()
		if s := f.Section("__gopclntab"); s != nil {
			data, _ = s.Data()
		}
	}
	return data
}
