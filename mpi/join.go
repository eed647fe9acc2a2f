package mpi

import (
	"context"
	"net"

	"github.com/mpjgo/mpj/runtime/boot"
	"github.com/mpjgo/mpj/runtime/settings"
)

// A Rendezvous says where the processes of a job meet, and which of them this one is.
type Rendezvous struct {
	// Addr is the host and port of process 0, which listens there until the job has formed.
	Addr string
	// Index is this process's number, from 0, among Count. Ranks are numbered in the order of processes.
	Index, Count int
	// Secret admits a process to the job: at least 16 random characters, the same in all.
	Secret string
	// Listener, at process 0, takes the place of Addr. Open it with net.Listen at port 0
	// to get a free port, and tell that to the others. Join closes it.
	Listener net.Listener
}

// Join is [Run] for a job of several processes. Each calls it with its own Index, and
// runs cfg.NP ranks. It waits up to five minutes for the others, or until ctx ends.
// Each has its own Iface, Name, Logger, Stdout and Stderr, and all the same cfg.Plaintext.
// The rest of process 0's cfg holds for the whole job, and its Logger gets the warnings.
//
// It returns once this process's bodies have, and the job is over. A failure anywhere,
// or the end of any process's ctx, is an error at every process. Under Survive, a rank's
// failure that the others recover from is only a warning, so Join may return nil though a body here did not.
// The job then also outlives any process but process 0. The end of a ctx still ends it everywhere.
//
// Join reads no environment, takes no signal and never exits the process. It may
// be called again, and by several goroutines for jobs that have different addresses.
func Join(ctx context.Context, r Rendezvous, cfg Config, body func(world *Comm) error) error {
	return boot.Join(ctx, boot.Rendezvous(r), settings.Of(cfg), asRank(ctx, body))
}

// A RankError is in the error of [Run] or [Join] if a rank ended the job. Find it
// with errors.As and a *RankError. It has three fields:
//
//	Rank int   // the rank that failed first, or the first of a process that died
//	Code int   // the status that mpjrun would exit with: 1 for an error, 2 for a panic, or Abort's
//	Err  error // what the rank returned, or else describes its end; in another process, only its text
//
// A deadlock, the end of the context and a job that never formed blame no rank.
type RankError = boot.RankError
