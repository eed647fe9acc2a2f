package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/base/units"
	"github.com/mpjgo/mpj/runtime/launch"
	"github.com/mpjgo/mpj/xdev"
)

type options struct {
	launch.Config
	version bool
}

func (o *options) flags() *flag.FlagSet {
	f := flag.NewFlagSet("mpjrun", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	o.Config = launch.Defaults()

	f.Func("np", "run `N` ranks (default: the hosts' slots, or this machine's CPUs)", positive(&o.NP))
	f.StringVar(&o.Device, "dev", "", "the device `D`: hybdev (default), smpdev, niodev, gmdev or nativedev")
	f.Func("instances", "run `K` hybdev processes on each host; all gives each rank a process (default 1, or all if ranks may write a variable that they share)", parsed(&o.Instances, parseInstances))
	f.BoolFunc("shm", "let the instances of a host talk through shared memory (default true)", onOff(func(on bool) { o.NoSharedMemory = !on }))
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
	f.Func("ppn", "give each host `N` slots, whatever its own", positive(&o.RanksPerHost))
	f.BoolVar(&o.Oversubscribe, "oversubscribe", false, "do not warn of more ranks than slots")
	f.StringVar(&o.Launcher, "launcher", "", "reach the hosts through `L`: ssh, or srun (the default in a Slurm allocation)")
	f.StringVar(&o.SSH, "ssh", "", "log in with `CMD` HOST COMMAND in place of ssh")
	f.Func("parallel", "log in to at most `N` hosts at once (default 32)", positive(&o.Parallel))
	f.StringVar(&o.Interfaces, "iface", "", "between hosts, use only the interfaces or prefixes in `LIST`, such as eth0,10.1.0.0/16")
	f.StringVar(&o.Ports, "ports", "", "listen only on the ports in `RANGE`, such as 40000-40099")
	f.BoolFunc("tls", "encrypt between hosts (the default); -tls=false is for a network that you trust", onOff(func(on bool) { o.MustEncrypt, o.Plaintext = on, !on }))

	f.StringVar(&o.Dir, "wdir", "", "run in the working directory `DIR`")
	f.Func("x", "pass the environment variable `NAME[=VALUE]`; may be repeated", list(&o.Env))
	f.Func("files", "ship the files and directories in `LIST` to the working directory; may be repeated", list(&o.Files))
	f.BoolVar(&o.TagOutput, "tag-output", false, "begin each line of output with its rank")

	f.BoolVar(&o.Check, "check", false, "fail the job on a misuse of MPI or a deadlock, and say where it is")
	f.Func("timeout", "end the job after the time `D`, such as 90s or 2h", parsed(&o.Timeout, units.Duration))
	f.Func("grace", "give ranks the time `D` to finish after SIGTERM (default 10s) or a failure (default 500ms)", parsed(&o.Grace, parseGrace))
	f.Func("heartbeat", "take a process or host for dead after the silence `D`; 0 for never (default 15s)", parsed(&o.Heartbeat, units.Duration))
	f.BoolVar(&o.Survive, "survive", false, "go on without ranks that die, and succeed if the others recover")
	f.Func("restarts", "start the job again if it fails, up to `N` times", parsed(&o.Restarts, parseRestarts))
	f.BoolVar(&o.Race, "race", false, "build the program with the race detector, and fail the job on a data race")
	f.Func("trace", "write a timeline of every rank's calls, for Perfetto, to the JSON file `F`", text(&o.Trace))
	f.Func("trace-limit", "put at most `N` calls in the trace (default 1000000)", positive(&o.TraceLimit))
	f.Func("report", "write a summary of time and traffic to the HTML file `F`", text(&o.Report))
	f.Func("cpuprofile", "write one CPU profile of all processes, with ranks as labels, to the file `F`", text(&o.CPUProfile))
	f.BoolVar(&o.DryRun, "dry-run", false, "print \"rank host instance\" for each rank, and start nothing")
	f.BoolVar(&o.Verbose, "v", false, "tell of each step of the launch")
	f.Bool("allow-run-as-root", false, "nothing: root needs no permission")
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

func parseRestarts(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 0 {
		return 0, errors.New("give a whole number, 0 or more")
	}
	return n, nil
}

func parseGrace(s string) (time.Duration, error) {
	grace, err := units.Duration(s)
	// Config takes zero for the default, and adds to the grace.
	return min(max(grace, time.Nanosecond), math.MaxInt64/2), err
}

func onOff(set func(on bool)) func(string) error {
	return func(s string) error {
		on, err := strconv.ParseBool(s)
		if err != nil {
			return errors.New("give true or false, or 1 or 0")
		}
		set(on)
		return nil
	}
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
		fmt.Fprintf(w, "  %-19s %s\n", "-"+f.Name+" "+value, help)
	})
}
