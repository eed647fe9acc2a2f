//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/pool"
	"github.com/mpjgo/mpj/shmem"
)

// everyKind makes one-sided, file and pool calls at two ranks, in nested regions.
func everyKind(world *mpi.Comm) error {
	defer world.Region(markup)()
	end, peer := world.Region("windows"), 1-world.Rank()
	w, err := mpi.WinAllocate[int64](world, 100)
	must(err)
	must(errors.Join(w.Fence(), w.Put(peer, 0, make([]int64, 3)), w.Fence())) // the line of Win.Put
	if world.Rank() == 0 {
		must(errors.Join(w.Lock(mpi.LockShared, 1), w.Get(1, 0, make([]int64, 100)), w.Unlock(1)))
	}
	must(w.Free())
	end()
	end()

	f, err := mpi.FileOpen(world, os.Args[3], os.O_RDWR|os.O_CREATE)
	must(err)
	must(mpi.WriteOrdered(f, []byte("a line\n")))
	for _, err := range f.Lines() {
		must(err)
	}
	must(f.Close())
	if os.Args[4] == "only" {
		return nil
	}

	w, err = mpi.WinAllocate[int64](world, 1)
	must(errors.Join(err, w.LockAll()))
	_, err = w.FetchAndOp(peer, 0, 1, mpi.Sum)
	_, swapErr := w.CompareAndSwap(peer, 0, 1, 2)
	must(errors.Join(err, swapErr, w.UnlockAll(), w.Free()))
	pe, err := shmem.New(world)
	must(err)
	flags, err := shmem.Alloc[int64](pe, 1)
	must(err)
	must(shmem.Set(flags, peer, 0, 1))
	_, err = shmem.WaitUntil(flags, 0, shmem.EQ, 1)
	must(errors.Join(err, pe.Close()))
	_, err = pool.Map(world, make([]int, 5), func(_ context.Context, n int) (int, error) { return n, nil })
	return err
}

// burn computes until its process has used some CPU time, however busy the machine is.
func burn(world *mpi.Comm) error {
	for usage := (syscall.Rusage{}); time.Duration(usage.Utime.Nano()) < 150*time.Millisecond; {
		for began := time.Now(); time.Since(began) < time.Millisecond; {
		}
		must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	}
	if err := world.Barrier(); err != nil || os.Args[3] == "succeed" {
		return err
	}
	return errors.New("on purpose")
}

func TestTraceOfEveryKindOfCall(t *testing.T) {
	t.Parallel()
	flags, trace, report := outputs(t)
	launched(t, append(flags, "-np", "2", "-instances", "2", app, "mpi", "kinds", t.TempDir()+"/data", "all")...).ends(0, "")
	f := readTrace(t, trace)
	for name, want := range map[string]int{
		"windows": 2, "WinAllocate": 4, "Win.Fence": 4, "Win.Put": 2, "Win.Lock": 1, "Win.Get": 1, "FileOpen": 2, "WriteOrdered": 2,
		"Win.FetchAndOp": 2, "Win.CompareAndSwap": 2, "Win.LockAll": 2,
		"File.Lines": 2, "File.Close": 2, "shmem.Set": 2, "shmem.WaitUntil": 2, "pool.Map": 2, "pool task": 5,
	} {
		if got := len(f.events("X", name)); got != want {
			t.Fatalf("%d slices of %s, want %d", got, name, want)
		}
	}
	line := 1 + slices.IndexFunc(strings.Split(contents("profiling_test.go"), "\n"), func(l string) bool { return strings.HasSuffix(l, "of Win.Put") })
	place := fmt.Sprint("mpjrun/profiling_test.go:", line)
	put, region := f.events("X", "Win.Put")[0], f.events("X", "windows")[0]
	if !strings.HasSuffix(put.Args.Place, place) || put.Args.Peer != 1 || put.Args.Bytes != 24 || region.Cat != "region" || put.Ts < region.Ts || put.end() > region.end() {
		t.Errorf("want 24 bytes for rank 1 at %s, inside the region: %+v and %+v", place, put, region)
	}
	mentions(t, report, ">windows<td>2<", place+`<td class="left">Win.Put<td>2<`)
	if strings.Contains(contents(report), "<script") {
		t.Error("a region's name has become markup")
	}
}

func TestStepsOfWindowsAndFilesAreNotCounted(t *testing.T) {
	t.Parallel()
	flags, trace, report := outputs(t)
	launched(t, append(flags, "-np", "2", "-check", app, "mpi", "kinds", t.TempDir()+"/data", "only")...).ends(0, "")
	for _, e := range readTrace(t, trace).events("X", "") {
		if e.Cat == "mpi" && !strings.HasPrefix(e.Name, "Win") && !strings.HasPrefix(e.Name, "File") && e.Name != "WriteOrdered" {
			t.Errorf("the program did not make the call %+v", e)
		}
	}
	mentions(t, report, "0 → 1<td>1<td>24 B", "1 → 0<td>2<td>824 B") // a Get's bytes come from its target
}

// fieldsOf lists the fields of a trace with their types, under their events' phases and categories.
func fieldsOf(path string) map[string]bool {
	fields := map[string]bool{}
	var walk func(at string, v any)
	walk = func(at string, v any) {
		fields[fmt.Sprintf("%s %T", at, v)] = true
		switch v := v.(type) {
		case []any:
			for _, element := range v {
				walk(at, element)
			}
		case map[string]any:
			for key, value := range v {
				walk(fmt.Sprintf("%s(%v %v).%s", at, v["ph"], v["cat"], key), value)
			}
		}
	}
	var whole any
	must(json.Unmarshal([]byte(contents(path)), &whole))
	walk("", whole)
	return fields
}

// The sample is a trace of examples/heat, from the first release that wrote format 1.
func TestTraceFormat1(t *testing.T) {
	t.Parallel()
	const sample = "testdata/trace-format-1.json"
	if f := readTrace(t, sample); f.OtherData.Ranks != 2 || len(f.events("s", "")) == 0 {
		t.Fatalf("the sample reads as %+v", f)
	}
	trace := write(t, filepath.Join(t.TempDir(), "old.json"), contents(sample)) // mpjrun must know it for a trace
	launched(t, "-np", "3", "-trace", trace, app, "mpi", "mix").ends(0, "")
	fields := fieldsOf(trace)
	for field := range fieldsOf(sample) {
		if !fields[field] && !strings.Contains(field, "(X message)") { // whether there is an arrival depends on timing
			t.Errorf("traces no longer have %s", field)
		}
	}
	readTrace(t, trace).checkArrows(t, 3*mixArrows)
}

func TestCPUProfile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "cpu.prof")
	for status, how := range []string{"succeed", "fail"} { // the second replaces the first's file
		launched(t, "-np", "2", "-instances", "2", "-cpuprofile", path, app, "mpi", "burn", how).ends(status, "(mpjrun: rank .* on purpose)?")
		p, err := pprof.ParseData([]byte(contents(path)))
		must(err)
		for _, rank := range []string{"0", "1"} {
			if !slices.ContainsFunc(p.Sample, func(s *pprof.Sample) bool { return s.HasLabel("rank", rank) }) {
				t.Errorf("when the job is to %s, rank %s has no sample", how, rank)
			}
		}
	}
	archive := write(t, filepath.Join(t.TempDir(), "data.gz"), "\x1f\x8b\x08\x00 somebody's data")
	launched(t, "-cpuprofile", archive, app).ends(2, "mpjrun: .*-cpuprofile did not write it.*")
}
