package launch

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/observe/profile"
	"github.com/mpjgo/mpj/internal/observe/trace"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// The calls that a trace holds unless -trace-limit says otherwise, and the most
// that it may say. Viewers cannot open much more than the default.
const (
	defaultTraceLimit = 1_000_000
	maxTraceLimit     = 100_000_000
)

// A recording is what -trace, -report and -cpuprofile add to a job.
type recording struct {
	*profile.Job
	files []*outputFile
}

// An outputFile is written beside its path and then renamed, so that what was there lasts until it is whole.
type outputFile struct {
	flag, name string // as the user gave them
	path       string // with links resolved
	start      string // of every such file
	write      func(*profile.Job, io.Writer) error
}

// planRecording checks the paths of the files, and has the processes record.
func (j *job) planRecording() error {
	c, r := j.config, new(recording)
	switch {
	case c.TraceLimit != 0 && c.Trace == "":
		return errors.New("-trace-limit is for -trace: add -trace FILE, or drop it")
	case c.TraceLimit > maxTraceLimit:
		return fmt.Errorf("-trace-limit %d: the most is %d", c.TraceLimit, maxTraceLimit)
	}
	for _, f := range []*outputFile{
		{flag: "-trace", name: c.Trace, start: profile.TraceStart, write: (*profile.Job).WriteTrace},
		{flag: "-report", name: c.Report, start: profile.ReportStart, write: (*profile.Job).WriteReport},
		{flag: "-cpuprofile", name: c.CPUProfile, start: profile.CPUProfileStart, write: (*profile.Job).WriteCPUProfile},
	} {
		if f.name == "" {
			continue
		}
		if err := f.check(); err != nil {
			return fmt.Errorf("%s %s: %w", f.flag, f.name, err)
		}
		for _, other := range r.files {
			if other.path == f.path {
				return fmt.Errorf("%s and %s name the same file: give each its own", other.flag, f.flag)
			}
		}
		r.files = append(r.files, f)
	}
	if len(r.files) == 0 {
		return nil
	}
	r.Job, j.recording, j.setup.Recording = profile.NewJob(j.plan.Starts, hosts.Own()), r, &trace.Settings{CPU: c.CPUProfile != "", OnlyCPU: c.Trace == "" && c.Report == ""}
	j.setup.Recording.BinWidth = r.BinWidth()
	if c.Trace != "" {
		j.setup.Recording.Calls = int64(cmp.Or(c.TraceLimit, defaultTraceLimit))
	}
	return nil
}

// check finds out, without touching the path, whether it can and may be replaced.
func (f *outputFile) check() (err error) {
	if strings.HasPrefix(f.name, "-") {
		return errors.New("that looks like a flag: give the name of a file")
	}
	dir, base := filepath.Split(f.name)
	info, statErr := os.Stat(f.name)
	switch {
	case base == "" || statErr == nil && !info.Mode().IsRegular():
		return errors.New("that is a directory, device or pipe: give the name of a file")
	case statErr == nil:
		if err = f.checkContents(); err == nil {
			f.path, err = filepath.EvalSymlinks(f.name)
		}
	case errors.Is(statErr, fs.ErrNotExist):
		if _, err := os.Lstat(f.name); err == nil {
			return errors.New("that is a link to nothing: remove it, or give another name")
		}
		if f.path, err = filepath.EvalSymlinks(cmp.Or(dir, ".")); err != nil {
			return fmt.Errorf("there is no directory %s: create it, or give another name", dir)
		}
		f.path = filepath.Join(f.path, base)
	default:
		err = statErr
	}
	if err == nil {
		f.path, err = filepath.Abs(f.path)
	}
	var temp *os.File
	if err == nil {
		temp, err = f.createTemp()
	}
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot write there (%w): give another name", pathErr.Err)
		}
		return err
	}
	temp.Close()
	return os.Remove(temp.Name())
}

