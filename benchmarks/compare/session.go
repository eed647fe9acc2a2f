package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// casePatience is how long a session may take over one case, its start included.
const casePatience = 30 * time.Second

// A session is a job of osu that stays up, and sleeps until it is given a case.
// So the runs of one row follow each other within milliseconds, and a launcher
// starts once for many of them.
type session struct {
	*process
	cases  []*os.File // a named pipe to each rank
	stdout *os.File
	lines  *bufio.Scanner
}

// inSession says whether a run's cases are measured one by one. The others
// time a whole job, weigh it, or have too many ranks to keep waiting.
func (r *run) inSession() bool {
	return r.job.program == osu && r.job.lib != express && r.job.np <= 8 && r.cases[0] != startToExit
}

func (l *lab) openSession(j job) (_ *session, err error) {
	dir, err := os.MkdirTemp(l.dir, "cases")
	if err != nil {
		return nil, err
	}
	paths := make([]string, j.np)
	for rank := range paths {
		paths[rank] = filepath.Join(dir, strconv.Itoa(rank))
	}
	if err := l.execute("mkfifo", paths...); err != nil {
		return nil, err
	}
	s := &session{}
	defer func() {
		if err != nil {
			s.endInput()
			s.stdout.Close()
		}
	}()
	for _, path := range paths {
		f, err := os.OpenFile(path, os.O_RDWR, 0) // which does not wait for a reader
		if err != nil {
			return nil, err
		}
		s.cases = append(s.cases, f)
	}
	var w *os.File
	if s.stdout, w, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer w.Close()
	s.lines = bufio.NewScanner(s.stdout)
	cmd := l.command(j, "-time", l.seconds(), "-cases", dir)
	cmd.Stdout = w
	s.process, err = l.start(cmd)
	return s, err
}

// runCase records one sample of a case. After an error the run has no session.
func (l *lab) runCase(r *run, w what) (err error) {
	if r.session == nil {
		if r.session, err = l.openSession(r.job); err != nil {
			r.session = nil
			return err
		}
	}
	s := r.session
	err = s.stdout.SetReadDeadline(time.Now().Add(casePatience + 10*l.perCase))
	defer context.AfterFunc(l.ctx, func() { s.stdout.Close() })()
	for _, f := range s.cases {
		if err == nil {
			_, err = fmt.Fprintln(f, w.argument())
		}
	}
	for err == nil && s.lines.Scan() {
		if r.readCase(s.lines.Text(), w) {
			return nil
		}
	}
	r.session = nil
	s.endInput()
	exit := s.stop()
	s.stdout.Close()
	if errors.Is(s.lines.Err(), os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w of %v", errTooSlow, casePatience)
	}
	return errors.New(strings.ReplaceAll(errors.Join(errors.New("no result"), err, exit).Error(), "\n", ": "))
}

// endInput makes the job end by itself.
func (s *session) endInput() {
	for _, f := range s.cases {
		f.Close()
	}
}

// closeSessions ends a table's jobs, all at once.
func (l *lab) closeSessions(t *table) {
	for _, r := range t.runs {
		if r.session != nil {
			r.session.endInput()
		}
	}
	for _, r := range t.runs {
		if r.session == nil {
			continue
		}
		// Open MPI 4.1 may crash in shmem_finalize, after every case has verified itself.
		if err := r.session.wait(l.ctx, grace); err != nil && r.job.lib != oshmem {
			t.drop(r, failed, err)
		}
		r.session.stdout.Close()
		r.session = nil
	}
}
