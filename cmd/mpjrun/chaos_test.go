//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

var (
	chaosRuns = flag.Int("chaos", 0, "how many jobs each chaos test runs (default 7, or 42 in a long run)")
	chaosSeed = flag.Uint64("chaos-seed", 0, "the seed of the first of them")
)

// chaosJobs gives the flags of each kind of job, and how many ranks its processes have.
var chaosJobs = []struct {
	flags          string
	np, perProcess int
}{
	{"-instances all", 5, 1},
	{"-instances 4", 8, 2},
	{"-dev niodev", 5, 1},
	{"-dev gmdev", 5, 1},
	{"-instances 4 -shm=false", 8, 2},
	{"-instances 4 -shm=false -net gmdev -psl 0", 8, 2},
	{"-dev niodev -tls", 4, 1},
}

// TestChaos kills one to three ranks or processes at random, in calls of every kind and during the recovery.
func TestChaos(t *testing.T) {
	t.Parallel()
	forEachSeed(t, runChaos)
}

func forEachSeed(t *testing.T, run func(*testing.T, uint64)) {
	runs := *chaosRuns
	if runs == 0 {
		if runs = len(chaosJobs); testenv.IsLong() {
			runs *= 6
		}
	}
	for seed := *chaosSeed; seed < *chaosSeed+uint64(runs); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { run(t, seed) })
	}
}

func runChaos(t *testing.T, seed uint64) {
	kind, random := chaosJobs[seed%uint64(len(chaosJobs))], rand.New(rand.NewPCG(seed, 1))
	plan, doomed := chaosPlan{Seed: seed, Steps: 6}, map[int]bool{}
	for i, rank := range random.Perm(kind.np)[:1+random.IntN(3)] {
		v := victim{Rank: rank, How: "kill", Step: random.IntN(plan.Steps - 1), InRecovery: i > 0 && random.IntN(3) > 0}
		v.Delay = time.Duration(random.Int64N(int64(50*time.Microsecond) << random.IntN(8)))
		if doomed[rank] = true; random.IntN(4) == 0 {
			v.How = []string{"panic", "error"}[random.IntN(2)]
		} else {
			for _, neighbour := range count(rank-rank%kind.perProcess, kind.perProcess) {
				doomed[neighbour] = true
			}
		}
		plan.Victims = append(plan.Victims, v)
	}
	text, err := json.Marshal(plan)
	must(err)
	j := launched(t, append(strings.Fields(fmt.Sprint("-survive -timeout 30s -np ", kind.np, " ", kind.flags)), app, "chaos", string(text), filepath.Join(t.TempDir(), "data"))...)
	j.ends(0, `(?s)(mpjrun: died: .*)?`)

	histories := map[int]string{}
	for line := range strings.Lines(j.stdout.String()) {
		rank, history, _ := strings.Cut(line, ":")
		histories[atoi(rank)] = history
	}
	var first string
	for rank := range kind.np {
		history, finished := histories[rank]
		if finished && first == "" {
			first = history
		}
		if finished && history != first || !finished && !doomed[rank] {
			t.Fatalf("rank %d did not finish, or disagrees with another: %v", rank, j)
		}
	}
	var reported []string
	for _, m := range regexp.MustCompile(`(?m)^mpjrun: (.*)`).FindAllStringSubmatch(j.stderr.String(), -1) {
		who := regexp.MustCompile(`^died: (?:rank (\d+)|process \d+ \(ranks? (\d+)).* (?:on purpose|was killed by SIGKILL)$`).FindStringSubmatch(m[1])
		if who == nil || !doomed[atoi(who[1]+who[2])] || slices.Contains(reported, m[1]) {
			t.Fatalf("%q is no planned death, or is reported twice: %v", m[1], j)
		}
		reported = append(reported, m[1])
	}
	if len(reported) == 0 && len(histories) < kind.np {
		t.Fatalf("no death is reported: %v", j)
	}
	t.Logf("%d died;%s", len(reported), strings.TrimSpace(first))
}
