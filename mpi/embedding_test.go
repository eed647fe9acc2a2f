package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func TestRankError(t *testing.T) {
	cause := errors.New("the cause")
	for code, fail := range map[int]func(*mpi.Comm) error{
		1: func(*mpi.Comm) error { return cause },
		2: func(*mpi.Comm) error { panic(cause) },
		7: func(c *mpi.Comm) error { c.Abort(7); return nil },
	} {
		err := mpi.Run(t.Context(), mpi.Config{NP: 4, Instances: 2}, func(world *mpi.Comm) error {
			if world.Rank() == 2 {
				return fail(world)
			}
			return world.Barrier()
		})
		e, ok := errors.AsType[*mpi.RankError](err)
		if !ok || e.Rank != 2 || e.Code != code || errors.Is(e.Err, cause) != (code != 7) || !strings.HasPrefix(err.Error(), "rank 2 on ") {
			t.Errorf("want rank 2 and code %d, got %#v in %v", code, e, err)
		}
	}
}

func TestLoggerGetsDeaths(t *testing.T) {
	var log bytes.Buffer
	err := mpi.Run(t.Context(), mpi.Config{NP: 1, Survive: true, Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(*mpi.Comm) error {
		return context.Canceled
	})
	if _, ok := errors.AsType[*mpi.RankError](err); !ok || !errors.Is(err, context.Canceled) || !strings.Contains(log.String(), "died: rank 0") {
		t.Errorf("error %v, log %q", err, &log)
	}
}
