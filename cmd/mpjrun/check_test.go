//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

// hasten shortens the wait for a deadlock, in this process and its children, until t and its subtests end.
func hasten(t *testing.T) {
	must(os.Setenv("MPJ_DEADLOCK", "60ms")) //nolint:usetesting // t.Setenv would forbid parallel subtests
	t.Cleanup(func() { must(os.Unsetenv("MPJ_DEADLOCK")) })
}

// mpiMain runs the test program of that name, if there is one.
func mpiMain(name string, args []string) {
	confidingMain(name, args)
	if body, ok := survivors[name]; ok {
		mpi.Main(body)
	}
	if body, ok := growers[name]; ok {
		mpi.Main(body)
	}
	if name == "regrowing" {
		mpi.Main(regrowing())
	}
	if m, ok := mistakes[name]; ok {
		mpi.Main(func(c *mpi.Comm) error { return m.run(c, len(args) > 0) })
	}
	if name == "fails-at-first" {
		mpi.Main(func(c *mpi.Comm) error { return failAtFirst(c, atoi(args[0])) })
	}
	if body, ok := stalls[name]; ok {
		mpi.Main(body)
	}
}

// wantReport checks a report against patterns, in which @name is the line of file that is marked with it.
func wantReport(t *testing.T, report, file string, patterns ...string) {
	t.Helper()
	source, err := os.ReadFile(file)
	must(err)
	for _, pattern := range patterns {
		pattern = regexp.MustCompile(`@\w+`).ReplaceAllStringFunc(pattern, func(mark string) string {
			before, _, _ := strings.Cut(string(source), "// "+mark+"\n")
			return fmt.Sprintf(`\S+/%s:%d\b`, file, strings.Count(before, "\n")+1)
		})
		if !regexp.MustCompile(pattern).MatchString(report) {
			t.Errorf("the report does not match %#q:\n%s", pattern, report)
		}
	}
}

func runBriefly(ctx context.Context, cfg mpi.Config, body func(*mpi.Comm) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return mpi.Run(ctx, cfg, body)
}

func TestCheckInOneProcess(t *testing.T) {
	hasten(t)
	for name, m := range mistakes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, device := range []string{"smpdev", "gmdev"} {
				cfg := mpi.Config{NP: 3, Device: device, Check: true}
				if err := runBriefly(t.Context(), cfg, func(c *mpi.Comm) error { return m.run(c, false) }); err != nil {
					t.Errorf("%s: the corrected twin: %v", device, err)
				}
				err := runBriefly(t.Context(), cfg, func(c *mpi.Comm) error { return m.run(c, true) })
				if err == nil || m.cause != nil && !errors.Is(err, m.cause) {
					t.Fatalf("%s: got %v, want %v", device, err, m.cause)
				}
				t.Log(err)
				wantReport(t, err.Error(), "mistakes_test.go", m.says...)
			}
		})
	}
}

func TestCheckAcrossProcesses(t *testing.T) {
	hasten(t)
	for name, m := range mistakes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			launched(t, "-check", "-np", "3", "-instances", "2", app, name).ends(0, "")
			j := launched(t, "-check", "-np", "3", "-instances", "2", app, name, "wrong").ends(1, "(?s)mpjrun: .*")
			wantReport(t, j.stderr.String(), "mistakes_test.go", m.says...)
		})
	}
}

func TestCheckWithoutMpjrun(t *testing.T) {
	t.Parallel()
	for _, j := range gathering(t, 3, "MPJ_CHECK=1", "count", "wrong") {
		wantReport(t, j.ends(1, "(?s)mpj: .*").stderr.String(), "mistakes_test.go", mistakes["count"].says...)
	}
}

func TestCheckKeepsUpWithManyRequests(t *testing.T) {
	t.Parallel()
	const n = 10000
	err := runBriefly(t.Context(), mpi.Config{NP: 1, Check: true}, func(c *mpi.Comm) error {
		one, all := []int{1}, make([]int, n)
		var requests []*mpi.Request
		for i := range n {
			requests = append(requests, mpi.Irecv(c, all[i:i+1], 0, i), mpi.Isend(c, one, 0, i))
		}
		return errors.Join(mpi.Send(c, all[n/2:], 0, 0), mpi.WaitAll(requests...))
	})
	if !errors.Is(err, mpi.ErrBuffer) || !strings.Contains(err.Error(), "check: invalid buffer: Send to 0") {
		t.Errorf("got %v, want the last Send to be blamed", err)
	}
}
