// Regrow keeps as many ranks as its first argument says, and ends when it has recovered as often as its second does.
// As the child of a Spawn, it only meets its parents.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

func main() { mpi.Main(body) }

func body(c *mpi.Comm) error {
	if c.Parent() != nil {
		return meetParents(c)
	}
	size, _ := strconv.Atoi(os.Args[1])
	last, _ := strconv.Atoi(os.Args[2])
	for losses := 0; ; losses++ {
		var err error
		if losses, err = mpi.AllreduceOne(c, losses, mpi.Max); err != nil {
			return err
		}
		if err = confide(c); err != nil {
			return err
		}
		if _, err = c.Agree(true); err != nil {
			return err
		}
		host, _ := os.Hostname()
		fmt.Fprintf(c.Stdout(), "whole after %d: rank %d on %s\n", losses, c.Rank(), host)
		if losses == last {
			return nil
		}
		fmt.Fprintln(c.Stdout(), "ready", 100*losses+c.Rank(), os.Getpid())
		if _, err = mpi.Recv(c, []int{0}, mpi.AnySource, 0); !errors.Is(err, mpi.ErrProcFailed) {
			return err
		}
		for errors.Is(err, mpi.ErrProcFailed) {
			var survivors *mpi.Comm
			if survivors, err = c.Shrink(); err != nil {
				return err
			}
			if c, err = survivors.Grow(size); err != nil {
				c = survivors
			}
		}
		if err != nil {
			return err
		}
	}
}

// confide has every rank send every other a marker, which is not in the program's file.
func confide(c *mpi.Comm) error {
	sent := slices.Repeat([]byte(strings.ToUpper("a marker in a message")), 100*c.Size())
	got := make([]byte, len(sent))
	err := mpi.Alltoall(c, sent, got)
	if err == nil && !slices.Equal(got, sent) {
		return errors.New("a changed message was delivered")
	}
	return err
}

func meetParents(c *mpi.Comm) error {
	all, err := c.Parent().Merge(true)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	fmt.Fprintln(c.Stdout(), "child on", host)
	return confide(all)
}
