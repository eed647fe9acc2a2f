package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"
)

// aliases holds the names that other launchers have for our flags.
var aliases = map[string]string{
	"n": "np", "hostfile": "machinesfile", "machinefile": "machinesfile", "f": "machinesfile",
	"H": "host", "hosts": "host", "npernode": "ppn",
}

// foreignFlags says what to do in place of the other flags of Open MPI, Hydra and MPJ Express.
var foreignFlags = []struct{ names, advice string }{
	{"c", "use -np"},
	{"N pernode perhost", "use -ppn"},
	{"map-by rank-by npersocket bynode byslot bycore nolocal", "use -ppn or a machines file to place ranks, and -instances for the processes of a host"},
	{"rankfile rf default-hostfile", "use -machinesfile"},
	{"bind-to bind-to-core bind-to-socket binding cpu-set cpu-list cpus-per-proc cpus-per-rank use-hwthread-cpus membind", "use -bind core or -bind numa"},
	{"env genv envlist genvlist envall genvall", "use -x NAME or -x NAME=VALUE for each variable"},
	{"wd", "use -wdir"},
	{"l prepend-rank prepend-pattern output", "use -tag-output"},
	{"output-filename outfile-pattern errfile-pattern merge-stderr-to-stdout", "use -tag-output, and the shell's redirections"},
	{"preload-files src", "use -files"},
	{"s preload-binary", "drop it, as mpjrun always ships the program"},
	{"bootstrap rmk", "use -launcher"},
	{"launcher-exec bootstrap-exec", "use -ssh"},
	{"display-map display-allocation display report-bindings print-rank-map do-not-launch", "use -dry-run to see where ranks go"},
	{"verbose d debug", "use -v"},
	{"V info", "use -version"},
	{"mca gmca omca prtemca pmixmca tune", "use -dev, -iface, -ports or -psl; for nativedev, give it in -mpirun"},
	{"prefix noprefix", "drop it, as hosts need nothing installed"},
	{"app configfile", "mpjrun runs one program: to run several, use a wrapper that looks at MPJ_PROCESS"},
	{"stdin", "drop it, as standard input always goes to rank 0"},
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
	for _, foreign := range foreignFlags {
		if slices.Contains(strings.Fields(foreign.names), unknown) {
			return fmt.Sprintf("unknown flag -%s, which is another launcher's: %s", unknown, foreign.advice)
		}
	}
	best, bestDistance := "", min(len(unknown)/2, 2)+1
	flags.VisitAll(func(f *flag.Flag) {
		if d := distance(strings.ToLower(unknown), f.Name); d < bestDistance {
			best, bestDistance = f.Name, d
		} else if best == "" && len(f.Name) > 2 && len(unknown) > 2 && (strings.HasPrefix(unknown, f.Name) || strings.HasPrefix(f.Name, unknown)) {
			best = f.Name
		}
	})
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
