package pool

import (
	"time"

	"github.com/mpjgo/mpj/internal/base/errwire"
)

// Every rank, rank 0 included, greets the dealer. Its workers then get batches, and answer each with
// results, until they are dismissed. The rank also gets one verdict, which is the call's error and stops
// its tasks. Its farewell comes last, so that the dealer leaves none of its reports unreceived.
const (
	tagReport = iota
	tagVerdict
	tagFirstWorker // a batch's tag is this plus the worker's number on its rank
)

// A batch is the dealer's message to a worker. An empty one only asks for an answer.
type batch struct {
	Tasks     values
	Dismissed bool
}

// A report is a rank's message to the dealer. One of its fields is set, and perhaps Stop as well.
type report struct {
	Stop       *errwire.Error // why the rank cannot go on
	Greeting   *greeting
	Results    *results
	LateReturn bool // a task that was abandoned has returned
	Farewell   bool
}

type greeting struct {
	Workers, Retries int
	HasDeadline      bool
	Types            signature
}

// results are those of the first tasks of a batch. The rest were not started.
type results struct {
	Worker    int
	Values    values
	Failure   *errwire.Error // of the last one, since a failure ends a batch
	Abandoned bool           // the last one overran its deadline, and still runs
	Took      time.Duration
}
