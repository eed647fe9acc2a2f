package agent

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestRunnable(t *testing.T) {
	if !runnable(os.Getpid()) {
		t.Error("the process that asks is not runnable")
	}
	cmd := exec.Command("sleep", "1000")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Wait()         //nolint:errcheck // it is killed
	defer cmd.Process.Kill() //nolint:errcheck // it still runs
	for end := time.Now().Add(time.Minute); runnable(cmd.Process.Pid); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("a sleeping process is runnable")
		}
	}
}
