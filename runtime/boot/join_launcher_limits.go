package boot

import (
	"errors"
	"fmt"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
)

const (
	// answerLimit is how long a launcher has for a call that waits for no other process.
	answerLimit = time.Minute
	// finalizeLimit is how long it has to acknowledge that this process will exit.
	finalizeLimit = 10 * time.Second
)

var errNoAnswer = errors.New("the launcher has not answered")

// askLauncher stops waiting for call after limit. The call may still be running then.
func askLauncher[T any](what string, limit time.Duration, call func() (T, error)) (none T, _ error) {
	var value T
	result, late := make(chan error, 1), make(chan struct{})
	go func() {
		var err error
		value, err = call()
		result <- err
	}()
	defer liveness.AfterFunc(limit, func() { close(late) })()
	select {
	case err := <-result:
		return value, err
	case <-late:
		return none, fmt.Errorf("%w %s within %v, so it is stopped or overloaded, or its variables are left from another job", errNoAnswer, what, limit)
	}
}

// An exchange lets every process Get, after a Barrier, what each has Put before it.
type exchange interface {
	Put(key string, value []byte) error
	Get(process int, key string) ([]byte, error)
	Barrier() error
	// Finalize says that this process is about to exit.
	Finalize() error
}

// A launcher is a client of PMI or PMIx.
type launcher interface {
	exchange
	Abort(status int) error
}

// A timedLauncher gives every call of a client a time limit. It takes one call at a time.
type timedLauncher struct {
	client       launcher
	barrierLimit time.Duration
	unanswered   error // fails all later calls, as the one that timed out still has the connection
}

func (l *timedLauncher) ask(what string, limit time.Duration, call func() error) error {
	if l.unanswered != nil {
		return l.unanswered
	}
	_, err := askLauncher(what, limit, func() (any, error) { return nil, call() })
	if errors.Is(err, errNoAnswer) {
		l.unanswered = err
	}
	return err
}

func (l *timedLauncher) Put(key string, value []byte) error {
	return l.ask("a put", answerLimit, func() error { return l.client.Put(key, value) })
}

func (l *timedLauncher) Get(process int, key string) ([]byte, error) {
	var value []byte
	if err := l.ask("a get", answerLimit, func() (err error) {
		value, err = l.client.Get(process, key)
		return err
	}); err != nil {
		return nil, err
	}
	return value, nil
}

func (l *timedLauncher) Barrier() error { return l.ask("a barrier", l.barrierLimit, l.client.Barrier) }

func (l *timedLauncher) Finalize() error {
	return l.ask("a finalize", finalizeLimit, l.client.Finalize)
}

func (l *timedLauncher) Abort(status int) error {
	return l.ask("an abort", exitDelay, func() error { return l.client.Abort(status) })
}
