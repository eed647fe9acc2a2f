package launch

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/mod/modfile"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// ours is this machine's platform.
const ours = runtime.GOOS + "/" + runtime.GOARCH

// A program is what the user asked to run: a file, or Go source to build.
type program struct {
	job         *job     // the current start; replaced only between two
	name        string   // as the user gave it
	spawned     bool     // a Spawn named it, and answers for a failed build
	path        string   // of the file; empty for source
	dir, source string   // where to run go build, and on what
	library     *library // the MPI to link, if any

	mu       sync.Mutex // guards the rest
	temp     string
	unguard  func()
	binaries map[string]func() (*binary, error) // by platform
}

// A binary is the program for one platform.
type binary struct {
	shipment
	traits func() traits
}

type traits struct {
	platform string // empty unless it was built by Go
	agent    bool   // it links this library, so it can be an agent
}

// find works out what the user's name for the program means.
func (p *program) find() error {
	name := p.name
	info, statErr := os.Stat(name)
	path, lookErr := exec.LookPath(name)
	if lookErr != nil && !filepath.IsAbs(name) {
		path, lookErr = exec.LookPath("." + string(filepath.Separator) + name)
	}
	var err error
	switch isGo := strings.HasSuffix(name, ".go"); {
	case lookErr == nil && !isGo:
		p.path, err = filepath.Abs(path)
	case statErr == nil && info.IsDir():
		p.dir, p.source = name, "."
	case statErr == nil && isGo:
		if p.source, err = filepath.Abs(name); moduleOf(filepath.Dir(p.source)) != "" {
			p.dir = filepath.Dir(p.source)
		}
	case statErr == nil && info.Mode()&0o100 != 0:
		err = fmt.Errorf("%s may not be run from where it is, as on a file system mounted noexec: copy it elsewhere, or name its Go package", name)
	case statErr == nil:
		err = fmt.Errorf("%s is not executable: chmod +x it, or name a Go package or .go file", name)
	case !isGo && isImportPath(name):
		p.source = name
	default:
		err = fmt.Errorf("cannot find %s: name a program, a Go package or a .go file", name)
	}
	if err != nil {
		return err
	}
	return p.checkRace()
}

// isImportPath reports whether name begins with a domain, or lies in the working directory's module.
func isImportPath(name string) bool {
	if first, _, slashed := strings.Cut(name, "/"); slashed && strings.Contains(first, ".") {
		return first[0] != '.' && first[0] != '-'
	}
	here, _ := os.Getwd() // without one there is no module
	module := moduleOf(here)
	return module != "" && strings.HasPrefix(name+"/", module+"/")
}

// moduleOf returns the path of the module that holds dir, if any does.
func moduleOf(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // most directories have none
	if path := modfile.ModulePath(text); path != "" {
		return path
	}
	if filepath.Dir(dir) == dir {
		return ""
	}
	return moduleOf(filepath.Dir(dir))
}

// local returns the file to run on this machine.
func (p *program) local() (string, error) {
	if p.path != "" {
		return p.path, nil
	}
	b, err := p.binary(ours)
	if err != nil {
		return "", err
	}
	return b.path, nil
}

// binary returns the program for a platform, building it once if it is source.
func (p *program) binary(platform string) (*binary, error) {
	if p.path != "" {
		platform = ""
	}
	p.mu.Lock()
	get := p.binaries[platform]
	if get == nil {
		get = sync.OnceValues(func() (*binary, error) {
			if p.path != "" {
				return newBinary(p.path), nil
			}
			return p.build(platform)
		})
		if p.binaries == nil {
			p.binaries = map[string]func() (*binary, error){}
		}
		p.binaries[platform] = get
	}
	p.mu.Unlock()
	return get()
}

// build compiles the source. A failure ends the job at once, being no host's fault.
func (p *program) build(platform string) (*binary, error) {
	path, err := p.compile(platform)
	if p.spawned && err != nil {
		return nil, fmt.Errorf("cannot build %s for %s: %w", p.name, platform, err)
	}
	if err == nil && !p.spawned {
		err = p.checkPlatform(path, platform)
	}
	if err != nil {
		if p.job.starting.Err() == nil {
			p.job.final.Store(true)
		} else { // another failure has cut the build short, and a restart will repeat it
			p.mu.Lock()
			delete(p.binaries, platform)
			p.mu.Unlock()
		}
		p.job.coordinator.Fail(control.Failf(control.Direct, statusFailed, "cannot build %s for %s: %w", p.name, platform, err))
		return nil, err
	}
	return newBinary(path), nil
}

