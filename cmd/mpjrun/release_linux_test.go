package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// Such a program cannot be its own agent. It is still shipped, even from a directory of PATH.
func TestProgramOfAnotherRelease(t *testing.T) {
	t.Parallel()
	greeting := regexp.MustCompile(`(MPJ-AGENT )\d( speaks)`)
	bin, path := t.TempDir(), os.Getenv("PATH")
	write(t, filepath.Join(bin, "app"), greeting.ReplaceAllString(contents(app), "${1}0$2"))
	login := write(t, filepath.Join(t.TempDir(), "login"), "#!/bin/sh\nPATH='"+path+"' exec sh -c \"$2\"\n")
	cmd := netns.New(t, 1).Head.Command(mpjrun, "-ssh", login, "-host", "far", "app", "ring")
	start(t, withEnv(cmd, "PATH="+bin+":"+path, "MPJ_CACHE="+t.TempDir())).ends(0, "").prints("0 got 0")
}
