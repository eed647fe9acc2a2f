package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

const (
	root   = "../.."
	sample = "cmd/internal/vet/testdata/app"
	asTool = "MPJVET_TEST_AS_TOOL"
)

func TestMain(m *testing.M) {
	if os.Getenv(asTool) != "" {
		main()
	}
	m.Run()
}

// run runs go vet with this binary as its tool, or else this binary alone.
func run(t *testing.T, underVet bool, packages ...string) (string, error) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, packages...)
	if underVet {
		cmd = exec.Command(testenv.Program(t, "go"), append([]string{"vet", "-vettool", self}, packages...)...)
	}
	cmd.Dir, cmd.Env = root, append(os.Environ(), asTool+"=1")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// checkSample holds the reports against the sample's comments, line by line and both ways.
func checkSample(t *testing.T, underVet bool) {
	t.Helper()
	out, err := run(t, underVet, "./"+sample)
	if err == nil {
		t.Errorf("the reports did not fail the command:\n%s", out)
	}
	reports := map[string]string{}
	for _, m := range regexp.MustCompile(`(\w+\.go:\d+):\d+: (.*)`).FindAllStringSubmatch(out, -1) {
		if reports[m[1]] != "" {
			t.Errorf("%s is reported twice", m[1])
		}
		reports[m[1]] = m[2]
	}
	text, err := os.ReadFile(filepath.Join(root, sample, "wrong.go"))
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		if _, want, ok := strings.Cut(strings.TrimSpace(line), "// want "); ok {
			place := fmt.Sprint("wrong.go:", i+1)
			if !strings.Contains(reports[place], want) {
				t.Errorf("%s: got %q, want %q", place, reports[place], want)
			}
			delete(reports, place)
		}
	}
	for place, report := range reports {
		t.Errorf("%s is correct, but: %s", place, report)
	}
}

func TestReportsAlone(t *testing.T) { checkSample(t, false) }

func TestReportsUnderGoVet(t *testing.T) {
	testenv.Long(t) // go vet starts the tool for each package of the standard library
	checkSample(t, true)
}

func TestExamplesAndBenchmarksAreClean(t *testing.T) {
	if out, err := run(t, false, "./examples/...", "./benchmarks/..."); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}

func TestReadsCgo(t *testing.T) {
	testenv.Long(t)
	testenv.Program(t, "gcc")
	t.Setenv("CGO_ENABLED", "1")
	for _, underVet := range []bool{false, true} {
		out, _ := run(t, underVet, "./cmd/internal/vet/testdata/cgo")
		if !regexp.MustCompile(`main.go:12:\d+: every rank writes the package-level variable rank`).MatchString(out) {
			t.Errorf("under go vet: %v:\n%s", underVet, out)
		}
	}
}
