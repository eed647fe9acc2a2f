package verdict

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/runtime/launch"
)

// useOwnCache moves the cache of verdicts, and leaves Go's where they are.
func useOwnCache(tb testing.TB) {
	for _, name := range []string{"GOCACHE", "GOPATH"} {
		dir, err := exec.Command(testenv.Program(tb, "go"), "env", name).Output()
		if err != nil {
			tb.Fatal(err)
		}
		tb.Setenv(name, strings.TrimSpace(string(dir)))
	}
	dir := tb.TempDir()
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		tb.Setenv(name, dir)
	}
}

func TestCacheMisses(t *testing.T) {
	useOwnCache(t)
	source := filepath.Join(t.TempDir(), "main.go")
	path, _, err := slot("id")
	if err != nil {
		t.Fatal(err)
	}
	replace := func(old, next string) error {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strings.Replace(string(text), old, next, 1)), 0o600)
	}
	for name, change := range map[string]func() error{
		"another program in the slot": func() error { return replace(`"id"`, `"other"`) },
		"another mpjrun":              func() error { return replace(`"Judge":{"Name":"`, `"Judge":{"Name":"x`) },
		"half a file":                 func() error { return os.Truncate(path, 40) },
		"new source":                  func() error { return os.WriteFile(source, []byte("new"), 0o600) },
	} {
		store(entry{Program: "id", Files: stampsOf([]string{source}), Answer: answer{Unread: "a reason"}})
		if a, found := lookUp("id"); !found || a.Unread != "a reason" {
			t.Fatalf("before %s: %+v, %v", name, a, found)
		}
		if err := change(); err != nil {
			t.Fatal(err)
		}
		if _, found := lookUp("id"); found {
			t.Errorf("%s is a hit", name)
		}
	}
}

// stage is 50 lines of a generated program. # is its number, and @ that of the stage before it.
const stage = `
var (
	weights# = []float64{1, 2, 3}
	errEmpty# = errors.New("no cells")
)

type stage# struct {
	cells   []float64
	weights []float64
	named   map[string]*float64
	inner   Stage
}

func newStage#(n int) Stage {
	s := &stage#{cells: make([]float64, n), weights: weights#, named: map[string]*float64{}}
	s.named["first"] = &s.cells[0]
	s.inner = newStage@(n)
	return s
}

func (s *stage#) String() string { return fmt.Sprint(len(s.cells), s.weights) }

func (s *stage#) each(f func(cell *float64, weight float64)) {
	for i := range s.cells {
		f(&s.cells[i], s.weights[i%len(s.weights)])
	}
}

func (s *stage#) Step(world *mpi.Comm) ([]float64, error) {
	if len(s.cells) == 0 {
		return nil, errEmpty#
	}
	from, err := s.inner.Step(world)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s, err)
	}
	total := 0.0
	s.each(func(cell *float64, weight float64) {
		*cell += weight * from[0]
		total += *cell
	})
	*s.named["first"] = total
	sorted := slices.Clone(s.cells)
	slices.Sort(sorted)
	if err := mpi.Allreduce(world, sorted, s.cells, mpi.Sum); err != nil {
		return nil, err
	}
	return s.cells, nil
}
`

// generated returns a clean program of the given length, in packages of 2,000 lines.
func generated(lines int) map[string]string {
	const stages = 40
	files, imports, calls := map[string]string{}, "", ""
	for p := range lines / stages / strings.Count(stage, "\n") {
		text := fmt.Sprintf("package p%d\n", p) + `import ("errors"; "fmt"; "slices"; "github.com/mpjgo/mpj/mpi")
			type Stage interface{ Step(*mpi.Comm) ([]float64, error) }
			type first []float64
			func (f first) Step(*mpi.Comm) ([]float64, error) { return f, nil }
			func newStage0(n int) Stage { return make(first, n) }
			func New(n int) Stage { return newStage` + fmt.Sprint(stages) + "(n) }\n"
		for i := range stages {
			text += strings.NewReplacer("#", fmt.Sprint(i+1), "@", fmt.Sprint(i)).Replace(stage)
		}
		files[fmt.Sprintf("p%d/p.go", p)] = text
		imports += fmt.Sprintf("import \"example.com/app/p%d\"\n", p)
		calls += fmt.Sprintf("if _, err := p%d.New(4).Step(world); err != nil { return err }\n", p)
	}
	files["main.go"] = "package main\nimport \"github.com/mpjgo/mpj/mpi\"\n" + imports +
		"func main() { mpi.Main(func(world *mpi.Comm) error {\n" + calls + "return nil }) }\n"
	return files
}

// BenchmarkVerdict measures what the verdict adds to a start, once the program is built.
func BenchmarkVerdict(b *testing.B) {
	useOwnCache(b)
	for _, program := range []struct{ name, dir string }{
		{"heat", "../../../examples/heat"}, {"50000 lines", testenv.Module(b, generated(50_000))},
	} {
		binary := filepath.Join(b.TempDir(), "program")
		build := exec.Command("go", "build", "-o", binary, ".")
		build.Dir = program.dir
		if out, err := build.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		id, err := buildID(binary)
		path, _, slotErr := slot(id)
		if err != nil || slotErr != nil {
			b.Fatal(err, slotErr)
		}
		measure := func(name string, built *launch.Build, cached bool) {
			b.Run(program.name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					if !cached {
						os.Remove(path)
					}
					if v, err := Of(b.Context(), binary, built); err != nil || v != (launch.Verdict{}) {
						b.Fatal(v, err)
					}
				}
			})
		}
		measure("source", &launch.Build{Dir: program.dir, Source: "."}, false)
		measure("binary", nil, false)
		measure("cached", nil, true)
	}
}
