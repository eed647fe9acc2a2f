//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"html"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

type traceEvent struct {
	Ph, Name, Cat string
	Tid, ID       int
	Ts, Dur       float64
	Args          struct {
		Name, Comm, Place string
		Peer, Bytes       int
		Unfinished        bool
	}
}

func (e traceEvent) end() float64 { return math.Round((e.Ts+e.Dur)*1000) / 1000 }

type traceFile struct {
	OtherData struct {
		FormatVersion, Ranks int
		Failure              string
		Truncated            bool
		ClockErrorNs         int64
	}
	TraceEvents []traceEvent
}

func contents(path string) string {
	text, err := os.ReadFile(path)
	must(err)
	return string(text)
}

// outputs returns the flags that ask for both files, and their paths.
func outputs(t *testing.T) (flags []string, trace, report string) {
	trace, report = filepath.Join(t.TempDir(), "out.json"), filepath.Join(t.TempDir(), "out.html")
	return []string{"-trace", trace, "-report", report}, trace, report
}

// readTrace also checks that the calls of a track do not overlap, which viewers need.
func readTrace(t *testing.T, path string) (f traceFile) {
	t.Helper()
	if err := json.Unmarshal([]byte(contents(path)), &f); err != nil || f.OtherData.FormatVersion != 1 {
		t.Fatalf("version %d, error %v", f.OtherData.FormatVersion, err)
	}
	ends := map[int]float64{}
	for _, e := range f.events("X", "") {
		if e.Ts < ends[e.Tid] {
			t.Fatalf("%+v begins before %v, when the slice before it ends", e, ends[e.Tid])
		}
		ends[e.Tid] = e.end()
	}
	return f
}

// events returns those of a phase with a name. Without one it returns all but the arrivals, which are no calls.
func (f traceFile) events(phase, name string) []traceEvent {
	return slices.DeleteFunc(slices.Clone(f.TraceEvents), func(e traceEvent) bool {
		return e.Ph != phase || e.Name != name && (name != "" || e.Cat == "message")
	})
}

// checkArrows wants count arrows, each forward in time between slices that agree about the message.
// Perfetto draws an arrow from whichever of the innermost slices at its ends began first.
func (f traceFile) checkArrows(t *testing.T, count int) {
	t.Helper()
	calls, starts, ends := f.events("X", ""), f.events("s", ""), f.events("f", "")
	if len(starts) != count || len(ends) != count {
		t.Fatalf("%d starts and %d ends of arrows, want %d", len(starts), len(ends), count)
	}
	arrivals := f.events("X", "arrival")
	around := func(at traceEvent) traceEvent {
		i := slices.IndexFunc(calls, func(c traceEvent) bool { return c.Tid == at.Tid && c.Ts < at.Ts && at.Ts < c.end() })
		if i < 0 {
			t.Fatalf("%+v is in no slice", at)
		}
		return calls[i]
	}
	for i, start := range starts {
		from, to := around(start), around(ends[i])
		if start.ID != ends[i].ID || start.Ts > ends[i].Ts || from.Args.Bytes != to.Args.Bytes || from.Args.Peer != (to.Tid-1)%f.OtherData.Ranks {
			t.Fatalf("an arrow from %+v in %+v to %+v in %+v", start, from, ends[i], to)
		}
		inner := to
		if k := slices.IndexFunc(arrivals, func(a traceEvent) bool { return a.Tid == to.Tid && a.Ts < ends[i].Ts && ends[i].Ts < a.end() }); k >= 0 {
			inner = arrivals[k]
		}
		if inner.Ts < from.Ts || inner.Ts < to.Ts || inner.end() > to.end() {
			t.Fatalf("the arrow from %+v ends in %+v of %+v, which began first or is not nested", from, inner, to)
		}
	}
}

func mentions(t *testing.T, path string, wants ...string) {
	t.Helper()
	text := strings.ReplaceAll(html.UnescapeString(contents(path)), "\u00a0", " ")
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q", filepath.Base(path), want)
		}
	}
}

