//go:build unix

package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/runtime/boot"
	"github.com/mpjgo/mpj/xdev"
)

// A rank is one of the program that the tests run. Its first argument names what it does.
type rank struct {
	*boot.Rank
	id, size int
	args     []string
}

func appMain() {
	mpiMain(os.Args[1], os.Args[2:])
	if os.Args[1] == "handle" {
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGUSR1)
		go func() {
			for s := range signals {
				fmt.Println("handled", int(s.(syscall.Signal)))
			}
		}()
	}
	if os.Args[1] == "checkpoint" {
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, syscall.SIGTERM)
		go func() {
			<-signals
			fmt.Println("saving")
			time.Sleep(300 * time.Millisecond)
			fmt.Println("saved")
			os.Exit(7)
		}()
	}
	boot.Main(func(r *boot.Rank) error {
		return acts[os.Args[1]](rank{r, r.Endpoint.Rank(), r.Endpoint.Process().Job().Size(), os.Args[2:]})
	})
}

func (r rank) request(peer, source, tag int, data []byte) *xdev.Request {
	q := r.Endpoint.NewRequest()
	q.Peer, q.Source, q.Tag, q.Buffer, q.Type = peer, int32(source), tag, xdev.Contiguous(data), datatype.PackedType
	return q
}

func (r rank) receive(tag int, data []byte) error {
	left := (r.id + r.size - 1) % r.size
	q := r.request(left, left, tag, data)
	r.Endpoint.Recv(q)
	return q.Wait(nil)
}

// ring passes each rank's number to the next, and returns the number that came.
func (r rank) ring() (string, error) {
	send := r.request((r.id+1)%r.size, r.id, 0, fmt.Appendf(nil, "%8d", r.id))
	r.Endpoint.Send(send)
	got := make([]byte, 8)
	err := errors.Join(r.receive(0, got), send.Wait(nil))
	return strings.TrimSpace(string(got)), err
}

// block connects to its neighbours, and waits for a message that never comes.
func (r rank) block() error {
	_, err := r.ring()
	if err == nil {
		r.say("ready", r.id, os.Getpid())
		err = r.receive(1, nil)
	}
	if errors.Is(err, xdev.ErrProcFailed) {
		r.say("unblocked", r.id)
	}
	return err
}

func (r rank) say(words ...any) { fmt.Fprintln(r.Stdout, words...) }

var acts = map[string]func(rank) error{
	"block":      rank.block,
	"handle":     rank.block,
	"checkpoint": rank.block,
	"ring": func(r rank) error {
		got, err := r.ring()
		r.say(r.id, "got", got)
		return err
	},
	"rings": func(r rank) (err error) {
		for i := 0; i < 300 && err == nil; i++ {
			_, err = r.ring()
		}
		return err
	},
	// fatal answers a failure as log.Fatal would.
	"fatal": func(r rank) error {
		_ = r.block()
		os.Exit(1)
		return nil
	},
	// fail has the last rank end the job in the named way.
	"fail": func(r rank) error {
		if r.id < r.size-1 {
			return r.block()
		}
		if _, err := r.ring(); err != nil {
			return err
		}
		switch r.args[0] {
		case "panic":
			panic("boom")
		case "abort":
			r.Abort(atoi(r.args[1]))
		case "exit":
			os.Exit(atoi(r.args[1]))
		case "goexit":
			runtime.Goexit()
		}
		return errors.New("boom")
	},
	"exit": func(r rank) error {
		os.Exit(atoi(r.args[0]))
		return nil
	},
	"sleep": func(r rank) error {
		fmt.Fprint(r.Stdout, "sleeping")
		if _, err := r.ring(); err != nil || r.id == 1 && len(r.args) > 0 {
			return errors.New("boom")
		}
		time.Sleep(time.Hour)
		return nil
	},
	// compute keeps every CPU busy, many times over, for a while.
	"compute": func(r rank) error {
		d, err := time.ParseDuration(r.args[0])
		spin := func() {
			for end := time.Now().Add(d); time.Now().Before(end); {
			}
		}
		for range 16 * runtime.GOMAXPROCS(0) {
			go spin()
		}
		spin()
		return err
	},
	// print writes in pieces, to both streams, and leaves its last line unfinished.
	"print": func(r rank) error {
		out, errs := r.Stdout, r.Stderr
		if r.args[0] == "process" {
			out, errs = os.Stdout, os.Stderr
		}
		fmt.Fprint(out, "half ")
		_, err := r.ring()
		fmt.Fprintln(errs, "error", r.id)
		fmt.Fprintln(out, r.id)
		for range 30 {
			fmt.Fprint(out, strings.Repeat(strconv.Itoa(r.id), 10_000))
		}
		fmt.Fprint(out, "\nlast ", r.id)
		return err
	},
	"mixed": func(r rank) error {
		if r.id == 1 {
			fmt.Print("the process's ")
			r.say("the rank's")
			fmt.Println("line")
		}
		return nil
	},
	"flood": func(r rank) error {
		for i := range atoi(r.args[0]) {
			fmt.Fprintf(r.Stdout, "%01023d\n", i)
		}
		return nil
	},
	"stdin": func(r rank) error {
		text, err := io.ReadAll(os.Stdin)
		fmt.Fprintf(r.Stdout, "%d read %q\n", r.id, text)
		return err
	},
	"line": func(r rank) error {
		var word string
		_, err := fmt.Scanln(&word)
		r.say("read", word)
		return err
	},
	"digest": func(r rank) error {
		hash := sha256.New()
		_, err := io.Copy(hash, os.Stdin)
		fmt.Fprintf(r.Stdout, "%x\n", hash.Sum(nil))
		return err
	},
	"prompt": func(r rank) error {
		var name string
		fmt.Print("terminal=", os.Getenv("MPJ_TERMINAL"), " name? ")
		_, err := fmt.Scanln(&name)
		r.say("hello", name)
		return errors.Join(err, r.block())
	},
	"echo": func(r rank) error {
		dir, err := os.Getwd()
		fmt.Fprintf(r.Stdout, "%q %q %q\n", r.args, os.Getenv("GIVEN"), dir)
		return err
	},
	"cat": func(r rank) error {
		for _, name := range r.args {
			text, err := os.ReadFile(name)
			if err != nil {
				return err
			}
			r.say(r.id, string(text))
		}
		return nil
	},
	"where": func(r rank) error {
		name, err := os.Hostname()
		job := r.Endpoint.Process().Job()
		r.say(r.id, r.Host, name, job.Process, job.HostRanks)
		return err
	},
	"settings": func(r rank) error {
		job := *r.Endpoint.Process().Job()
		job.Network.Rename = nil
		r.say(job.EagerLimit, job.Budget, r.Reproducible, job.Network, job.HostRanks)
		return nil
	},
	"shm": func(r rank) error {
		r.say(!r.Endpoint.Process().Job().NoSharedMemory)
		return nil
	},
	"cpus": func(r rank) error {
		job := r.Endpoint.Process().Job()
		r.say(runtime.NumCPU(), job.HostRanks, job.CPUs)
		return nil
	},
	"secret": func(r rank) error {
		fmt.Fprintf(r.Stdout, "%x\n", r.Endpoint.Process().Job().Secret)
		return nil
	},
	// spawn starts the program again, which must not take itself for a part of this job.
	"spawn": func(r rank) error {
		cmd := exec.Command(os.Args[0], "ring")
		cmd.Stdout, cmd.Stderr = r.Stdout, r.Stderr
		return cmd.Run()
	},
}
