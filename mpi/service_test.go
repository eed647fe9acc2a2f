package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

func TestNameReachesLogsAndProfiles(t *testing.T) {
	var log, profile bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	err := mpi.Run(t.Context(), mpi.Config{NP: 2, Instances: 2, Name: "sum", Logger: logger}, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return nil
		}
		world.Self().Logger().Info("hello")
		return errors.Join(pprof.Lookup("goroutine").WriteTo(&profile, 1), io.ErrNoProgress)
	})
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if !errors.Is(err, io.ErrNoProgress) || len(lines) != 3 {
		t.Fatalf("error %v, log:\n%s", err, &log)
	}
	for i, want := range []string{`DEBUG msg="mpj: job started" job=sum ranks=2`, "msg=hello job=sum rank=1", `DEBUG msg="mpj: job ended" job=sum elapsed=`} {
		if !strings.Contains(lines[i], want) || strings.Contains(lines[i], "error=") != (i == 2) {
			t.Errorf("logged %q, want %q", lines[i], want)
		}
	}
	if !strings.Contains(profile.String(), `{"job":"sum", "rank":"1"}`) {
		t.Errorf("the labels are missing from:\n%s", &profile)
	}
}

func writeInPieces(world *mpi.Comm) error {
	for range 50 {
		fmt.Fprint(world.Stdout(), "o")
		fmt.Fprintln(world.Stderr(), "err")
		fmt.Fprintln(world.Stdout(), "ut")
	}
	_, err := fmt.Fprint(world.Stdout(), "end")
	return err
}

func TestOneBufferTakesBothStreams(t *testing.T) {
	var both bytes.Buffer
	err := mpi.Run(t.Context(), mpi.Config{NP: 4, Instances: 2, Stdout: &both, Stderr: &both}, writeInPieces)
	if text := both.String(); err != nil || strings.Count(text, "out\n") != 200 || strings.Count(text, "err\n") != 200 || strings.Count(text, "end\n") != 4 {
		t.Errorf("error %v, output %q", err, text)
	}
}

func TestEachProcessOfAJoinHasItsOwnWriters(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var processes sync.WaitGroup
	for index, l := range []net.Listener{listener, nil} {
		processes.Go(func() {
			var out, errOut bytes.Buffer
			r := mpi.Rendezvous{Addr: listener.Addr().String(), Index: index, Count: 2, Secret: "sixteen or more letters", Listener: l}
			err := mpi.Join(t.Context(), r, mpi.Config{NP: 1, Stdout: &out, Stderr: &errOut}, writeInPieces)
			if err != nil || out.String() != strings.Repeat("out\n", 50)+"end\n" || errOut.String() != strings.Repeat("err\n", 50) {
				t.Errorf("process %d: error %v, output %q and %q", index, err, &out, &errOut)
			}
		})
	}
	processes.Wait()
}

