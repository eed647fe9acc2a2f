package mpi_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

// A goroutine profile takes its labels from where a CPU profile does, and needs no luck to see every rank.
func TestProfilesCarryTheRank(t *testing.T) {
	ctx := pprof.WithLabels(context.Background(), pprof.Labels("job", "mine"))
	err := mpi.Run(ctx, mpi.Config{NP: 3}, func(world *mpi.Comm) error {
		if err := world.Barrier(); err != nil {
			return err
		}
		var profile bytes.Buffer
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			return err
		}
		for rank := range world.Size() {
			if want := fmt.Sprintf(`labels: {"job":"mine", "rank":"%d"}`, rank); !strings.Contains(profile.String(), want) {
				return fmt.Errorf("no goroutine has %s", want)
			}
		}
		return world.Barrier()
	})
	if err != nil {
		t.Fatal(err)
	}
}
