package main

import (
	"os/exec"
	"testing"
)

func TestFileLimitGivesOneWarning(t *testing.T) {
	t.Parallel()
	start(t, exec.Command("sh", "-c", `ulimit -f 1024; exec "$@"`, "sh", mpjrun, "-np", "4", "-instances", "4", app, "ring")).
		ends(0, `mpjrun: warning: shared memory is lost to 4 of 4 processes[^\n]*ulimit -f allows[^\n]*: raise that limit`).prints(ringLines(4)...)
}