// checkContents protects a file that was named by a slip, such as the program after a forgotten value.
func (f *outputFile) checkContents() error {
	old, err := os.OpenFile(f.name, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer old.Close()
	start, err := io.ReadAll(io.LimitReader(old, int64(len(f.start))+8))
	if start = bytes.ReplaceAll(start, []byte("\r"), nil); err == nil && len(start) > 0 && !bytes.HasPrefix(start, []byte(f.start)) {
		err = fmt.Errorf("that file exists, and %s did not write it: remove it, or give another name", f.flag)
	}
	return err
}

func (f *outputFile) createTemp() (*os.File, error) {
	return os.OpenFile(filepath.Join(filepath.Dir(f.path), ".mpjrun-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (f *outputFile) replace(from *profile.Job) error {
	temp, err := f.createTemp()
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if old, err := os.Stat(f.path); err == nil {
		_ = temp.Chmod(old.Mode().Perm()) // not every file system has modes
	}
	out := bufio.NewWriter(temp)
	if err := cmp.Or(f.write(from, out), out.Flush(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), f.path)
}

// record takes a process's records from conn. The reply goes first, since it also times the link.
func (j *job) record(conn *control.Conn, m control.Message) {
	conn.Post(control.Message{Kind: control.Recorded, Process: m.Process, Data: trace.Reply(m.Data)})
	if j.recording == nil {
		return
	}
	if err := j.recording.Add(m.Process, m.Data); err != nil {
		j.coordinator.Fail(control.Failf(control.Direct, statusFailed, "%w", err))
	}
}

// spoolRecords gives processes that have no link to us a folder for their records.
func (j *job) spoolRecords() error {
	if j.recording == nil {
		return nil
	}
	parent := ""
	if j.hasRemoteHost() { // other hosts can see the working directory, but not our temporary one
		parent = string(j.launch.Dir)
	}
	dir, err := os.MkdirTemp(parent, ".mpjrun-records-")
	if err == nil {
		dir, err = filepath.Abs(dir)
		j.setup.Recording.Dir = []byte(dir)
	}
	return err
}

// readSpool takes in that folder, and removes it. A killed process's file may end in mid-frame.
func (r *recording) readSpool(dir string) error {
	defer os.RemoveAll(dir)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		file, openErr := os.Open(filepath.Join(dir, entry.Name()))
		if err = cmp.Or(err, openErr); openErr != nil {
			continue
		}
		in := bufio.NewReader(file)
		for m, readErr := control.Read(in); readErr == nil; m, readErr = control.Read(in) {
			err = cmp.Or(err, r.Add(m.Process, m.Data))
		}
		file.Close()
	}
	return err
}

// finishRecording writes the files of a job that ended with status, and returns the status to exit with.
func (j *job) finishRecording(status int) int {
	r := j.recording
	if r == nil {
		return status
	}
	say := func(format string, args ...any) { fmt.Fprintf(os.Stderr, "mpjrun: "+format+"\n", args...) }
	if dir := j.setup.Recording.Dir; dir != nil {
		if err := r.readSpool(string(dir)); err != nil {
			say("warning: %v", err)
		}
	}
	info := profile.Info{Command: j.config.Command, Device: j.setup.Device, Admitted: j.coordinator.Admitted()}
	if status != 0 {
		info.Failure = cmp.Or(j.coordinator.Failure().Text, fmt.Sprint("exit status ", status))
	}
	heard := r.Finish(info)
	processes, size := r.Ran()
	for _, f := range r.files {
		err := errors.New("no rank was heard from")
		if heard > 0 {
			err = f.replace(r.Job)
		}
		if err != nil {
			say("%s %s was not written: %v", f.flag, f.name, err)
			status = cmp.Or(status, statusFailed)
		}
	}
	if heard > 0 && heard < size {
		say("warning: %d of the %d ranks left no records", size-heard, size)
	}
	if missing := r.MissingCPUProfiles(); heard > 0 && missing > 0 && j.config.CPUProfile != "" {
		say("warning: %d of the %d processes left no CPU profile", missing, processes)
	}
	if after, cut := r.Cut(); cut && j.config.Trace != "" {
		say("warning: the trace is complete only for the first %v, when it reached -trace-limit %d", after.Round(time.Microsecond), j.setup.Recording.Calls)
	}
	return status
}
