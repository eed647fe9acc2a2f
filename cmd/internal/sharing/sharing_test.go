package sharing

import (
	"fmt"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"

	"github.com/mpjgo/mpj/internal/testenv"
)

const repository = "../../.."

// imports are those that a sample may use without saying so.
var imports = strings.Fields(`bufio bytes container/heap container/list context crypto/sha256 encoding/json errors flag fmt io log log/slog
	maps math/big math/rand/v2 net/http os os/signal reflect regexp runtime slices sort strconv strings sync sync/atomic time unsafe example.com/app/lib
	expvar text/template github.com/google/uuid golang.org/x/mod/semver golang.org/x/sys/unix
	gonum.org/v1/gonum/floats gonum.org/v1/gonum/mat gonum.org/v1/gonum/stat ` + Module + "mpi " + Module + "mpjbuf " + Module + "pool " + Module + "shmem")

const libSource = `package lib

import "` + Module + `mpi"

func Fill[T any](s []T, v T) { s[0] = v }

func Sum(s []float64) float64 { return s[0] }

func Start(work func()) { mpi.Main(func(*mpi.Comm) error { work(); return nil }) }
`

// complete makes a program of a sample.
func complete(sample string) string {
	if !strings.Contains(sample, "func main()") {
		sample += "\nfunc main() { mpi.Main(body) }\n"
	}
	head := "package main\n"
	code := regexp.MustCompile(`//.*`).ReplaceAllString(sample, "")
	for _, imported := range imports {
		if regexp.MustCompile(`\b` + path.Base(strings.TrimSuffix(imported, "/v2")) + `\.[A-Z]`).MatchString(code) {
			head += fmt.Sprintf("import %q\n", imported)
		}
	}
	return head + sample
}

// listUncompiled is Build.List for the module in dir, but compiles only what that imports. The analysis reads
// the samples from source, and in a new folder the go command would compile each of them on every run.
func listUncompiled(t *testing.T, dir string) []*packages.Package {
	build := Build{Dir: dir, Env: append(os.Environ(), "GOWORK=off")}
	listed, err := packages.Load(&packages.Config{Dir: dir, Env: build.Env, Mode: listMode &^ packages.NeedExportFile}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	imported := map[string]*packages.Package{}
	for pkg := range packages.Postorder(listed) {
		if !slices.Contains(listed, pkg) {
			imported[pkg.PkgPath], build.Patterns = pkg, append(build.Patterns, pkg.PkgPath)
		}
	}
	compiled, err := build.List(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	for _, pkg := range compiled {
		imported[pkg.PkgPath].ExportFile = pkg.ExportFile
	}
	return listed
}

// checkSamples puts the programs of an archive in a user's module, and holds each to its comment.
// The module requires what the one in a folder of the repository does.
func checkSamples(t *testing.T, archive, requirements string) {
	t.Parallel()
	samples, err := txtar.ParseFile(archive)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{"lib/lib.go": libSource}
	for _, f := range samples.Files {
		files[f.Name+"/main.go"] = complete(string(f.Data))
	}
	listed := listUncompiled(t, testenv.ModuleLike(t, requirements, files))
	if len(listed) != len(files) {
		t.Fatalf("%d packages of %d", len(listed), len(files))
	}
	for _, pkg := range slices.DeleteFunc(listed, func(p *packages.Package) bool { return p.Name == "lib" }) {
		name := path.Base(pkg.PkgPath)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			found, err := InProgram(pkg)
			if err != nil {
				t.Fatal(err)
			}
			checkFindings(t, files[name+"/main.go"], found)
		})
	}
}

func checkFindings(t *testing.T, source string, found Findings) {
	at, w := regexp.MustCompile(`// (want|plain) (.*)`).FindStringSubmatchIndex(source), found.Possible
	switch {
	case at == nil && w != nil:
		t.Errorf("it is clean, but %v: %s", w.Position, w.Possibly())
	case at != nil && w == nil:
		t.Error("no write is found")
	case at != nil:
		line, plain, variable := strings.Count(source[:at[0]], "\n")+1, source[at[2]:at[3]] == "plain", source[at[4]:at[5]]
		if w.Position.Line != line || !strings.HasSuffix(w.Variable, variable) || (found.Plain != nil) != plain {
			t.Errorf("got %v: %s, plain: %v; want line %d: %s, plain: %v", w.Position, w.Possibly(), found.Plain != nil, line, variable, plain)
		}
	}
}

func TestCleanPrograms(t *testing.T) { checkSamples(t, "testdata/clean.txtar", ".") }

func TestSharingPrograms(t *testing.T) { checkSamples(t, "testdata/sharing.txtar", ".") }

func TestGonumPrograms(t *testing.T) {
	testenv.Long(t) // it downloads gonum
	checkSamples(t, "testdata/gonum.txtar", "examples/gonum")
}

func TestExamplesAndBenchmarksAreClean(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "go")
	check := func(t *testing.T, dir string, patterns ...string) {
		listed, err := Build{Dir: filepath.Join(repository, dir), Patterns: patterns}.List(t.Context(), false)
		if err != nil || len(listed) == 0 {
			t.Fatal("no packages:", err)
		}
		for _, pkg := range listed {
			if found, err := InProgram(pkg); err != nil {
				t.Error(err)
			} else if w := found.Possible; w != nil {
				t.Errorf("%v: %s", w.Position, w.Possibly())
			}
		}
	}
	check(t, ".", "./examples/...", "./benchmarks/...")
	t.Run("gonum", func(t *testing.T) {
		testenv.Long(t) // it downloads gonum
		check(t, "examples/gonum", ".")
	})
}

func TestCgoIsAWrite(t *testing.T) {
	testenv.Long(t)
	testenv.Program(t, "gcc")
	dir := testenv.Module(t, map[string]string{"main.go": `package main

// static int calls;
// static void count(void) { calls++; }
import "C"
import "` + Module + `mpi"

func main() {
	mpi.Main(func(*mpi.Comm) error {
		C.count()
		return nil
	})
}`})
	listed, err := Build{Dir: dir, Env: append(os.Environ(), "CGO_ENABLED=1"), Patterns: []string{"."}}.List(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	found, err := InProgram(listed[0])
	if w := found.Possible; err != nil || w == nil || filepath.Base(w.Position.Filename) != "main.go" || w.Position.Line != 10 || w.By != "C.count" {
		t.Fatal(w, err)
	}
}

// A pattern that matches nothing is misspelt, and the function that it means would get the wrong effect.
func TestEveryRuleNamesAFunction(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "go")
	var paths []string
	for pkg := range rules {
		paths = append(paths, pkg)
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Env: append(os.Environ(), "GOOS=linux")}, paths...)
	if err != nil {
		t.Fatal(err)
	}
	for _, pkg := range loaded {
		names := functionsOf(pkg.Types)
		for _, r := range rules[pkg.PkgPath] {
			for pattern := range strings.FieldsSeq(r.patterns) {
				if !slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) }) {
					t.Errorf("%s has no %s", pkg.PkgPath, pattern)
				}
			}
		}
	}
}

func functionsOf(pkg *types.Package) (names []string) {
	for _, name := range pkg.Scope().Names() {
		switch obj := pkg.Scope().Lookup(name).(type) {
		case *types.Func:
			names = append(names, name)
		case *types.TypeName:
			for _, t := range []types.Type{obj.Type(), types.NewPointer(obj.Type())} {
				for method := range types.NewMethodSet(t).Methods() {
					names = append(names, name+"."+method.Obj().Name())
				}
			}
		}
	}
	return names
}