func traceMix(t *testing.T, placement string, program string) {
	flags, trace, report := outputs(t)
	launched(t, slices.Concat(flags, strings.Fields("-np 3 "+placement), []string{program, "mpi", "mix", "<b>"})...).ends(0, "")
	f := readTrace(t, trace)
	f.checkArrows(t, 3*mixArrows)
	if got, want := f.events("X", "Sendrecv")[0].Args.Comm, strings.ToValidUTF8(markup, "\uFFFD"); got != want {
		t.Errorf("the communicator is called %q, want %q", got, want)
	}
	if len(f.events("X", "Alltoall")) != 3 || len(f.events("i", "end")) != 3 || f.OtherData.ClockErrorNs != 0 {
		t.Errorf("want an Alltoall and an end at each rank, on one clock: %+v", f)
	}
	// Rank 1 gave rank 0 three messages and a block of the Alltoall, and itself one message.
	mentions(t, report, "1 → 0<td>4<td>10 B", "1 → 1<td>1<td>10 B", "0 → 1<td>3<td>200 KiB", "<script>alert(1)</script>", "mix <b>")
	if text := contents(report); strings.Contains(text, "<script") || strings.Contains(text, "<img src=x") || strings.Contains(text, "mix <b>") {
		t.Error("a name has become markup")
	}
}

func TestTraceAndReport(t *testing.T) {
	t.Parallel()
	for _, placement := range []string{"-dev smpdev", "-instances 2", "-dev gmdev"} {
		t.Run(placement, func(t *testing.T) { traceMix(t, placement, app) })
	}
}

func TestTraceOnNativedev(t *testing.T) {
	testenv.Long(t)
	testenv.Program(t, "mpiexec.mpich")
	t.Setenv("UCX_TLS", "sm,self")
	flags, trace, report := outputs(t)
	flags = append(flags, "-np", "3", "-dev", "nativedev", "-mpi", "mpich", "./testdata/racy", "right")
	start(t, netns.New(t, 1).Head.Command(mpjrun, flags...)).ends(0, "(?s:.*)")
	if f := readTrace(t, trace); len(f.events("i", "end")) != 3 || len(f.events("s", "")) == 0 {
		t.Errorf("want three ranks and their arrows: %+v", f)
	}
	mentions(t, report, "3 ranks in 3 processes on 1 host, over nativedev")
}

func TestTraceOfAJobThatFails(t *testing.T) {
	t.Parallel()
	for how, status := range map[string]int{"error": 1, "timeout": 124, "kill": 128 + 9} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			flags, trace, report := outputs(t)
			if how == "timeout" {
				flags = append(flags, "-timeout", "3s")
			}
			j := launched(t, append(flags, "-np", "2", "-dev", "niodev", app, "mpi", "stuck", how)...)
			if how == "kill" {
				pid := j.ready(1)[0]
				time.Sleep(2 * time.Second) // many periods, after which its records have left
				j.signal(pid, syscall.SIGKILL)
			}
			j.ends(status, "(?s:mpjrun: .*)")
			f := readTrace(t, trace)
			if len(f.events("X", "Barrier")) != 2 || f.OtherData.Failure == "" || how != "error" && len(f.events("X", "Recv")) != 1 {
				t.Errorf("want both barriers, the receive and the failure: %+v", f)
			}
			mentions(t, report, "The job failed")
		})
	}
}

func TestTraceLimit(t *testing.T) {
	t.Parallel()
	flags, trace, report := outputs(t)
	launched(t, append(flags, "-np", "2", "-trace-limit", "100", app, "mpi", "pingpong", "20000")...).
		ends(0, `mpjrun: warning: the trace is complete only for the first \S+, when it reached -trace-limit 100`)
	if f := readTrace(t, trace); len(f.events("X", "")) != 100 || !f.OtherData.Truncated {
		t.Errorf("%d slices, and %+v", len(f.events("X", "")), f.OtherData)
	}
	mentions(t, report, "in 40,000 messages") // which has no limit
}

