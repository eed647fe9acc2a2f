//go:build unix

package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

var excuses = []excuse{
	{regexp.MustCompile(`^go test \./\.\.\.\n`), "it is what runs this test"},
	{regexp.MustCompile(`^sudo apt-get install `), "it changes the machine"},
	{regexp.MustCompile(`^srun `), "it needs Slurm's daemons"},
	{regexp.MustCompile(`^go run -C benchmarks/compare \. *(#.*)?\n`), "it takes minutes; that module's long test runs each suite once"},
}

const (
	inClone  = `cd "$ROOT"`
	buildApp = "go build -o app ."
	sums     = `^\d+ ranks add up to \d+$`
	// Debian gives the plain names of the launchers to one of the two libraries.
	useMPICH     = `mpiexec() { mpiexec.mpich "$@"; }; `
	useOpenMPI   = `mpirun() { mpirun.openmpi --oversubscribe "$@"; }; `
	copyExamples = `cp -R "$ROOT/examples" .`
	// delve is the environment that .ci/run makes for it.
	delve = "delve-1.26.0"
)

var recipes = []recipe{
	{"docs/restarting.md", "mpjrun -np 4 -restarts", session{before: copyExamples, want: "4 ranks: .* verified$"}.test},
	{"docs/restarting.md", "func Test", func(t *testing.T, b block) {
		testenv.Long(t)
		s := inModule(t, readmeProgram().text)
		write(t, filepath.Join(s.dir, "main_test.go"), surround("recovery_test.go", b))
		s.prints("go test -v . | grep -c '^--- PASS'", "1\n")
	}},
	{"docs/surviving.md", "mpjrun -np 4 -instances", session{before: copyExamples, want: "^3 ranks go back to step 400$|^3 of 4 .* verified$", times: 2}.test},

	{"docs/surviving.md", "package main", func(t *testing.T, b block) {
		inModule(t, b.text).prints("mpjrun -survive -np 4 -instances all main.go 2>/dev/null", b.output)
	}},
	{"docs/growing.md", "mpjrun -np 4 -instances", session{before: copyExamples, want: "^4 ranks again at step 120$|^4 identical .* verified$", times: 2}.test},
	{"docs/growing.md", "package main", func(t *testing.T, b block) {
		inModule(t, b.text).prints("mpjrun -survive -respawn 2 -np 4 -instances all main.go 2>/dev/null", b.output)
	}},
	{"README.md", "go run ./cmd/mpjrun", session{before: inClone, want: "8 ranks: .* verified$"}.test},
	{"README.md", "go install", session{before: inClone, after: `ls "$GOBIN" "$MPJ/go.mod"`, want: `^mpj(run|vet)$`, times: 2}.test},
	{"README.md", "go mod init", session{before: "MPJ=$ROOT; rm go.mod go.sum", want: "^4 ranks add up to 6$"}.test},
	{"README.md", "GOPROXY=off go get -tool", session{
		// No mpjrun in PATH may stand in for the tool.
		before: `rm go.mod go.sum; go mod init demo; go mod edit -replace ` + module + `="$ROOT"; go mod tidy; ln -s /bin/false "$GOBIN/mpjrun"`,
		want:   "^4 ranks add up to 6$",
	}.test},

	{"CONTRIBUTING.md", "go test", notRun("these are the checks of .ci/run, and the first runs this test")},
	{"CONTRIBUTING.md", "scripts/api.sh", notRun("it downloads apidiff; .ci/run runs the check")},
	{"CONTRIBUTING.md", "scripts/release.sh", notRun("five platforms take minutes to compile; TestRelease builds one")},

	{"benchmarks/README.md", "sudo apt-get", session{
		before: inClone, replace: []string{" process tcp", " -out= -rounds 1 -time 1ms process tcp", " sweep", " -out= -rounds 1 -time 1ms sweep"},
		needs: []string{"mpicc.openmpi", "mpicc.mpich"}, want: `(?s)pingpong.*bcast.*`,
	}.test},

	{"benchmarks/README.md", "go run ./benchmarks/files", session{
		before: inClone, needs: []string{"mpicc.mpich"}, cluster: true, want: `^mpich +\d|^BenchmarkScale.* s-cached|^ok\s.*/gmdev\s`, times: 3,
		replace: []string{
			"-np 2", "-np 2 -n 16 -rounds 1 -only mpich",
			"Scale -benchtime 3x", "Scale/=4$ -benchtime 1x",
			"AgainstTCP -benchtime 15x", "AgainstTCP/8B/median -benchtime 1x",
		},
	}.test},

	{"docs/buffers.md", "column, err", fragment("column.go", "[1 4]\n")},
	{"docs/buffers.md", "var p Particle", fragment("masses.go", "[0.5 1.5]\n")},
	{"docs/buffers.md", "data, err", fragment("pack.go", "[7 8] [0 3]\n")},

	{"docs/clusters.md", "printf", session{before: "rm machines", cluster: true, want: "^8 ranks add up to 28$"}.test},
	{"docs/clusters.md", "# A line has one host", func(t *testing.T, b block) {
		s := newTerminal(t, t.TempDir())
		write(t, filepath.Join(s.dir, "machines"), b.text)
		s.prints("mpjrun -dry-run -machinesfile machines ./app 2>/dev/null | cut -d' ' -f2 | uniq -c | xargs", "2 node1 4 node2 4 node3 1 node4 4 10.0.0.5 4 fd00::6\n")
	}},
	{"docs/clusters.md", "mpiexec", session{
		before: useMPICH + buildApp, needs: []string{"mpiexec.mpich"}, cluster: true, want: "^(8|64) ranks add up to (28|2016)$", times: 2,
	}.test},
	{"docs/clusters.md", "export MPJ_RENDEZVOUS", session{
		before: buildApp + `; on() { ssh "$1" "cd '$PWD'; env $(env | grep ^MPJ_ | xargs) ./app"; }`,
		replace: []string{
			"node0:", "$NODE0:", "...", "0123456789abcdef",
			"./app    # on node0", "on node0 &", "./app    # on node1", "on node1; wait $!",
		},
		cluster: true, want: "^32 ranks add up to 496$",
	}.test},

	{"docs/debugging.md", "mpjrun: deadlock", notRun("a report")},
	{"docs/debugging.md", "mpjrun -check", session{before: buildApp, want: sums}.test},
	{"docs/debugging.md", "mpjrun: rank 0", notRun("a report")},
	{"docs/debugging.md", "go build -gcflags", func(t *testing.T, b block) {
		testenv.Long(t)
		dlv := testenv.Program(t, filepath.Join(os.Getenv("MPJ_TEST_CONDA"), delve, "bin", "dlv"))
		blocks := blocksOf("docs/debugging.md")
		typed := blocks[slices.Index(blocks, b)+1].text
		session{
			before: "ln -s '" + dlv + `' "$GOBIN"`, replace: []string{"./app\n", "./app <<'END'\n" + typed + "END\n"}, cluster: true,
			want: `(?s)Breakpoint 1 set.*"rank":"2"\n\[1 goroutines\]\n\(dlv\) 6\n.*4 ranks add up to 6`,
		}.test(t, b)
	}},
	{"docs/debugging.md", "break ", notRun("it is typed at the prompt of the block before it")},

	{"docs/files.md", "mpjrun", session{before: copyExamples, want: `^resuming after step 1000\n.* 3 ranks: .* verified$`}.test},
	{"docs/files.md", "package main\n\nimport (\n\t\"fmt\"\n\t\"path/filepath\"", func(t *testing.T, b block) {
		inModule(t, b.text).prints(buildApp+"; "+mpjrun()+" -np 4 ./app >/dev/null; "+mpjrun()+" -np 3 ./app", b.output)
	}},
	{"docs/files.md", "package main\n\nimport (\n\t\"bytes\"", func(t *testing.T, b block) {
		const write = `printf 'id,town\r\n1,Rome\r\n2,"Bern,\nBE"\r\n3,Rome\r\n4,Oslo\r\n' >in.csv; `
		inModule(t, b.text).prints(write+buildApp+"; "+mpjrun()+" -np 3 ./app; cat out.csv", "id,town\n2,\"Bern,\nBE\"\n4,Oslo\n1,Rome\n3,Rome\n")
	}},

	{"docs/embedding.md", "package main", func(t *testing.T, b block) {
		s := inModule(t, b.text)
		s.command = netns.New(t, 1).Head.Command // where its port is free
		s.prints("go run main.go", b.output)
	}},

	{"docs/devices.md", "mpjrun", session{before: buildApp, cluster: true, want: "^8 ranks add up to 28$", times: 2}.test},

	{"docs/kubernetes.md", "docker build", notRun("it needs Docker and a cluster; cmd/mpjrun's TestKubernetes builds the binary and applies the manifests")},

	{"docs/mixed.md", "sudo apt-get", session{before: useOpenMPI + copyExamples, needs: []string{"mpirun.openmpi"}, cluster: true, want: "^the centre is at 25.0 degrees"}.test},

	{"docs/nativedev.md", "sudo apt-get", session{before: copyExamples, needs: []string{"mpirun.openmpi"}, cluster: true, want: "^hello from rank", times: 4}.test},
	{"docs/nativedev.md", "go build", session{before: useOpenMPI + copyExamples, needs: []string{"mpirun.openmpi"}, cluster: true, want: "^hello from rank", times: 4}.test},
	{"docs/nativedev.md", "handle, err", func(t *testing.T, b block) {
		testenv.Long(t)
		testenv.Program(t, "mpiexec.mpich")
		s := inModule(t, surround("native.go", b))
		s.command = netns.New(t, 1).Head.Command // Hydra listens on every address
		s.prints("mpjrun -np 2 -dev nativedev -mpi mpich .", "C sees 2 ranks\n")
	}},

	{"docs/one-sided.md", "shmem.Main", fragment("shmem.go", "")},
	{"docs/one-sided.md", "win, err", fragment("window.go", "")},

	{"docs/profiling.md", "mpjrun -np 8 -status", session{
		before: copyExamples, cluster: true, replace: []string{"100000", "10 2>&1"}, want: `^mpjrun: status at http://127\.0\.0\.1:8080/\?token=\w+$`,
	}.test},
	{"docs/profiling.md", "mpjrun -np 8 -report", session{
		before: copyExamples, after: `grep -l '<html' out.html; grep -l traceEvents out.json; ls cpu.prof`, want: `^(out\.html|out\.json|cpu\.prof)$`, times: 3,
	}.test},
	{"docs/profiling.md", "end := world.Region", func(t *testing.T, b block) {
		inModule(t, surround("profile.go", b)).run("mpjrun -np 2 -report out.html .; grep -q '>exchange<td>2<' out.html")
	}},
	{"docs/profiling.md", "go tool pprof", func(t *testing.T, b block) {
		profiled := surround("profile.go", blocksOf("docs/profiling.md")[1])
		session{program: profiled, before: "mpjrun -np 4 -instances 2 -cpuprofile cpu.prof . -work 1s", want: `(?s)rank: Total.*main\.work`}.test(t, b)
	}},

	{"docs/reference.md", "mpjrun [flags]", notRun("a synopsis")},

	{"docs/shared-variables.md", "var rank int", func(t *testing.T, b block) {
		inModule(t, surround("shared.go", b)).prints("mpjrun -np 2 . 2>&1",
			"mpjrun: each rank gets a process, since a rank may write the package-level variable rank (main.go:13)\n")
	}},
	{"docs/shared-variables.md", "go vet", func(t *testing.T, b block) {
		wrong := surround("shared.go", blocksOf("docs/shared-variables.md")[0])
		session{
			program: wrong, before: `go install -C "$ROOT" ./cmd/mpjvet`, replace: []string{"./...", "./... || echo refused"},
			want: `main\.go:\d+:.*\brank\b.*\nrefused`,
		}.test(t, b)
	}},
	{"docs/shared-variables.md", "mpjrun -race", session{before: "mkdir app; mv main.go app", needs: []string{"gcc"}, want: sums}.test},

	{"docs/tutorial.md", "mpjrun -np 4 main.go", session{want: sums}.test},
	{"docs/tutorial.md", "mpjrun -np 4 -instances", session{cluster: true, want: sums, times: 2}.test},
}