// buildFor returns how to build the source for a platform.
func (p *program) buildFor(platform string) (*Build, error) {
	temp, err := p.folder(".")
	if err != nil {
		return nil, err
	}
	goos, goarch, _ := strings.Cut(platform, "/")
	b := &Build{Dir: p.dir, Source: p.source, Env: append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "GOTMPDIR="+temp)}
	if b.Dir != "" {
		b.Env = slices.DeleteFunc(b.Env, func(entry string) bool { return strings.HasPrefix(entry, "PWD=") })
	}
	if p.library != nil {
		p.library.link(b)
	}
	if p.job.config.Race {
		err = addRace(b, platform)
	}
	return b, err
}

func (p *program) compile(platform string) (string, error) {
	p.job.log("building %s for %s", p.name, platform)
	b, err := p.buildFor(platform)
	if err != nil {
		return "", err
	}
	out, err := p.folder(strings.ReplaceAll(platform, "/", "-"))
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(p.job.starting, "go", slices.Concat([]string{"build", "-o", out + string(filepath.Separator)}, b.Flags, []string{b.Source})...)
	cmd.Dir, cmd.Env = b.Dir, b.Env
	cmd.WaitDelay = killWait
	signalOnOurDeath(cmd, syscall.SIGKILL)
	if text, err := cmd.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("there is no go command in PATH: install Go, or name a binary")
	} else if err != nil {
		return "", fmt.Errorf("%w\n%s", err, text)
	}
	built, err := os.ReadDir(out)
	if err != nil || len(built) != 1 {
		return "", errors.Join(err, errors.New("it must be one main package"))
	}
	return filepath.Join(out, built[0].Name()), nil
}

func (p *program) folder(name string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.temp == "" {
		var err error
		if p.temp, err = agent.ExecutableTempDir("mpjrun-build-", agent.TempParents()...); err != nil {
			return "", fmt.Errorf("set GOTMPDIR to a folder that programs may run from: %w", err)
		}
		p.unguard = agent.Guard(p.temp)
	}
	dir := filepath.Join(p.temp, name)
	return dir, os.MkdirAll(dir, 0o700)
}

func (p *program) clean() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.temp != "" {
		os.RemoveAll(p.temp)
		p.unguard()
	}
}

// installed reports whether the file is in a directory of PATH, as sh or env are.
func (p *program) installed() bool {
	name := p.name
	return p.path != "" && (filepath.IsAbs(name) || filepath.Base(name) == name) && slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return filepath.Clean(dir) == filepath.Dir(p.path)
	})
}

func newBinary(path string) *binary {
	return &binary{newShipment(path, filepath.Base(path), true), sync.OnceValue(func() traits { return examine(path) })}
}

// examine takes a file that it cannot read for a foreign one. Shipping it then fails.
func examine(path string) traits {
	f, err := os.Open(path)
	if err != nil {
		return traits{}
	}
	defer f.Close()
	info, err := buildinfo.Read(f)
	if err != nil {
		return traits{}
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	t := traits{agent: contains(f, []byte(agent.Greeting))}
	if settings["GOOS"] != "" {
		t.platform = settings["GOOS"] + "/" + settings["GOARCH"]
	}
	return t
}

func contains(r io.ReaderAt, text []byte) bool {
	buf := make([]byte, 1<<20)
	for offset := int64(0); ; offset += int64(len(buf) - len(text)) {
		n, err := r.ReadAt(buf, offset)
		if found := bytes.Contains(buf[:n], text); found || err != nil {
			return found
		}
	}
}

// self is mpjrun, the agent of programs that cannot be their own.
var self = sync.OnceValues(func() (*binary, error) {
	path, err := os.Executable()
	return newBinary(path), err
})

// A program that imports this package can be shipped as an agent.
func init() { agent.TakeOver() }
