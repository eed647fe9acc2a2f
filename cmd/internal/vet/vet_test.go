package vet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis"
	analysischecker "golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/mpjgo/mpj/internal/testenv"
)

// reportsOn returns the reports of both analyzers, by file and line.
func reportsOn(t *testing.T, pattern string) map[string]string {
	t.Helper()
	testenv.Program(t, "go")
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax | packages.NeedModule}, pattern)
	if err != nil {
		t.Fatal(err)
	}
	graph, err := analysischecker.Analyze([]*analysis.Analyzer{Shared, Ignored}, loaded, nil)
	if err != nil {
		t.Fatal(err)
	}
	reports := map[string]string{}
	for _, action := range graph.Roots {
		if action.Err != nil {
			t.Fatal(action.Err)
		}
		for _, d := range action.Diagnostics {
			at := action.Package.Fset.Position(d.Pos)
			place := fmt.Sprint(filepath.Base(at.Filename), ":", at.Line)
			if reports[place] != "" {
				t.Errorf("%s is reported twice", place)
			}
			reports[place] = d.Message
		}
	}
	return reports
}

// The reports are held against the sample's comments, line by line and both ways.
func TestReportsAreTheSamplesComments(t *testing.T) {
	reports := reportsOn(t, "./testdata/app")
	text, err := os.ReadFile("testdata/app/wrong.go")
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
