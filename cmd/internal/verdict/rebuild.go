package verdict

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The marks between which a binary holds its build information.
const (
	infoStart = "\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6"
	infoEnd   = "\xf9\x32\x43\x31\x86\x18\x20\x72\x00\x82\x42\x10\x41\x16\xd8\xf2"
)

// builds reports whether the source, as it is now, builds the binary with the given build ID.
func (s *source) builds(ctx context.Context, binary, id string) (bool, error) {
	script, err := s.goBuild(ctx, binary, append(slices.Clone(s.Flags), "-n")...)
	var compiled []byte // the lines that name the packages to link
	for line := range bytes.Lines(script) {
		if bytes.HasPrefix(line, []byte("packagefile ")) {
			compiled = append(compiled, line...)
		}
	}
	if upToDate := compiled == nil; err != nil || upToDate || s.info == nil {
		return upToDate, err
	}
	// It is also out of date after a commit, or if its being there makes the tree unclean, since
	// its build information tells of both. So link again with that information, and compare.
	flags, err := s.withInfoOfBinary(compiled)
	if err != nil {
		return false, err
	}
	output := filepath.Join(s.temp, "program")
	if _, err := s.goBuild(ctx, output, flags...); err != nil {
		return false, err
	}
	rebuilt, err := buildID(output)
	return path.Base(rebuilt) == path.Base(id), err // the last part is a hash of the file's contents
}

func (s *source) goBuild(ctx context.Context, output string, flags ...string) ([]byte, error) {
	build := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", output}, flags, s.Patterns)...)
	build.Dir, build.Env = s.Dir, s.Env
	text, err := build.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("its source does not build here: %w", err)
	}
	return text, nil
}

// withInfoOfBinary returns flags that link the binary's own build information.
// The linker takes that from the file that lists the compiled packages.
func (s *source) withInfoOfBinary(config []byte) ([]string, error) {
	info := *s.info
	info.GoVersion = "" // it is stored apart
	config = fmt.Appendf(config, "modinfo %q\n", infoStart+info.String()+infoEnd)
	name := filepath.Join(s.temp, "importcfg")
	linker := "-ldflags="
	if i := slices.IndexFunc(s.Flags, func(flag string) bool { return strings.HasPrefix(flag, linker) }); i >= 0 {
		linker = s.Flags[i] + " "
	}
	return append(slices.Clone(s.Flags), linker+`-importcfg "`+name+`"`), os.WriteFile(name, config, 0o600)
}
