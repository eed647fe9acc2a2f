package main

import (
	"flag"
	"fmt"
	"io"

	"github.com/mpjgo/mpj/runtime/settings"
)

// flagsFor returns the flags that change s.
func flagsFor(s *settings.Settings) *flag.FlagSet {
	f := flag.NewFlagSet("mpjrun", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	s.Declare(f)
	for alias, name := range aliases {
		f.Var(f.Lookup(name).Value, alias, "")
	}
	return f
}

func usage(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprint(w, `usage: mpjrun [flags] program [arguments]

The program is a binary, or a Go package or .go file to build. For example:

  mpjrun -np 8 ./examples/hello
  mpjrun -np 64 -instances 2 -machinesfile machines ./app

`)
	flags.VisitAll(func(f *flag.Flag) {
		value, help := flag.UnquoteUsage(f)
		if name, ok := aliases[f.Name]; ok {
			value, _ = flag.UnquoteUsage(flags.Lookup(name))
			help = "the same as -" + name
		}
		fmt.Fprintf(w, "  %-19s %s\n", "-"+f.Name+" "+value, help)
	})
}