func TestStatsCountEachWayOfMovingData(t *testing.T) {
	const calls, size = 10, 1000
	for _, cfg := range []mpi.Config{{NP: 2}, {NP: 2, Instances: 2}, {NP: 2, Instances: 2, NoSharedMemory: true}} {
		err := mpi.Run(t.Context(), cfg, func(world *mpi.Comm) (err error) {
			data, peer := make([]byte, size), 1-world.Rank()
			exchange := func() error {
				if peer == 0 {
					_, err := mpi.Recv(world, data, peer, 0)
					return errors.Join(err, mpi.Ssend(world, data, peer, 0))
				}
				err := mpi.Send(world, data, peer, 0)
				_, recvErr := mpi.Recv(world, data, peer, 0)
				return errors.Join(err, recvErr)
			}
			for i, call := range []func() error{exchange, func() error { return mpi.Allreduce(world, data, data, mpi.Sum) }} {
				for range 50 { // until there are rings and cells
					err = errors.Join(err, call())
				}
				before := world.Stats()
				for range calls {
					err = errors.Join(err, call())
				}
				got := world.Stats()
				if got.MessagesSent-before.MessagesSent != calls || got.MessagesReceived-before.MessagesReceived != calls ||
					got.BytesSent-before.BytesSent != calls*size || got.BytesReceived-before.BytesReceived != calls*size {
					t.Errorf("%+v, call %d: from %+v to %+v", cfg, i, before, got)
				}
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestStatsShowAWaitUnderWay(t *testing.T) {
	const enough = 20 * time.Millisecond
	var waiter *mpi.Comm
	known := make(chan struct{})
	err := mpi.Run(t.Context(), mpi.Config{NP: 2}, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			waiter = world
			close(known)
			return world.Barrier()
		}
		<-known
		for began := time.Now(); waiter.Stats().Waited < enough; time.Sleep(time.Millisecond) {
			if time.Since(began) > 10*time.Second {
				return errors.New("the wait does not show")
			}
		}
		if waited := world.Stats().Waited; waited != 0 {
			t.Errorf("a rank that made no call has waited %v", waited)
		}
		return world.Barrier()
	})
	if first, second := waiter.Stats(), waiter.Stats(); err != nil || first.Waited < enough || first != second {
		t.Errorf("error %v; after the job, %+v and then %+v", err, first, second)
	}
}

func receiveFromAnyone(world *mpi.Comm) error {
	_, err := mpi.Recv(world, []int{0}, mpi.AnySource, 0)
	return err
}

func TestDeadlockInAnHTTPHandler(t *testing.T) {
	const patience = 30 * time.Millisecond
	t.Setenv("MPJ_DEADLOCK", patience.String())
	get := func(url string) {
		if response, err := http.Get(url); err != nil { //nolint:noctx // the servers always answer
			t.Error(err)
		} else {
			response.Body.Close()
		}
	}
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(10 * patience) }))
	defer slow.Close()
	// wakeLater waits on a channel while other goroutines do its I/O.
	wakeLater := func(world *mpi.Comm) {
		get(slow.URL)
		_ = mpi.Send(world, []int{0}, world.Rank(), 0) // if it fails, so does the receive
	}
	worlds := make(chan *mpi.Comm, 1)
	for _, c := range []struct {
		name            string
		inHandler, rank func(*mpi.Comm)
		cfg             mpi.Config
		want            error
		lastReturns     bool
	}{
		{name: "stuck", cfg: mpi.Config{NP: 3}, rank: func(*mpi.Comm) {}, want: mpi.ErrDeadlock},
		{name: "stuck instances", cfg: mpi.Config{NP: 4, Instances: 2}, rank: func(*mpi.Comm) {}, want: mpi.ErrDeadlock},
		{name: "stuck over TCP", cfg: mpi.Config{NP: 2, Instances: 2, NoSharedMemory: true}, rank: func(*mpi.Comm) {}, want: mpi.ErrDeadlock},
		{name: "one instance has returned", cfg: mpi.Config{NP: 2, Instances: 2}, rank: func(*mpi.Comm) {}, lastReturns: true, want: mpi.ErrDeadlock},
		{name: "stuck after I/O", cfg: mpi.Config{NP: 2}, rank: func(*mpi.Comm) { get(slow.URL) }, want: mpi.ErrDeadlock},
		{name: "a rank's goroutine", cfg: mpi.Config{NP: 1}, rank: func(world *mpi.Comm) { go wakeLater(world) }},
		{name: "an orphan", cfg: mpi.Config{NP: 1}, rank: func(world *mpi.Comm) { go func() { go wakeLater(world) }() }},
		{name: "the handler's goroutine", cfg: mpi.Config{NP: 1}, rank: func(world *mpi.Comm) { worlds <- world }, inHandler: wakeLater},
	} {
		var err error
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if c.inHandler != nil {
				go func() { c.inHandler(<-worlds) }()
			}
			ctx, cancel := context.WithCancel(r.Context())
			defer time.AfterFunc(5*time.Second, cancel).Stop() // a deadline would count as a way to wake
			c.cfg.Check = true
			err = mpi.Run(ctx, c.cfg, func(world *mpi.Comm) error {
				if c.rank(world); c.lastReturns && world.Rank() == world.Size()-1 {
					return nil
				}
				return receiveFromAnyone(world)
			})
		}))
		get(server.URL)
		if server.Close(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}