func TestBadOutputPaths(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	source := write(t, dir+"/main.go", "package main\n")
	must(os.Symlink("nothing", dir+"/link"))
	for flags, want := range map[string]string{
		"-trace main.go":                  "exists, and -trace did not write it",
		"-report main.go":                 "exists, and -report did not write it",
		"-trace none/a.json":              "there is no directory none/",
		"-trace main.go/a.json":           "cannot write there",
		"-report .":                       "is a directory",
		"-report new/":                    "is a directory",
		"-trace link":                     "a link to nothing",
		"-trace -v":                       "looks like a flag",
		"-trace a -report ./a":            "the same file",
		"-trace-limit 5":                  "add -trace FILE",
		"-trace a -trace-limit 999999999": "the most is",
	} {
		cmd := command(append(strings.Fields(flags), "sh", "-c", "echo started")...)
		cmd.Dir = dir
		start(t, cmd).ends(2, "mpjrun: .*"+want+".*").prints("")
	}
	if left, _ := os.ReadDir(dir); len(left) != 2 || contents(source) != "package main\n" {
		t.Errorf("the directory now holds %v", left)
	}
}

func TestOldOutputLastsUntilThereIsANewOne(t *testing.T) {
	t.Parallel()
	flags, trace, _ := outputs(t)
	launched(t, append(flags, "-np", "2", app, "mpi", "pingpong", "1")...).ends(0, "")
	old := contents(trace)
	launched(t, append(flags, "-np", "1", "false")...).ends(1, "(?s:.*out.json was not written: no rank was heard from.*)")
	if contents(trace) != old {
		t.Error("a job that never ran replaced the trace")
	}
	launched(t, append(flags, "-np", "2", app, "mpi", "pingpong", "2")...).ends(0, "")
	readTrace(t, trace).checkArrows(t, 4)
}

func TestTraceAlignsClocks(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	unshare := testenv.Program(t, "unshare")
	if out, err := exec.Command(unshare, "--time", "--fork", "true").CombinedOutput(); err != nil {
		testenv.Missing(t, "this test needs time namespaces: %v: %s", err, out)
	}
	// Each process's monotonic clock is ahead by its own number of days.
	wrapper := write(t, t.TempDir()+"/skew", fmt.Sprintf("#!/bin/sh\nexec %s --time --fork --monotonic $((($$ %% 1000 + 1) * 86400)) %s \"$@\"\n", unshare, app))
	flags, trace, _ := outputs(t)
	began := time.Now()
	launched(t, append(flags, "-np", "2", "-dev", "niodev", wrapper, "mpi", "pingpong", "50")...).ends(0, "")
	took := time.Since(began)
	f := readTrace(t, trace)
	f.checkArrows(t, 100)
	for _, e := range f.events("i", "end") {
		if e.Ts > float64(took.Microseconds()) || f.OtherData.ClockErrorNs <= 0 {
			t.Errorf("a job of %v has %+v, and %+v", took, e, f.OtherData)
		}
	}
}

// browse returns the document that Chromium makes of a page. args end with its URL.
func browse(t *testing.T, command func(string, ...string) *exec.Cmd, args ...string) string {
	t.Helper()
	flags := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return start(t, command(testenv.Program(t, "chromium"), append(append(flags, "--user-data-dir="+t.TempDir()), args...)...)).wait().stdout.String()
}

func TestReportInABrowser(t *testing.T) {
	testenv.Long(t)
	flags, _, report := outputs(t)
	launched(t, append(flags, "-np", "256", app, "mpi", "mix")...).ends(0, "")
	dom := browse(t, exec.Command, "file://"+report)
	if !strings.Contains(dom, "&lt;script&gt;alert(1)&lt;/script&gt;") || strings.Contains(dom, "<script") || strings.Count(dom, "<img") != 1 ||
		strings.Count(dom, `<div title="rank `) != 256 {
		t.Errorf("want the name as text, one picture and 256 columns:\n%.3000s", dom)
	}
}
