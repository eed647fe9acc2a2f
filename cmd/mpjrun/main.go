// Mpjrun runs an MPJ Go program as a job of many ranks, on this machine or
// through ssh on several.
//
// Usage:
//
//	mpjrun [flags] program [arguments]
//
// The program is a binary, or a Go package or .go file that mpjrun builds.
// Everything after it belongs to it. Run mpjrun -h for the flags.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/cmd/internal/statusserver"
	"github.com/mpjgo/mpj/cmd/internal/verdict"
	"github.com/mpjgo/mpj/runtime/launch"
	"github.com/mpjgo/mpj/runtime/settings"
)

func main() { os.Exit(run(os.Args[1:], verdict.Of)) }

func run(args []string, judge launch.Judge) int {
	s := settings.Defaults()
	if err := s.ReadVariables("MPJ_SHM", "MPJ_SURVIVE", "MPJ_TLS"); err != nil { // the flags override them
		fmt.Fprintln(os.Stderr, "mpjrun:", err)
		return 2
	}
	flags := flagsFor(&s)
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		usage(os.Stdout, flags)
		return 0
	case err != nil:
		fmt.Fprintln(os.Stderr, "mpjrun:", advise(err, flags))
		return 2
	case len(args) == 0:
		usage(os.Stderr, flags)
		return 2
	case flags.NArg() < len(args) && isSwitchAndValue(args[len(args)-flags.NArg()-1], flags.Arg(0)):
		fmt.Fprintf(os.Stderr, "mpjrun: %s would be the program: write %s=false\n", flags.Arg(0), args[len(args)-flags.NArg()-1])
		return 2
	case s.Version:
		fmt.Println("mpjrun", version(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
		return 0
	}
	s.Command = flags.Args()
	return launch.Run(s, judge, statusserver.Start)
}

// isSwitchAndValue reports whether a flag that is on by default is followed by a word that would turn it off.
func isSwitchAndValue(flag, next string) bool {
	name := strings.TrimLeft(flag, "-")
	return name != flag && (name == "tls" || name == "shm") && slices.Contains([]string{"false", "0", "off", "no"}, next)
}

// release is set by scripts/release.sh. Go knows the version of other builds.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
