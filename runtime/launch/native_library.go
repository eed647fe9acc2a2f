package launch

import (
	"cmp"
	"crypto/rand"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// A library is an MPI that nativedev can be built on.
type library struct {
	name, tag string
	module    string   // pkg-config's name for it
	debian    string   // the package to install
	launchers []string // distributions that offer both libraries give each launcher a name of its own
	marks     []string // of which the launcher's --version has one
	arguments func(*order) []string
	env       []string // for go build; set only in the copy that a job builds with
}

var libraries = []*library{
	{"Open MPI", "openmpi", "ompi", "libopenmpi-dev", []string{"mpirun.openmpi", "mpirun"}, []string{"Open MPI", "OpenRTE"}, openMPIArguments, nil},
	{"MPICH", "mpich", "mpich", "libmpich-dev", []string{"mpiexec.mpich", "mpiexec.hydra", "mpiexec"}, []string{"HYDRA"}, hydraArguments, nil},
}

// chooseLibrary returns the library of a binary or, if binary is empty, the one to build with.
func chooseLibrary(asked, binary string) (*library, error) {
	candidates := libraries
	if asked != "" {
		i := slices.IndexFunc(libraries, func(l *library) bool { return strings.EqualFold(l.tag, asked) })
		if i < 0 {
			return nil, fmt.Errorf("unknown -mpi %q: choose openmpi or mpich", asked)
		}
		candidates = libraries[i : i+1]
	}
	if info, err := buildinfo.ReadFile(binary); err == nil && !isBuiltWith(info, "mpiabi") {
		return linked(info, binary, candidates)
	}
	for _, l := range byPreference(candidates) {
		if binary != "" { // it runs on any library, or is a wrapper whose program we cannot see
			if _, err := l.launcher(""); err == nil || asked != "" {
				return l, nil
			}
		} else if _, err := l.pkgConfig("--exists"); err == nil {
			return l, nil
		}
	}
	if l := candidates[0]; asked != "" {
		return nil, fmt.Errorf("pkg-config does not find %s: install %s (Debian: %s) and pkg-config, or set PKG_CONFIG_PATH", l.module, l.name, l.debian)
	}
	return nil, errors.New("nativedev finds no MPI library: install " + libmpi.Packages + ", or set PKG_CONFIG_PATH and PATH")
}

// isBuiltWith reports whether a binary was built with cgo and a tag.
func isBuiltWith(info *buildinfo.BuildInfo, tag string) bool {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return settings["CGO_ENABLED"] == "1" && slices.Contains(strings.Split(settings["-tags"], ","), tag)
}

func linked(info *buildinfo.BuildInfo, binary string, candidates []*library) (*library, error) {
	for _, l := range libraries {
		if !isBuiltWith(info, l.tag) {
			continue
		}
		if !slices.Contains(candidates, l) {
			return nil, fmt.Errorf("%s was built for %s: drop -mpi, or build it with -tags %s", binary, l.name, candidates[0].tag)
		}
		return l, nil
	}
	return nil, fmt.Errorf("%s: %w", binary, libmpi.ErrNotBuilt)
}

// link has a go build use the library.
func (l *library) link(build *Build) {
	// The flag overrides the user's own tags, so it repeats them. The build will report this command's errors.
	tags := l.tag
	flags, _ := exec.Command("go", "env", "GOFLAGS").Output()
	for flag := range strings.FieldsSeq(string(flags)) {
		if own, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "tags="); ok {
			tags += "," + own
		}
	}
	build.Flags = append(build.Flags, "-tags", tags)
	build.Env = append(build.Env, l.env...)
}

// launcher returns the command that starts the library's jobs: the user's, or
// one beside the library that pkg-config finds, or one in PATH.
func (l *library) launcher(asked string) ([]string, error) {
	if asked != "" {
		words, err := sshCommand(asked)
		if err != nil {
			return nil, fmt.Errorf("-mpirun %q is not a command", asked)
		}
		return words, nil
	}
	dirs := []string{""}
	if prefix, err := l.pkgConfig("--variable=prefix"); err == nil {
		dirs = []string{filepath.Join(prefix, "bin"), ""}
	}
	for _, dir := range dirs {
		for _, name := range l.launchers {
			path := filepath.Join(dir, name)
			version, _ := exec.Command(path, "--version").Output() // a missing program has no mark
			if slices.ContainsFunc(l.marks, func(mark string) bool { return strings.Contains(string(version), mark) }) {
				return []string{path}, nil
			}
		}
	}
	return nil, fmt.Errorf("cannot find %s's launcher (%s) in PATH: install %[1]s (Debian: %[3]s), or name it with -mpirun",
		l.name, strings.Join(l.launchers, " or "), l.debian)
}

func hostList(nodes []hosts.Node) string {
	entries := make([]string, len(nodes))
	for i, n := range nodes {
		entries[i] = n.Spelling + ":" + strconv.Itoa(n.Count)
	}
	return strings.Join(entries, ",")
}

func openMPIArguments(o *order) []string {
	args := []string{"-np", strconv.Itoa(o.processes), "--map-by", "slot:OVERSUBSCRIBE", "--wdir", o.dir}
	if o.bind == "" {
		args = append(args, "--bind-to", "none")
	} else {
		args = append(args, "--bind-to", o.bind+":overload-allowed")
	}
	if o.nodes != nil {
		args = append(args, "--host", hostList(o.nodes))
	}
	if o.ssh != "" {
		args = append(args, "--mca", "plm_rsh_agent", o.ssh, "--mca", "plm_rsh_no_tree_spawn", "1")
	}
	if o.tagOutput {
		args = append(args, "--tag-output")
	}
	for _, entry := range o.env { // by name, so that no value shows in a list of processes
		name, _, _ := strings.Cut(entry, "=")
		args = append(args, "-x", name)
	}
	return args
}

// Hydra passes its whole environment on by itself.
func hydraArguments(o *order) []string {
	args := []string{"-bind-to", cmp.Or(o.bind, "none"), "-wdir", o.dir}
	if o.nodes != nil {
		args = append(args, "-hosts", hostList(o.nodes))
	}
	if o.ssh != "" {
		args = append(args, "-launcher", "rsh", "-launcher-exec", o.ssh)
	}
	if o.tagOutput {
		args = append(args, "-prepend-pattern", "[%r] ")
	}
	return append(args, "-n", strconv.Itoa(o.processes), "/bin/sh", "-c", hydraGuard, rand.Text())
}

// hydraGuard runs each process. Hydra takes an early exit with 0 for success: it
// lets the others wait for ever, or kills them and exits with 0 too. So the guard
// sends PMI's abort, which takes bash for a descriptor past 9, or else dies of a signal.
const hydraGuard = `trap : INT TERM HUP USR1; r=${TMPDIR:-/tmp}/mpj-$0-$$; ` + control.EnvReceipt + `=$r "$@"; s=$?; ` +
	`if [ -e "$r" ]; then rmdir "$r"; exit $s; fi; ` +
	`if [ $s -gt 128 ]; then how="was killed by signal $((s-128))"; else how="exited with $s"; fi; ` +
	`echo "mpj: process $PMI_RANK on $(uname -n) $how before the job had ended" >&2; s=$((s ? s : 1)); ` +
	`bash -c 'echo "cmd=abort exitcode=$0" >&$PMI_FD' $s 2>/dev/null && sleep 2; kill -KILL $$`
