package launch

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
)

// raceStatus is what the detector makes a process exit with, in place of 0, once it has reported a race.
const raceStatus = 66

// checkRace refuses -race for a program that cannot have the detector.
func (p *program) checkRace() error {
	c := p.job.config
	switch {
	case !c.Race:
		return nil
	case p.path != "":
		if info, err := buildinfo.ReadFile(p.path); err == nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			return nil
		}
		return fmt.Errorf("-race: %s was not built with the race detector: name its Go package or .go file, or make it with go build -race", c.Command[0])
	case strings.HasPrefix(ours, "darwin/"): // the one system where the detector needs no cgo
		return nil
	case os.Getenv("CGO_ENABLED") == "0":
		return errors.New("-race: the race detector needs cgo, which CGO_ENABLED=0 turns off: unset it")
	}
	out, _ := exec.Command("go", "env", "CC").Output() // without go, the build says so
	if words := strings.Fields(string(out)); len(words) > 0 && !strings.ContainsAny(words[0], `"'`) {
		if _, err := exec.LookPath(words[0]); err != nil {
			return fmt.Errorf("-race: the race detector needs a C compiler, and there is no %s: install gcc or clang, or name one in CC", words[0])
		}
	}
	return nil
}

// addRace makes a build use the detector.
func addRace(build *Build, platform string) error {
	if platform != ours {
		return fmt.Errorf("-race builds only for this machine's %s: use hosts like it, or make a binary with go build -race on one of theirs", ours)
	}
	build.Flags = append(build.Flags, "-race")
	if !strings.HasPrefix(ours, "darwin/") {
		build.Env = append(build.Env, "CGO_ENABLED=1")
	}
	return nil
}

// raceOptions returns GORACE for every host: ours, but by default without the detector's second of sleep at exit.
func raceOptions() []byte {
	return []byte(strings.TrimSpace("GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")))
}

// explainRace says what the detector's status means.
func (j *job) explainRace(status int) {
	if j.config.Race && status == raceStatus {
		fmt.Fprintln(os.Stderr, "mpjrun: the race detector found a data race. Its report above has both stacks")
	}
}
