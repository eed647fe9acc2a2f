package main

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

func TestInputIsTakenOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	head, cache := netns.New(t, 1).Head, t.TempDir()
	shell := func(script string) *exec.Cmd {
		const define = `far() { "$MPJRUN" -ssh "$LOGIN" -host far "$@"; }; `
		return withEnv(head.Command("sh", "-c", define+script), "MPJRUN="+mpjrun, "LOGIN="+loginHere, "APP="+app, "MPJ_CACHE="+cache)
	}
	lines := write(t, filepath.Join(t.TempDir(), "lines"), "one\ntwo\nthree\n")
	const readers = `{ far "$APP" ring; far "$APP" line; far sh -c 'sleep 0.05; "$APP" cat'; cat; }`
	for _, script := range []string{readers + " <" + lines, "cat " + lines + " | " + readers} {
		start(t, shell(script)).ends(0, "").prints("0 got 0", "read one", "two", "three")
	}
	t.Run("a wrapper that waits in select, poll or epoll", func(t *testing.T) {
		const wrapper = `import os, sys, selectors; s = getattr(selectors, sys.argv[1] + "Selector")(); ` +
			`s.register(0, selectors.EVENT_READ); s.select(); os.write(1, os.read(0, 99))`
		script := fmt.Sprintf(`for s in Select Poll Epoll; do far sh -c '"$@"; "$APP" cat' sh %s -c '%s' $s; done <%s`,
			testenv.Program(t, "python3"), wrapper, lines)
		start(t, shell(script)).ends(0, "").prints("one", "two", "three")
	})
	t.Run("much", func(t *testing.T) {
		text := strings.Repeat(hostile, 1<<20)
		cmd := shell(`far "$APP" digest`)
		cmd.Stdin = strings.NewReader(text)
		start(t, cmd).ends(0, "").prints(fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
	})
	t.Run("typed ahead", func(t *testing.T) {
		j, keyboard := onTerminal(t, shell(`"$MPJRUN" -np 2 "$APP" ring; "$MPJRUN" -np 1 "$APP" line; read x; echo "the shell has $x"`))
		fmt.Fprint(keyboard, "one\ntwo\n")
		j.printed("read one", 1).printed("the shell has two", 1).ends(0, "")
	})
}
