//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

// The markers are put together at run time, so that shipping the program shows neither.
var (
	messageMarker = strings.ToUpper("a marker in a message")
	errorMarker   = strings.ToUpper("a marker in an error")
)

// confide has ranks 0 and 1 trade short and long messages that are full of a marker.
func confide(c *mpi.Comm, rounds int) error {
	for range rounds {
		for _, copies := range []int{1, 100, 10_000} {
			sent := slices.Repeat([]byte(messageMarker), copies)
			got := make([]byte, len(sent))
			if _, err := mpi.Sendrecv(c, sent, 1-c.Rank(), 0, got, 1-c.Rank(), 0); err != nil {
				return err
			}
			if !slices.Equal(got, sent) {
				return errors.New("a changed message was delivered")
			}
		}
	}
	return c.Barrier()
}

// confideAndFail ends with an error whose text has to reach the other host.
func confideAndFail(c *mpi.Comm) error {
	if err := confide(c, 1); err != nil || c.Rank() == 0 {
		<-c.Context().Done()
		return err
	}
	return errors.New(errorMarker)
}

// confideAfterJoin is a service that takes part in confideAndFail.
func confideAfterJoin(address, index, net, tls string) {
	r := mpi.Rendezvous{Addr: address, Index: atoi(index), Count: 2, Secret: "sixteen or more characters"}
	err := mpi.Join(context.Background(), r, mpi.Config{NP: 1, Net: net, Plaintext: tls == "false", Iface: "eth0"}, confideAndFail)
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func confidingMain(name string, args []string) {
	switch name {
	case "confide":
		mpi.Main(func(c *mpi.Comm) error { return confide(c, atoi(args[0])) })
	case "confide-and-fail":
		mpi.Main(confideAndFail)
	case "confide-after-join":
		confideAfterJoin(args[0], args[1], args[2], args[3])
	}
}
