package control

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/mpjgo/mpj/internal/base/errwire"
)

// DefaultGrace is how long ranks have to return once their job has failed.
const DefaultGrace = 500 * time.Millisecond

// These bound a failure, which is copied to every process.
const (
	maxText   = 64 << 10
	maxHashes = 1 << 10
)

// A Cause is the kind of a failure. It decides which of several is blamed.
type Cause string

// The causes.
const (
	// Direct is an error, panic or Abort of a rank, or a decision of the launcher.
	Direct Cause = "direct"
	// Echo is a broken connection, which is usually the mark of another failure.
	Echo Cause = "echo"
	// Exited is a process that left in mid-job, perhaps on seeing another die.
	Exited Cause = "exited"
	// Killed is a process that died of a signal which the job did not send.
	Killed Cause = "killed"
	// Lost is a process or host that no longer answers.
	Lost Cause = "lost"
	// Deadlock is a job in which no rank can go on.
	Deadlock Cause = "deadlock"
)

// A Failure is why a job ends early.
type Failure struct {
	Cause  Cause  `json:"cause"`
	Status int    `json:"status"`
	Text   string `json:"text"`
	// Dead lists the processes that are dead if this failure is blamed.
	Dead []int `json:"dead,omitempty"`
	// Rank is set if the failure is the death of that rank alone.
	Rank *int `json:"rank,omitempty"`
	// Culprit is set if the failure began in that rank's body, whether or not it ends the job.
	Culprit *int `json:"culprit,omitempty"`
	// Unjoined says that the dead process had not reached mpi.Main.
	Unjoined bool `json:"unjoined,omitempty"`
	// Grace, in an End message, is how long ranks have to return.
	Grace time.Duration `json:"grace,omitempty"`
	// Err is the error behind Text. It does not leave its process.
	Err error `json:"-"`
	// ErrID lets the process that made Err find it again. Identity answers errors.Is for it in the others.
	ErrID    uint64           `json:"errID,omitempty"`
	Identity errwire.Identity `json:"identity,omitzero"`
}

// Failf returns a failure whose text and wrapped error are as for fmt.Errorf.
func Failf(cause Cause, status int, format string, args ...any) *Failure {
	err := fmt.Errorf(format, args...)
	text := err.Error()
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	id := errwire.Of(err).Identity
	id.Hashes = id.Hashes[:min(len(id.Hashes), maxHashes)]
	return &Failure{Cause: cause, Status: status, Text: text, Grace: DefaultGrace, Err: err, ErrID: rand.Uint64(), Identity: id}
}

// SetCause gives f an Err with f's own text, which wraps what err, the Err of some failure, wraps.
func (f *Failure) SetCause(err error) {
	if f.Err = nil; err != nil {
		f.Err = &Worded{f.Text, cmp.Or(errors.Unwrap(err), err)}
	}
}

// A Worded error has a text of its own in place of its cause's.
type Worded struct {
	Text  string
	Cause error
}

func (w *Worded) Error() string { return w.Text }
func (w *Worded) Unwrap() error { return w.Cause }

// Declaring adds count processes, from first on, to f.Dead, and returns f.
func (f *Failure) Declaring(first, count int) *Failure {
	for i := range count {
		f.Dead = append(f.Dead, first+i)
	}
	return f
}

func span(one, many string, first, last int) string {
	if first == last {
		return one + " " + strconv.Itoa(first)
	}
	return fmt.Sprintf("%s %d-%d", many, first, last)
}
