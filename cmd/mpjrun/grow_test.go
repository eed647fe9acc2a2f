//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

var replacements = flag.Int("replacements", 0, "how many processes TestReplacementsLeaveNothingBehind replaces (default 40, or 150 in a long run)")

// TestChaosOfGrowth kills founders, newcomers while they join, and ranks while they admit them.
func TestChaosOfGrowth(t *testing.T) {
	t.Parallel()
	forEachSeed(t, func(t *testing.T, seed uint64) {
		kind, random := chaosJobs[seed%uint64(len(chaosJobs))], rand.New(rand.NewPCG(seed, 2))
		plan, founders := regrowthPlan{Seed: seed, Steps: 5, Size: kind.np, Fates: map[int]fate{}}, kind.np/kind.perProcess
		for order := 1; order < founders+4; order++ { // the first to start lives, so that the job does
			f := fate{Moment: strconv.Itoa(random.IntN(3)), Delay: time.Duration(random.Int64N(int64(50*time.Microsecond) << random.IntN(9)))}
			switch choice := random.IntN(4); {
			case order == 1:
			case choice == 0:
				f.Moment = "grow"
			case choice == 1 && order >= founders:
				f.Moment = "start"
			case choice > 1 && order < founders || choice > 2:
				continue
			}
			plan.Fates[order] = f
		}
		text, err := json.Marshal(plan)
		must(err)
		j := launched(t, append(strings.Fields(fmt.Sprint("-survive -respawn 20 -timeout 30s -np ", kind.np, " ", kind.flags)), app, "regrowing", string(text), filepath.Join(t.TempDir(), "data"))...)
		j.ends(0, `(mpjrun: (died: process .* was killed by SIGKILL|starting process .*)\n)+`)

		var histories []string
		for line := range strings.Lines(j.stdout.String()) {
			_, history, _ := strings.Cut(line, ": ")
			histories = append(histories, history)
		}
		slices.SortFunc(histories, func(a, b string) int { return len(b) - len(a) })
		if len(histories) < kind.perProcess || slices.ContainsFunc(histories, func(h string) bool { return !strings.HasSuffix(histories[0], h) }) {
			t.Fatalf("the ranks disagree: %v", j)
		}
		if strings.Count(histories[0], "step") != plan.Steps {
			t.Fatalf("a step was lost or repeated: %v", j)
		}
		t.Log(strings.Count(j.stderr.String(), "died"), "died;", histories[0])
	})
}

func TestReplacementsLeaveNothingBehind(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	t.Parallel()
	rounds := *replacements
	if rounds == 0 {
		if rounds = 40; testenv.IsLong() {
			rounds = 150
		}
	}
	for _, flag := range []string{"-instances=all", "-dev=niodev", "-dev=gmdev"} {
		t.Run(flag, func(t *testing.T) {
			j := launched(t, "-np", "3", flag, "-survive", "-respawn", fmt.Sprint(rounds), app, "churn", fmt.Sprint(rounds))
			j.ends(0, `(mpjrun: (died: process|starting process) .*\n)+`)
			figures := strings.Fields(j.stdout.String())
			t.Log(figures)
			// A dead process's number, and that it is dead, are kept.
			for i, what := range []struct {
				name  string
				slack int
			}{{"KiB of heap", 512 + rounds}, {"goroutines", 4}, {"mappings", 24}, {"descriptors", 4}, {"descriptors of mpjrun", 8}} {
				if early, late := atoi(figures[i]), atoi(figures[i+len(figures)/2]); late > early+what.slack {
					t.Errorf("from %d %s to %d", early, what.name, late)
				}
			}
		})
	}
}

func TestSpawn(t *testing.T) {
	t.Parallel()
	family := func(parents int) (lines []string) {
		for rank := range parents + 3 {
			if rank < parents {
				lines = append(lines, fmt.Sprint(rank, " of ", parents, " is ", rank, " of ", parents+3))
			} else {
				lines = append(lines, fmt.Sprint(rank-parents, " of 3 is ", rank, " of ", parents+3))
			}
		}
		return lines
	}
	for _, flags := range []string{"-np 1", "-np 2", "-np 2 -instances all", "-np 2 -shm=false", "-np 1 -dev niodev", "-np 2 -dev niodev -tls", "-np 2 -dev gmdev", "-np 2 -check"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(flags)
			launched(t, append(words, app, "family", app, "family", "a \xff word")...).ends(0, "").prints(family(atoi(words[1]))...)
		})
	}
	t.Run("grandchildren", func(t *testing.T) {
		t.Parallel()
		launched(t, "-np", "2", app, "family", app, "family", "again").ends(0, "").
			prints(append(family(2), "0 of 3 is 0 of 4", "1 of 3 is 1 of 4", "2 of 3 is 2 of 4", "0 of 1 is 3 of 4")...)
	})
	for name, c := range map[string]struct{ args, stderr string }{
		"a child fails":   {"-np 2 APP family APP family fail", `mpjrun: rank 3 .*on purpose`},
		"no such program": {"-np 2 APP family ./missing", `mpjrun: .*Spawn: the processes cannot be had: .*missing.*`},
		"smpdev":          {"-np 2 -dev smpdev APP family APP", `mpjrun: .*Spawn: .*only mpjrun starts processes, on hybdev.*`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			launched(t, strings.Fields(strings.ReplaceAll(c.args, "APP", app))...).ends(1, c.stderr)
		})
	}
}

func TestCancelledSpawnsLeaveNoChildAndNoHang(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "pgrep")
	launched(t, "-np", "1", app, "impatient").ends(0, "")
}

func TestGrowThatNobodyCanAnswerFails(t *testing.T) {
	t.Parallel()
	launched(t, "-np", "2", "-survive", app, "grow", "3").ends(1, `(?s).*Grow: the processes cannot be had: it asks for 3 ranks, and with all newcomers there will be 2: .*-respawn.*`)
	launched(t, "-np", "2", "-survive", "-respawn", "1", "-check", app, "halves").ends(1, `(?s).*deadlock.*rank 0: .*Grow.*`)
	launched(t, "-np", "2", "-respawn", "1", app, "grow", "2").ends(2, `(?s)mpjrun: -respawn .* add -survive.*`)
}
