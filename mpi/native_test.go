//go:build cgo && (openmpi || mpich || mpiabi)

package mpi_test

import (
	"os"
	"testing"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/mpi"
)

// Package nativedev's tests start this binary with each library's launcher.
// Every process then runs every test, and Run takes the first processes for its job.
func TestMain(m *testing.M) {
	if os.Getenv(libmpi.EnvTest) == "" {
		os.Exit(m.Run())
	}
	devices = []mpi.Config{{Device: "nativedev"}, {Device: "hybdev", Net: "nativedev", Instances: 2}}
	os.Exit(libmpi.Test(m.Run))
}
