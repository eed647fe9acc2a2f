package main

import (
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/netns"
)

func TestSchedulerNamesThisHostInFull(t *testing.T) {
	t.Parallel()
	head := netns.New(t, 1).Head
	file := write(t, t.TempDir()+"/nodes", "head.cluster.example\nhead.cluster.example\n")
	run := func(env string, flags ...string) *job { // any use of ssh fails
		return start(t, withEnv(head.Command(mpjrun, append(flags, "-ssh", "false", app, "ring")...), env))
	}
	for _, env := range []string{"PBS_NODEFILE=" + file, "PE_HOSTFILE=" + file, "LSB_DJOB_HOSTFILE=" + file, "LSB_MCPU_HOSTS=head.cluster.example 2"} {
		run(env).ends(0, "").prints(ringLines(2)...)
		run(env, "-machinesfile", file).ends(0, "").prints(ringLines(2)...)
	}
	run("LSB_MCPU_HOSTS=head.a.example 1 head.b.example 1").ends(1, `(?s).*head\.[ab]\.example.*`)
}

func TestLSFLaunchNodeGetsNoRank(t *testing.T) {
	t.Parallel()
	listed, own := write(t, t.TempDir()+"/listed", "n9\na\na\n"), write(t, t.TempDir()+"/own", "n9\na\n")
	for flags, want := range map[string][]string{
		"":                        {"0 a 0", "1 a 0"},
		"-machinesfile " + listed: {"0 a 0", "1 a 0"},
		"-machinesfile " + own:    {"0 n9 0", "1 a 0"},
	} {
		cmd := withEnv(command(strings.Fields("-dry-run "+flags)...), "LSB_MCPU_HOSTS=n9 1 a 2", "CSM_ALLOCATION_ID=77")
		start(t, cmd).ends(0, mayNotKnow).prints(want...)
	}
}
