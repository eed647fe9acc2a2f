package pool

import (
	"slices"
	"time"
)

// A worker sends rank 0 a report and waits for a batch, until it gets an empty one. Its
// first report has no results. Each other rank also gets one verdict, which stops its tasks.
const (
	tagReport = iota
	tagVerdict
	tagFirstWorker // a batch's tag is this plus the worker's number on its rank
)

// A report has the results of the first tasks of a batch. The rest were not started.
type report[Out any] struct {
	Worker, Workers int    // its number, and how many its rank has
	Process         string // in the first report: names its process in the job
	Results         []Out
	Failures        []failure
	Took            time.Duration
	Stop            remoteError // why its rank cannot go on, if so
}

// A failure is the error of the task at a place in a batch.
type failure struct {
	Place int
	Err   remoteError
}

// A remoteError is the text of an error, and then those of all that it wraps. It is empty for none.
type remoteError []string

// maxWrapped bounds the errors that are taken from one.
const maxWrapped = 32

func toRemote(err error) (texts remoteError) {
	for queue := []error{err}; len(queue) > 0 && len(texts) < maxWrapped; queue = queue[1:] {
		if queue[0] == nil {
			continue
		}
		texts = append(texts, queue[0].Error())
		switch wrapper := queue[0].(type) { //nolint:errorlint // this is the unwrapping
		case *remoteError:
			texts = append(texts, (*wrapper)[1:]...)
		case interface{ Unwrap() error }:
			queue = append(queue, wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			queue = append(queue, wrapper.Unwrap()...)
		}
	}
	return texts
}

func (e remoteError) err() error {
	if len(e) == 0 {
		return nil
	}
	return &e
}

func (e *remoteError) Error() string { return (*e)[0] }

// Is goes by the text, since an error's identity does not cross between processes.
func (e *remoteError) Is(target error) bool { return slices.Contains(*e, target.Error()) }
