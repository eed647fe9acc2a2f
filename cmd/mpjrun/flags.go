package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/base/units"
	"github.com/mpjgo/mpj/runtime/launch"
	"github.com/mpjgo/mpj/xdev"
)

type options struct {
	launch.Config
	version bool
}

// aliases holds the names that other launchers have for our flags.
var aliases = map[string]string{"n": "np", "hostfile": "machinesfile", "machinefile": "machinesfile"}

func (o *options) flags() *flag.FlagSet {
	f := flag.NewFlagSet("mpjrun", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	o.Config = launch.Defaults()

	f.Func("np", "run `N` ranks (default: the hosts' slots, or this machine's CPUs)", positive(&o.NP))
	f.StringVar(&o.Device, "dev", "", "the device `D`: hybdev (default), smpdev, niodev, gmdev or nativedev")
	f.Func("instances", "run `K` hybdev processes on each host (default 1); all gives each rank a process", parsed(&o.Instances, parseInstances))
	f.BoolFunc("shm", "let the instances of a host talk through shared memory (default true)", o.setSharedMemory)
	f.StringVar(&o.Net, "net", "", "hybdev's network device `D` (default niodev)")
	f.StringVar(&o.Library, "mpi", "", "build for nativedev with the library `L`: openmpi or mpich (default: the first installed)")
	f.StringVar(&o.Mpirun, "mpirun", "", "start nativedev's processes with `CMD`, the library's launcher and any options for it")
	f.Func("psl", "the eager limit: sends of up to `SIZE` bytes may be buffered (default 128K)", parsed(&o.EagerLimit, units.EagerLimit))
	f.Func("budget", "hold at most `SIZE` bytes a process of messages not yet received (default 64M)", parsed(&o.Budget, units.Budget))
	f.BoolVar(&o.Reproducible, "reproducible", false, "make reductions independent of the device and placement")
	f.StringVar(&o.Bind, "bind", "", "pin each process to its share of the host, by `UNIT`: core, numa or none (default)")

	f.Func("machinesfile", "run on the hosts in file `F`", text(&o.MachinesFile))
	f.Func("host", "run on the hosts in `LIST`, such as a,b:2", func(s string) error {
		o.Hosts += s + ","
		return nil
	})
	f.StringVar(&o.SSH, "ssh", "", "log in with `CMD` HOST COMMAND in place of ssh")
	f.Func("parallel", "log in to at most `N` hosts at once (default 32)", positive(&o.Parallel))
	f.StringVar(&o.Interfaces, "iface", "", "between hosts, use only the interfaces or prefixes in `LIST`, such as eth0,10.1.0.0/16")
	f.StringVar(&o.Ports, "ports", "", "listen only on the ports in `RANGE`, such as 40000-40099")
	f.BoolVar(&o.TLS, "tls", false, "encrypt the messages between processes")

	f.StringVar(&o.Dir, "wdir", "", "run in the working directory `DIR`")
	f.Func("x", "pass the environment variable `NAME[=VALUE]`; may be repeated", list(&o.Env))
	f.Func("files", "ship the files and directories in `LIST` to the working directory; may be repeated", list(&o.Files))
	f.BoolVar(&o.TagOutput, "tag-output", false, "begin each line of output with its rank")

	f.BoolVar(&o.Check, "check", false, "fail the job on a misuse of MPI or a deadlock, and say where it is")
	f.Func("timeout", "end the job after the time `D`, such as 90s or 2h", parsed(&o.Timeout, units.Duration))
	f.Func("heartbeat", "take a process or host for dead after the silence `D`; 0 for never (default 15s)", parsed(&o.Heartbeat, units.Duration))
	f.BoolVar(&o.Race, "race", false, "build the program with the race detector, and fail the job on a data race")
	f.Func("trace", "write a timeline of every rank's calls, for Perfetto, to the JSON file `F`", text(&o.Trace))
	f.Func("trace-limit", "put at most `N` calls in the trace (default 1000000)", positive(&o.TraceLimit))
	f.Func("report", "write a summary of time and traffic to the HTML file `F`", text(&o.Report))
	f.BoolVar(&o.DryRun, "dry-run", false, "print \"rank host instance\" for each rank, and start nothing")
	f.BoolVar(&o.Verbose, "v", false, "tell of each step of the launch")
	f.BoolVar(&o.version, "version", false, "print the version")

	for alias, name := range aliases {
		f.Var(f.Lookup(name).Value, alias, "")
	}
	return f
}

func parseInstances(s string) (int, error) {
	if strings.EqualFold(s, "all") {
		return xdev.MaxRanks, nil // a host never gets more instances than ranks
	}
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 {
		return 0, errors.New("give a whole number, at least 1, or all")
	}
	return n, nil
}

func (o *options) setSharedMemory(s string) error {
	on, err := strconv.ParseBool(s)
	if err != nil {
		return errors.New("give true or false, or 1 or 0")
	}
	o.NoSharedMemory = !on
	return nil
}

func positive(to *int) func(string) error {
	return func(s string) (err error) {
		if *to, err = strconv.Atoi(s); err != nil || *to < 1 {
			return errors.New("give a whole number, at least 1")
		}
		return nil
	}
}

func text(to *string) func(string) error {
	return func(s string) error {
		if *to = s; s == "" {
			return errors.New("give a name")
		}
		return nil
	}
}

func list(to *[]string) func(string) error {
	return func(s string) error {
		*to = append(*to, s)
		return nil
	}
}

func parsed[T any](to *T, parse func(string) (T, error)) func(string) error {
	return func(s string) (err error) {
		*to, err = parse(s)
		return err
	}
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
		fmt.Fprintf(w, "  %-17s %s\n", "-"+f.Name+" "+value, help)
	})
}

// advise adds to a parsing error what the user may have meant.
func advise(err error, flags *flag.FlagSet) string {
	unknown, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !ok {
		if name, ok := strings.CutPrefix(err.Error(), "flag needs an argument: -"); ok {
			return fmt.Sprintf("-%s needs a value: see mpjrun -h", name)
		}
		return err.Error()
	}
	best, bestDistance := "", min(len(unknown)/2, 2)+1
	flags.VisitAll(func(f *flag.Flag) {
		if d := distance(strings.ToLower(unknown), f.Name); d < bestDistance {
			best, bestDistance = f.Name, d
		} else if best == "" && len(f.Name) > 2 && len(unknown) > 2 && (strings.HasPrefix(unknown, f.Name) || strings.HasPrefix(f.Name, unknown)) {
			best = f.Name
		}
	})
	if unknown == "src" { // MPJ Express's
		best = "files"
	}
	if best != "" {
		return fmt.Sprintf("unknown flag -%s: did you mean -%s? mpjrun -h lists the flags", unknown, best)
	}
	return fmt.Sprintf("unknown flag -%s: mpjrun -h lists the flags, and the program's own go after its name", unknown)
}

// distance counts the letters to insert, delete or change to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		above := slices.Clone(row)
		row[0] = i + 1
		for j := range len(b) {
			if row[j+1] = min(above[j], above[j+1], row[j]) + 1; a[i] == b[j] {
				row[j+1] = above[j]
			}
		}
	}
	return row[len(b)]
}
