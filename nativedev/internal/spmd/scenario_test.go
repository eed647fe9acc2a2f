//go:build cgo && (openmpi || mpich || mpiabi)

package spmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// scenarios are whole programs, which this binary runs when given one's name.
var scenarios = map[string]func(*mpi.Comm) error{
	"report": func(c *mpi.Comm) error {
		var input []byte
		if c.Rank() == 0 {
			input, _ = io.ReadAll(os.Stdin) // the output shows what came
		}
		host, _ := os.Hostname()
		_, err := c.Native()
		fmt.Fprintf(c.Stdout(), "rank=%d/%d native=%t word=%q input=%q cpus=%d host=%s\n",
			c.Rank(), c.Size(), err == nil, os.Getenv("WORD"), input, runtime.NumCPU(), host)
		return sums(c, 1)
	},
	"alone": func(c *mpi.Comm) error {
		alone, err := c.Split(c.Rank(), 0)
		if err != nil {
			return err
		}
		if _, err := alone.Native(); err != nil {
			return err
		}
		fmt.Fprintf(c.Stdout(), "rank %d has a native communicator\n", c.Rank())
		return sums(c, 1)
	},
	"success": func(c *mpi.Comm) error { return sums(c, 1) },
	"error":   last(func(*mpi.Comm) error { return errors.New("on purpose") }),
	"panic":   last(func(*mpi.Comm) error { return fmt.Errorf("%d", *nowhere) }),
	"abort":   last(func(c *mpi.Comm) error { c.Abort(7); return nil }),
	"exit":    last(func(*mpi.Comm) error { os.Exit(0); return nil }),
	"killed":  last(func(*mpi.Comm) error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) }),
	"stuck": func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			c.Abort(7)
		}
		time.Sleep(time.Hour)
		return nil
	},
	"broken": func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			defer breakScan()()
		}
		data := make([]int64, large)
		_ = mpi.Scan(c, data, data, mpi.Sum) // the job must end although the error is ignored
		return nil
	},
	"hang": func(c *mpi.Comm) error {
		fmt.Println("pid", os.Getpid())
		_, err := c.Probe(mpi.AnySource, 0)
		return err
	},
}

// last has the last rank do something while the others wait for it.
func last(do func(*mpi.Comm) error) func(*mpi.Comm) error {
	return func(c *mpi.Comm) error {
		if err := c.Barrier(); err != nil || c.Rank() != c.Size()-1 {
			return errors.Join(err, c.Barrier())
		}
		return do(c)
	}
}
