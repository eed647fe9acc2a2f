//go:build linux

package nativedev_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/xdev/devtest"
)

// together runs a test binary in np processes of one native job.
func (l library) together(t *testing.T, np int, binary string, args ...string) {
	t.Helper()
	args = append([]string{"-n", strconv.Itoa(np), binary, "-test.failfast", "-test.timeout=240s"}, args...)
	out := expect(t, l.command(t, []string{"MPJ_TEST_NATIVE=1"}, l.Launcher, args...), 0)
	if passed := strings.Count(out, "PASS"); passed != np || strings.Contains(out, "no tests to run") {
		t.Fatalf("%d of %d processes passed tests\n%s", passed, np, out)
	}
}

func TestConformance(t *testing.T) {
	onEach(t, func(t *testing.T, l library) {
		l.together(t, devtest.MaxRanks, l.spmd(t), "-test.run=TestConformance")
	})
}

func TestCollectivesLimitsAndCgo(t *testing.T) {
	onEach(t, func(t *testing.T, l library) {
		skip := "Conformance"
		if l.Conda {
			skip += "|Past2GiB" // the library sees only chunks of 4 MiB
		}
		l.together(t, 4, l.spmd(t), "-test.skip="+skip)
	})
}

func TestAPI(t *testing.T) {
	testenv.Long(t)
	t.Setenv("MPJ_TEST_LONG", "") // its own long tests would take minutes in seven processes
	const (
		shareVariables = "ProgressWhileARankComputes|OutstandingCollectives|RestartingACollective|FailingRankEndsBlockedCalls" // between ranks
		needOneProcess = "SynctestBubbles"                                                                                     // a bubble's clock stands still while a rank waits for another process
		useNoDevice    = "InProcesses|ManyRanks|DoNotAllocate|Unobserved|PollingRuns|AbortInside|WhileARequestStarts|^Example"
	)
	onDebians(t, func(t *testing.T, l library) {
		l.together(t, devtest.MaxRanks, l.tests(t, "../mpi"), "-test.skip="+shareVariables+"|"+needOneProcess+"|"+useNoDevice)
	})
}

// Go passes the same pointers to any library, so one is enough.
func TestEverythingUnderCgocheck2(t *testing.T) {
	testenv.Long(t)
	t.Setenv("MPJ_TEST_LONG", "") // more rounds would pass the same pointers
	mpich.Need(t)
	mpich.together(t, devtest.MaxRanks, mpich.tests(t, "./internal/spmd", "GOEXPERIMENT=cgocheck2"))
}
