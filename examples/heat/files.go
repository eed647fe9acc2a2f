package main

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/npy"
)

// statusStopped is that of a process that SIGTERM killed. It tells a scheduler that the work is not done.
const statusStopped = 128 + int(syscall.SIGTERM)

// block returns the tile's box in the grid, and the option that leaves out its halo.
func (t *tile) block() (npy.Block, mpi.Option, error) {
	b := npy.Block{Shape: []int{t.n, t.n}, Start: []int{t.top, t.left}, Count: []int{t.height, t.width}}
	inner, err := mpi.TypeCreateSubarray([]int{t.height + 2, t.width + 2}, b.Count, []int{1, 1}, mpi.TypeOf[float64]())
	return b, mpi.As(inner, 1), err
}

// saveField writes the whole field as one array.
func (t *tile) saveField(world *mpi.Comm, path string) error {
	b, inner, err := t.block()
	if err != nil {
		return err
	}
	return npy.Save(world, path, t.now, b, inner)
}

// saveCheckpoint stores the field after some steps. Nothing in it depends on the tiling.
func (t *tile) saveCheckpoint(world *mpi.Comm, dir string, steps int) error {
	return checkpoint.Save(world, dir, func(folder string) error {
		if err := t.saveField(world, filepath.Join(folder, "field.npy")); err != nil {
			return err
		}
		return npy.Save(world, filepath.Join(folder, "steps.npy"), []int64{int64(steps)}, npy.Block{})
	})
}

// resume loads the latest checkpoint, if there is one, and returns the steps that are done.
func (t *tile) resume(world *mpi.Comm, s settings) (int, error) {
	folder, found, err := checkpoint.Latest(world, s.checkpoint)
	if !found {
		return 0, err
	}
	steps := []int64{0}
	if err := npy.Load(world, filepath.Join(folder, "steps.npy"), steps, npy.Block{}); err != nil {
		return 0, err
	}
	done := int(steps[0])
	if done > s.steps {
		return 0, fmt.Errorf("%s is at step %d, which is past -steps; raise that, or use another -checkpoint", folder, done)
	}
	b, inner, err := t.block()
	if err == nil {
		err = npy.Load(world, filepath.Join(folder, "field.npy"), t.now, b, inner)
	}
	if err == nil && world.Rank() == 0 {
		_, err = fmt.Fprintf(world.Stdout(), "resuming after step %d\n", done)
	}
	return done, err
}

// catchSIGTERM keeps the signal from ending the process, so that the ranks can save first.
func (s *settings) catchSIGTERM() {
	s.terminated = make(chan os.Signal, 1)
	signal.Notify(s.terminated, syscall.SIGTERM)
}

// checkpointIfDue saves every so many steps, and when any process has been told to stop.
func (t *tile) checkpointIfDue(world *mpi.Comm, s settings, done int) error {
	// A signal reaches the processes at different steps, so the ranks agree on one.
	stop, err := mpi.AllreduceOne(world, len(s.terminated) > 0, mpi.LOr)
	if err == nil && (stop || done%s.every == 0) {
		err = t.saveCheckpoint(world, s.checkpoint, done)
	}
	if err != nil || !stop {
		return err
	}
	if world.Rank() == 0 {
		fmt.Fprintf(world.Stdout(), "stopped by SIGTERM, with step %d saved; run the same command to go on\n", done)
		world.Abort(statusStopped)
	}
	return world.Barrier() // it fails, once rank 0 has ended the job
}
