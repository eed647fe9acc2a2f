//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

func init() {
	acts["busy"], acts["stream"], acts["cause"], acts["run"] = rank.busy, rank.stream, rank.cause, rank.run
}

func (r rank) send(to int, data []byte) error {
	q := r.request(to, r.id, 2, data)
	r.Endpoint.Send(q)
	return q.Wait(nil)
}

func (r rank) recv(from int, data []byte) error {
	q := r.request(from, from, 2, data)
	r.Endpoint.Recv(q)
	return q.Wait(nil)
}

// busy has the rank args[0] of three compute on so many goroutines that each waits for
// seconds. Meanwhile the others fill its sockets: one that it knows already, and one that it does not.
func (r rank) busy() (err error) {
	busy, data := atoi(r.args[0]), make([]byte, 128<<10)
	known, unknown := (busy+1)%3, (busy+2)%3
	switch r.id {
	case busy:
		err = errors.Join(r.recv(known, nil), r.send(known, nil))
		var wg sync.WaitGroup
		for i, end := 0, time.Now().Add(2500*time.Millisecond); i < 1000; i++ {
			wg.Go(func() {
				for time.Now().Before(end) {
				}
			})
		}
		wg.Wait()
		for i := 0; i < 100 && err == nil; i++ {
			err = errors.Join(r.recv(known, data), r.recv(unknown, data))
		}
		return err
	case known:
		err = errors.Join(r.send(busy, nil), r.recv(busy, nil))
	}
	time.Sleep(300 * time.Millisecond)
	for i := 0; i < 100 && err == nil; i++ {
		err = r.send(busy, data)
	}
	return err
}

// stream sends checked messages from rank 0 to rank 1 until the file args[0] exists,
// beside args[1] computing goroutines for each thread.
func (r rank) stream() error {
	if _, err := r.ring(); err != nil {
		return err
	}
	r.say("ready", r.id, os.Getpid())
	for range atoi(r.args[1]) * runtime.GOMAXPROCS(0) {
		go func() {
			for { //nolint:staticcheck // it is there to take a CPU
			}
		}()
	}
	got := make([]byte, 32<<10)
	for i := 0; ; i++ {
		want := bytes.Repeat([]byte{byte(i%255 + 1)}, len(got))
		if r.id == 0 {
			if _, err := os.Stat(r.args[0]); err == nil {
				return r.send(1, make([]byte, 1))
			}
			if err := r.send(1, want); err != nil {
				return err
			}
		} else if err := r.recv(0, got); err != nil || got[0] == 0 {
			return err
		} else if !bytes.Equal(got, want) {
			return fmt.Errorf("message %d changed on its way", i)
		}
	}
}

// cause connects every pair of ranks. The last then fails as args[0] says, and the
// others print what their calls return, and after an exit which ranks are dead.
func (r rank) cause() error {
	for peer := range r.size {
		r.Endpoint.Send(r.request(peer, r.id, 2, nil))
	}
	var err error
	for peer := 0; peer < r.size && err == nil; peer++ {
		err = r.recv(peer, nil)
	}
	if r.id == r.size-1 {
		if r.args[0] == "exit" {
			os.Exit(5)
		}
		return errors.New("disk full")
	}
	if err == nil {
		err = r.receive(1, nil)
	}
	r.say(err)
	table := r.Endpoint.Process().Table()
	for r.args[0] == "exit" && table.Alive(r.size-1) {
		time.Sleep(time.Millisecond)
	}
	r.say("alive:", table.Alive(0), table.Alive(1), table.Alive(2), table.Alive(3))
	return err
}

// run has rank 0 start a command.
func (r rank) run() error {
	if r.id > 0 {
		return nil
	}
	cmd := exec.Command(r.args[0], r.args[1:]...)
	cmd.Stdout, cmd.Stderr = r.Stdout, r.Stderr
	return cmd.Run()
}
