//go:build unix

package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/runtime/settings"
)

func TestBadUsage(t *testing.T) {
	t.Parallel()
	bad := write(t, filepath.Join(t.TempDir(), "machines"), "a\n\nb slots=many\n")
	for args, want := range map[string]string{
		"-np 0 x":                         "at least 1",
		"-np many x":                      "whole number",
		"-np 99999999999 x":               "from 1 to 16777216",
		"-np 5000 -dev niodev x":          "the most is 4096",
		"-np":                             "-np needs a value",
		"-np 2":                           "no program is named",
		"-instance 2 x":                   "did you mean -instances?",
		"-device niodev x":                "did you mean -dev?",
		"-frobnicate x":                   "mpjrun -h",
		"-dev tcp x":                      "choose one of hybdev, smpdev, ",
		"-net smpdev x":                   "unknown network device",
		"-dev niodev -instances 2 x":      "only hybdev has instances",
		"-dev multicore -net niodev x":    "only hybdev has a network device",
		"-dev smpdev -host a,b x":         "smpdev runs on one host",
		"-host -oProxyCommand=x x":        "is not a host name",
		"-host a -machinesfile m x":       "give one of them",
		"-machinesfile " + bad + " x":     "line 3: slots must be a whole number",
		"-machinesfile /no/such/file x":   "cannot read the machines file",
		"-psl lots x":                     "such as 65536, 64K",
		"-budget 0 x":                     "at least 1 byte",
		"-timeout soon x":                 "such as 500ms",
		"-ports 9-1 x":                    "range of ports",
		"-iface 10.0.0.0/99 x":            "neither an interface",
		"-bind socket x":                  "core, numa or none",
		"--map-by node x":                 "another launcher's: use -ppn",
		"-genv A b x":                     "use -x NAME",
		"-grace soon x":                   "such as 500ms",
		"-launcher rsh x":                 "choose ssh or srun",
		"-launcher srun x":                "no Slurm allocation",
		"-launcher srun -ssh ssh x":       "uses no ssh",
		"-ssh 'ssh x":                     "closed quotes",
		"./no-such-program":               "cannot find ./no-such-program",
		"../../go.mod":                    "not executable",
		"-files no-such-file " + app + "": "-files: .*no such file",
	} {
		launched(t, strings.Fields(args)...).ends(2, "mpjrun: .*"+strings.ReplaceAll(want, "?", `\?`)+".*")
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	launched(t, "-h").ends(0, "").printed("-machinesfile F ", 1)
	launched(t, "-version").ends(0, "").printed("mpjrun ", 1)
	launched(t).ends(2, "(?s)usage: mpjrun.*")
}

func TestDryRun(t *testing.T) {
	t.Parallel()
	machines := write(t, filepath.Join(t.TempDir(), "machines"), "w.1.test:2 instances=2\r\nW.2.test")
	for _, c := range []struct{ args, env, want, warning string }{
		{args: "-np 3 -instances 2", want: "0 localhost 0,1 localhost 0,2 localhost 1"},
		{args: "-host a:2,b:3 -instances all", want: "0 a 0,1 a 1,2 b 0,3 b 1,4 b 2"},
		{args: "-n 2 -dev niodev", want: "0 localhost 0,1 localhost 1"},
		{args: "-hostfile " + machines, want: "0 w.1.test 0,1 w.1.test 1,2 w.2.test 0"},
		{args: "-host a,b:2 -np 4", want: "0 a 0,1 b 0,2 b 0,3 b 0", warning: "mpjrun: warning: 4 ranks on 3 slots.*"},
		{env: "SLURM_JOB_NODELIST=n[09-10] SLURM_TASKS_PER_NODE=2,1", want: "0 n09 0,1 n09 0,2 n10 0"},
		{args: "-H a,b -ppn 2 --allow-run-as-root", want: "0 a 0,1 a 0,2 b 0,3 b 0"},
		{args: "-f " + machines + " -npernode 1", want: "0 w.1.test 0,1 w.2.test 0"},
		{args: "-hosts a:1 -np 2 --oversubscribe", want: "0 a 0,1 a 0"},
		{args: "-np 1 -x NO_SUCH_VARIABLE", want: "0 localhost 0", warning: "mpjrun: warning: -x NO_SUCH_VARIABLE passes nothing.*"},
		{args: "-np 1 ./a : -np 2", want: "0 localhost 0", warning: `mpjrun: warning: mpjrun runs one program, so ":" .* arguments of ./a.*`},
		{env: "SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=1 SLURM_JOB_CPUS_PER_NODE=1(x2)", want: "0 n1 0,1 n2 0"},
		{env: "PBS_NODEFILE=" + machines, args: "-np 1", want: "0 w.1.test 0"},
		{env: "PBS_NODEFILE=" + machines, args: "-host a", want: "0 a 0"},
	} {
		cmd := command(strings.Fields("-dry-run " + c.args + " ./no-such-program")...)
		j := start(t, withEnv(cmd, strings.Fields(c.env)...)).ends(0, c.warning+mayNotKnow)
		if want := strings.ReplaceAll(c.want, ",", "\n") + "\n"; j.stdout.String() != want {
			t.Errorf("want %q: %v", want, j)
		}
	}
}

// mayNotKnow matches the line that -dry-run adds where the verdict could change the plan.
const mayNotKnow = `(\n?mpjrun: -dry-run does not read the program.*)?`

// The placements were recorded from the first release, and must never change.
func TestStoredMachinesFilesPlaceAsBefore(t *testing.T) {
	t.Parallel()
	table, err := os.ReadFile("testdata/machines/placements.tsv")
	must(err)
	for row := range strings.Lines(string(table)) {
		args, want, _ := strings.Cut(row, "\t")
		j := launched(t, strings.Fields("-dry-run -machinesfile testdata/machines/"+args)...).ends(0, `(mpjrun: warning: \d+ ranks on .*)?`+mayNotKnow)
		if strings.ReplaceAll(j.stdout.String(), "\n", ",")+"\n" != want {
			t.Errorf("want %s: %v", want, j)
		}
	}
}

func TestReferenceListsEverything(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference.md")
	must(err)
	flagsFor(new(settings.Settings)).VisitAll(func(f *flag.Flag) {
		if !regexp.MustCompile("`-" + f.Name + "[ =`]").Match(page) {
			t.Errorf("docs/reference.md lacks -%s", f.Name)
		}
	})
	variable := regexp.MustCompile(`[^.]\b((?:MPJ|SHMEM|SLURM|PBS|LSB|PMIX?|OMPI|PALS)_[A-Z_]+)\b|(?:Getenv|LookupEnv)\("(\w+)"`) // but not C.MPJ_SUM
	forSrun := regexp.MustCompile(`(?s)var stepVariables = .*?}`)                                                                 // only hidden from srun
	notProduct := []string{".git", "benchmarks", "examples", "testdata", "testenv"}
	forTests, err := os.ReadFile("../../CONTRIBUTING.md")
	must(err)
	page = append(page, forTests...)
	must(filepath.WalkDir("../..", func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(notProduct, entry.Name()) {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		source = forSrun.ReplaceAll(source, nil)
		for _, m := range variable.FindAllStringSubmatch(string(source), -1) {
			if name := m[1] + m[2]; !strings.Contains(string(page), "`"+name+"`") {
				t.Errorf("docs/reference.md lacks %s, of %s", name, path)
			}
		}
		return err
	}))
}
