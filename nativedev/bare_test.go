//go:build linux

package nativedev_test

import (
	"strings"
	"testing"
)

func TestExitInMidJobUnderTheLibrarysLauncher(t *testing.T) {
	onEach(t, func(t *testing.T, l library) {
		for _, flags := range []string{"-n 1", "-n 3", "-n 3 -pmi-port"} {
			if l.Tag != "mpich" && flags != "-n 3" {
				continue
			}
			t.Run(flags, func(t *testing.T) {
				t.Parallel()
				expect(t, l.command(t, nil, l.Launcher, append(strings.Fields(flags), l.spmd(t), "exit")...), -1)
			})
		}
	})
}

func TestRankOfACProgram(t *testing.T) {
	onEach(t, func(t *testing.T, l library) {
		program := l.compile(t, "testdata/stranger.c")
		for call, cFirst := range map[string]bool{"Allreduce": true, "Comm_dup": false, "Recv": true, "Finalize": false} {
			t.Run(call, func(t *testing.T) {
				t.Parallel()
				first, second := l.spmd(t), program
				if cFirst {
					first, second = second, first
				}
				// The limit holds for MPI_Init too, which a busy machine may miss. The C program then calls nothing.
				cmd := l.command(t, []string{"MPJ_JOIN_TIMEOUT=2s", "CALL=" + call}, l.Launcher, "-n", "1", first, "success", ":", "-n", "1", second, "success")
				if out := expect(t, cmd, -1, "MPJ_JOIN_TIMEOUT sets the limit"); strings.Contains(out, "has returned in C") {
					t.Errorf("a call of ours matched C's:\n%s", out)
				} else if !strings.Contains(out, "MainMixed") && !strings.Contains(out, "did not start") {
					t.Errorf("the error does not name the remedy:\n%s", out)
				}
			})
		}
	})
}
