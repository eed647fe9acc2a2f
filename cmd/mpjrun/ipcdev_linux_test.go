package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// The job has a network namespace to itself, so loopback's counter is all its own.
func TestInstancesStreamThroughSharedMemory(t *testing.T) {
	t.Parallel()
	never := filepath.Join(t.TempDir(), "never")
	j := start(t, netns.New(t, 1).Head.Command(mpjrun, "-np", "2", "-instances", "2", app, "stream", never, "0"))
	pids := j.ready(2)
	time.Sleep(100 * time.Millisecond)
	counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/dev", pids[0]))
	must(err)
	if sent := regexp.MustCompile(`lo:\s*(\d+)`).FindSubmatch(counters); sent == nil || atoi(string(sent[1])) > 32<<10 {
		t.Errorf("the stream went through a socket:\n%s", counters)
	}
	j.signal(pids[1], syscall.SIGKILL)
	j.ends(137, `mpjrun: process 1 \(rank 1\) on \S+ was killed by SIGKILL`).noSurvivors(pids)
}
