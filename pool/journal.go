package pool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/base/filelock"
	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/mpi"
)

// syncEvery is the least time between two flushes of a journal. What is written outlasts the process; a flush is for a power failure.
const syncEvery = 2 * time.Second

// A journal is the open file of [Journal]. journalfile.go describes its format.
type journal struct {
	file    *os.File
	pending []byte // records that are yet to be written
	synced  time.Time
}

// A converter turns a task and its result from the form in which they travel to that in which they are stored, and back.
type converter interface {
	store(task, result []byte) (storedTask, storedResult []byte, err error)
	// recall fails unless storedTask is task.
	recall(task, storedTask, storedResult []byte) (result []byte, err error)
}

type codecs[In, Out any] struct {
	inputs  value.Codec[In]
	outputs value.Codec[Out]
}

func (c codecs[In, Out]) store(task, result []byte) (storedTask, storedResult []byte, err error) {
	if storedTask, err = fullEncoding(c.inputs, task); err == nil {
		storedResult, err = fullEncoding(c.outputs, result)
	}
	return storedTask, storedResult, err
}

func fullEncoding[T any](codec value.Codec[T], data []byte) ([]byte, error) {
	v, err := codec.Decode(data)
	if err != nil {
		return nil, err
	}
	return value.Encode(v)
}

func (c codecs[In, Out]) recall(task, storedTask, storedResult []byte) ([]byte, error) {
	stored, inErr := value.Decode[In](storedTask)
	out, outErr := value.Decode[Out](storedResult)
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	// Equal maps may have different encodings, and a NaN is equal only to its own encoding.
	if !bytes.Equal(c.inputs.Append(nil, stored), task) {
		if in, err := c.inputs.Decode(task); err != nil || !reflect.DeepEqual(in, stored) {
			return nil, errors.New("its input differs")
		}
	}
	return c.outputs.Append(nil, out), nil
}

func openJournal(path string) (*journal, error) {
	if err := durable.MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if !filelock.TryAlone(file) {
		return nil, errors.Join(errors.New("another call has it open; wait for that job to end, or give another path"), file.Close())
	}
	return &journal{file: file, synced: time.Now()}, nil
}

// continueAt drops what follows the whole part of the file, so that new records follow that.
func (j *journal) continueAt(whole int64) error {
	if err := j.file.Truncate(whole); err != nil {
		return err
	}
	if _, err := j.file.Seek(whole, 0); err != nil || whole > 0 {
		return err
	}
	if _, err := j.file.WriteString(journalStart); err != nil {
		return err
	}
	return cmp.Or(durable.Fsync(j.file), durable.SyncFolder(filepath.Dir(j.file.Name())))
}

func (j *journal) write() error {
	_, err := j.file.Write(j.pending)
	if j.pending = j.pending[:0]; err == nil && time.Since(j.synced) >= syncEvery {
		err = durable.Fsync(j.file)
		j.synced = time.Now()
	}
	return err
}

// resume opens the journal and delivers its results. It changes the file only once all of them have proved to be of these tasks.
func (d *dealer) resume() (err error) {
	if d.journal, err = openJournal(d.crew.journalPath); err != nil {
		return err
	}
	info, err := d.journal.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; give another path")
	}
	records, whole, err := scanJournal(d.journal.file, info.Size())
	if err != nil {
		return err
	}
	for _, r := range records {
		if err := d.replay(r); err != nil || d.stopping {
			return err
		}
	}
	return d.journal.continueAt(whole)
}

// replay delivers a record's result. The tasks before it that have none go to the backlog.
func (d *dealer) replay(r record) error {
	other := func(why error) error {
		return fmt.Errorf("%w: it is of other tasks (task %d: %w); delete it, or give each call a path of its own", mpi.ErrArg, r.index, why)
	}
	var input values
	for ; ; d.taken++ {
		if cause := context.Cause(d.crew.tasks); cause != nil {
			d.stop(cause)
			return nil
		}
		if input.reset(); !d.next(&input) {
			return other(fmt.Errorf("this call has only %d", d.taken))
		}
		if uint64(d.taken) == r.index {
			break
		}
		d.backlog.put(task{index: d.taken}, input.Data)
	}
	body := make([]byte, r.end()-r.body)
	if _, err := d.journal.file.ReadAt(body, r.body); err != nil {
		return err
	}
	result, err := d.recall(input.Data, body[:r.taskSize], body[r.taskSize:])
	if err != nil {
		return other(err)
	}
	d.deliver(d.taken, result, nil)
	d.taken++
	return nil
}

// keep writes the first n results of w's batch to the journal. It comes before their delivery.
func (d *dealer) keep(w *workerState, results *values, n int) {
	if d.journal == nil || d.stopping || n == 0 {
		return
	}
	for i, t := range w.tasks[:n] {
		if task, result, err := d.store(w.inputs.at(i), results.at(i)); err == nil { // or else its delivery reports it
			d.journal.pending = appendRecord(d.journal.pending, t.index, task, result)
		}
	}
	if err := d.journal.write(); err != nil {
		d.stop(d.journalError(err))
	}
}

// closeJournal flushes and closes the journal, if one is open.
func (d *dealer) closeJournal() error {
	j := d.journal
	if d.journal = nil; j == nil {
		return nil
	}
	return d.journalError(cmp.Or(durable.Fsync(j.file), j.file.Close()))
}

func (d *dealer) journalError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the journal %s: %w", d.crew.journalPath, err)
}
