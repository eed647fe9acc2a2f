package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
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

// reports returns the sorted reports on the sample, which package vet's tests hold against its comments.
func reports(t *testing.T, underVet bool) []string {
	t.Helper()
	out, err := run(t, underVet, "./"+sample)
	if err == nil {
		t.Errorf("the reports did not fail the command:\n%s", out)
	}
	return slices.Sorted(slices.Values(regexp.MustCompile(`\w+\.go:\d+:\d+: .*`).FindAllString(out, -1)))
}

func TestRunsBothAnalyzers(t *testing.T) {
	all := strings.Join(reports(t, false), "\n")
	if !strings.Contains(all, "is ignored") || !strings.Contains(all, "every rank writes") {
		t.Errorf("the reports are:\n%s", all)
	}
}

func TestReportsTheSameUnderGoVet(t *testing.T) {
	testenv.Long(t) // go vet starts the tool for each package of the standard library
	if got, want := reports(t, true), reports(t, false); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExamplesAndBenchmarksAreClean(t *testing.T) {
	testenv.Long(t) // it runs go list for each program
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
