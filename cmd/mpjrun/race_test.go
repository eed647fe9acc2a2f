//go:build unix

package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

func TestRaceRefusesWhatCannotHaveTheDetector(t *testing.T) {
	t.Parallel()
	launched(t, "-race", "sh").ends(2, "mpjrun: -race: sh was not built with the race detector: .*")
	if testenv.Program(t, "go"); runtime.GOOS != "darwin" {
		start(t, withEnv(command("-race", "./testdata/racy"), "CGO_ENABLED=0")).ends(2, "mpjrun: -race: .*CGO_ENABLED=0.*")
		start(t, withEnv(command("-race", "./testdata/racy"), "CGO_ENABLED=", "CC=no-such-cc")).ends(2, "mpjrun: -race: .* there is no no-such-cc: .*")
	}
}

func TestRace(t *testing.T) {
	testenv.Long(t)
	testenv.Program(t, "gcc")
	built := filepath.Join(t.TempDir(), "racy")
	if out, err := exec.Command("go", "build", "-race", "-o", built, "./testdata/racy").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const found = `(?s:.*DATA RACE.*racy/main.go.*status 66.*mpjrun: the race detector found a data race.*)`
	launched(t, "-race", "-np", "4", "-instances", "1", "./testdata/racy", "apart").ends(66, found)
	for _, placement := range []string{"-np 2 -instances 1", "-np 5 -instances 1", "-np 5 -instances 2", "-np 4 -instances 2 -net gmdev"} {
		launched(t, append(strings.Fields("-race "+placement), built, "right")...).ends(0, "")
	}
}
