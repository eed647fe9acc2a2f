// Package programs runs the body of an example or a benchmark under go test.
package programs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// OnEveryDevice runs body on np ranks of each pure-Go device, as subtests, and
// requires standard output to contain all of want. No send is buffered, so a
// program that relies on buffering fails, and one run is under the checks of -check.
func OnEveryDevice(t *testing.T, np int, body func(world *mpi.Comm) error, want ...string) {
	t.Helper()
	for _, cfg := range []mpi.Config{
		{Device: "smpdev"},
		{Device: "hybdev", Instances: min(2, np)},
		{Device: "hybdev", Instances: min(2, np), Check: true},
		{Device: "niodev"},
		{Device: "gmdev"},
	} {
		cfg.NP, cfg.EagerLimit = np, -1
		t.Run(fmt.Sprintf("%s/np=%d/check=%v", cfg.Device, np, cfg.Check), func(t *testing.T) {
			out := Output(t, cfg, body)
			for _, text := range want {
				if !strings.Contains(out, text) {
					t.Errorf("the output lacks %q:\n%s", text, out)
				}
			}
		})
	}
}

// Output runs a job that must succeed, and returns its standard output. It
// replaces os.Stdout meanwhile, so the test must not be parallel.
func Output(t *testing.T, cfg mpi.Config, body func(world *mpi.Comm) error) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	saved := os.Stdout
	os.Stdout = file
	defer func() { os.Stdout = saved }()
	mpitest.RunConfig(t, cfg, body)
	out, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// Fails requires a job of three ranks to end with an error that contains want.
func Fails(t *testing.T, body func(world *mpi.Comm) error, want string) {
	t.Helper()
	if err := mpi.Run(t.Context(), mpi.Config{NP: 3}, body); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}
