package settings

import (
	"github.com/mpjgo/mpj/internal/base/units"
	"github.com/mpjgo/mpj/runtime/internal/device"
)

// A row says how one setting is given. Either its flag or its variable may be empty.
type row struct {
	flag, variable string
	value
	usage string
}

// table returns the rows, bound to the fields of s.
func (s *Settings) table() []row {
	return []row{
		{"np", "", positive(&s.NP), "run `N` ranks (default: the hosts' slots, or this machine's CPUs)"},
		{"", "MPJ_RANKS", parsed(&s.NP, parseRanks), ""},
		{"dev", "MPJ_DEV", text(&s.Device), "the device `D`: hybdev (default), smpdev, " + device.Networks()},
		{"instances", "", parsed(&s.Instances, parseInstances), "run `K` hybdev processes on each host; all gives each rank a process (default 1, or all if ranks may write a variable that they share)"},
		{"shm", "MPJ_SHM", onOff(func(on bool) { s.NoSharedMemory = !on }), "let the instances of a host talk through shared memory (default true)"},
		{"net", "MPJ_NET", text(&s.Net), "hybdev's network device `D` (default niodev)"},
		{"mpi", "", text(&s.Library), "build for nativedev with the library `L`: openmpi or mpich (default: the first installed)"},
		{"mpirun", "", text(&s.Mpirun), "start nativedev's processes with `CMD`, the library's launcher and any options for it"},
		{"psl", "MPJ_PSL", parsed(&s.EagerLimit, units.EagerLimit), "the eager limit: sends of up to `SIZE` bytes may be buffered (default 128K)"},
		{"budget", "MPJ_BUDGET", parsed(&s.Budget, units.Budget), "hold at most `SIZE` bytes a process of messages not yet received (default 64M)"},
		{"reproducible", "MPJ_REPRODUCIBLE", on(&s.Reproducible), "make reductions independent of the device and placement"},
		{"bind", "", text(&s.Bind), "pin each process to its share of the host, by `UNIT`: core, numa or none (default)"},

		{"machinesfile", "", name(&s.MachinesFile), "run on the hosts in file `F`"},
		{"host", "", joined(&s.Hosts), "run on the hosts in `LIST`, such as a,b:2"},
		{"ppn", "", positive(&s.RanksPerHost), "give each host `N` slots, whatever its own"},
		{"oversubscribe", "", on(&s.Oversubscribe), "do not warn of more ranks than slots"},
		{"launcher", "", text(&s.Launcher), "reach the hosts through `L`: ssh, or srun (the default in a Slurm allocation)"},
		{"ssh", "", text(&s.SSH), "log in with `CMD` HOST COMMAND in place of ssh"},
		{"parallel", "", positive(&s.Parallel), "log in to at most `N` hosts at once (default 32)"},
		{"iface", "MPJ_IFACE", checked(&s.Iface, parseInterfaces), "between hosts, use only the interfaces or prefixes in `LIST`, such as eth0,10.1.0.0/16"},
		{"ports", "MPJ_PORTS", checked(&s.Ports, parsePorts), "listen only on the ports in `RANGE`, such as 40000-40099"},
		{"tls", "MPJ_TLS", onOff(func(on bool) { s.MustEncrypt, s.Plaintext = on, !on }), "encrypt between hosts (the default); -tls=false is for a network that you trust"},

		{"wdir", "", text(&s.Dir), "run in the working directory `DIR`"},
		{"x", "", list(&s.Env), "pass the environment variable `NAME[=VALUE]`; may be repeated"},
		{"files", "", list(&s.Files), "ship the files and directories in `LIST` to the working directory; may be repeated"},
		{"tag-output", "", on(&s.TagOutput), "begin each line of output with its rank"},

		{"check", "MPJ_CHECK", on(&s.Check), "fail the job on a misuse of MPI or a deadlock, and say where it is"},
		{"timeout", "", parsed(&s.Timeout, units.Duration), "end the job after the time `D`, such as 90s or 2h"},
		{"", "MPJ_JOIN_TIMEOUT", parsed(&s.JoinTimeout, parseLimit), ""},
		{"grace", "MPJ_GRACE", parsed(&s.Grace, parseGrace), "give ranks the time `D` to finish after SIGTERM (default 10s) or a failure (default 500ms)"},
		{"heartbeat", "MPJ_HEARTBEAT", parsed(&s.Heartbeat, units.Duration), "take a process or host for dead after the silence `D`; 0 for never (default 15s)"},
		{"survive", "MPJ_SURVIVE", on(&s.Survive), "go on without ranks that die, and succeed if the others recover"},
		{"respawn", "", parsed(&s.Respawn, parseCount), "under -survive, replace up to `N` dead processes; their ranks wait for a Grow"},
		{"restarts", "", parsed(&s.Restarts, parseCount), "start the job again if it fails, up to `N` times"},
		{"race", "", on(&s.Race), "build the program with the race detector, and fail the job on a data race"},
		{"trace", "", name(&s.Trace), "write a timeline of every rank's calls, for Perfetto, to the JSON file `F`"},
		{"trace-limit", "", positive(&s.TraceLimit), "put at most `N` calls in the trace (default 1000000)"},
		{"report", "", name(&s.Report), "write a summary of time and traffic to the HTML file `F`"},
		{"cpuprofile", "", name(&s.CPUProfile), "write one CPU profile of all processes, with ranks as labels, to the file `F`"},
		{"status", "", parsed(&s.Status, parseStatusAddress), "serve a live page, JSON and metrics of the job at `ADDR`: a port on loopback (0 for any), or HOST:PORT"},
		{"dry-run", "", on(&s.DryRun), `print "rank host instance" for each rank, and start nothing`},
		{"v", "", on(&s.Verbose), "tell of each step of the launch"},
		{"allow-run-as-root", "", on(new(bool)), "nothing: root needs no permission"},
		{"version", "", on(&s.Version), "print the version"},
	}
}
