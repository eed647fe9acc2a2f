//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// srunMain stands in for srun inside an allocation, as srun(1) of Slurm 22.05
// describes it. It refuses what Slurm would refuse, block on, or run otherwise than
// as one task with the whole node and plain streams. From Slurm's source it has that
// output is held until a newline, and that SIGTERM kills the step.
//
// STANDIN_<node> holds the node's component, its home, and the command that enters it.
func srunMain() {
	options, command := parseSrunOptions(os.Args[1:])
	node := strings.Fields(os.Getenv("STANDIN_" + options["nodelist"]))
	checkStep(options, node)

	task := exec.Command(node[2], append(node[3:], command...)...)
	task.Env = []string{}
	if options["export"] == "ALL" {
		task.Env = os.Environ()
	}
	task.Env = append(task.Env, "HOME="+node[1], "XDG_CACHE_HOME=", "SLURM_STEP_NUM_TASKS=1", "SLURM_STEP_ID=5")
	task.Stdin, task.Stderr = os.Stdin, os.Stderr
	task.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := task.StdoutPipe()
	must(err)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	must(task.Start())
	must(os.WriteFile(node[1]+"/task", fmt.Append(nil, task.Process.Pid), 0o600))
	go func() {
		<-signals
		must(task.Process.Kill())
	}()
	for lines := bufio.NewReaderSize(out, 1024); ; {
		line, _ := lines.ReadSlice('\n') // a full buffer is passed on too
		if _, err := os.Stdout.Write(line); err != nil || len(line) == 0 {
			break
		}
	}
	_ = task.Wait() // the state tells
	os.Exit(task.ProcessState.ExitCode())
}

func srunRefuses(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "srun: error: "+format+"\n", args...)
	os.Exit(1)
}

// srunOptions gives some of srun's options: the form of the value, and the variables that set it if no argument does.
var srunOptions = map[string]struct{ form, variables string }{
	"nodes":           {`\d+(-\d+)?`, "SLURM_JOB_NUM_NODES SLURM_NNODES"},
	"ntasks":          {`\d+`, "SLURM_NTASKS SLURM_NPROCS"},
	"nodelist":        {`[^/]+`, ""},
	"het-group":       {`\d+`, ""},
	"job-name":        {`\S+`, "SLURM_JOB_NAME"},
	"overlap":         {``, "SLURM_OVERLAP"},
	"mem":             {`\d+[KMGT]?`, "SLURM_MEM_PER_NODE"},
	"cpu-bind":        {`none|cores|threads|sockets`, "SLURM_CPU_BIND"},
	"mpi":             {`none|pmi2|pmix`, "SLURM_MPI_TYPE"},
	"export":          {`ALL|NONE`, "SLURM_EXPORT_ENV SRUN_EXPORT_ENV"},
	"ntasks-per-node": {`\d+`, "SLURM_NTASKS_PER_NODE"},
	"cpus-per-task":   {`\d+`, "SRUN_CPUS_PER_TASK SLURM_CPUS_PER_TASK"}, // the second before 22.05
	"gpus":            {`\d+`, "SLURM_GPUS"},
	"gpus-per-task":   {`\d+`, "SLURM_GPUS_PER_TASK"},
	"hint":            {`\w+`, "SLURM_HINT"},
	"exact":           {``, "SLURM_EXACT"},
	"exclusive":       {``, "SLURM_EXCLUSIVE"},
	"label":           {``, "SLURM_LABELIO"},
	"unbuffered":      {``, "SLURM_UNBUFFEREDIO"},
	"input":           {`.+`, "SLURM_STDINMODE"},
	"output":          {`.+`, "SLURM_STDOUTMODE"},
	"error":           {`.+`, "SLURM_STDERRMODE"},
}

func parseSrunOptions(args []string) (options map[string]string, command []string) {
	options = map[string]string{"het-group": "0", "export": "ALL"}
	for name, o := range srunOptions {
		for variable := range strings.FieldsSeq(o.variables) {
			if value, set := os.LookupEnv(variable); set {
				options[name] = value
			}
		}
	}
	for ; strings.HasPrefix(args[0], "-"); args = args[1:] {
		name, value, _ := strings.Cut(strings.TrimPrefix(args[0], "--"), "=")
		if o, known := srunOptions[name]; !known || !regexp.MustCompile(`^(`+o.form+`)$`).MatchString(value) {
			srunRefuses("unrecognized option %q", args[0])
		}
		options[name] = value
	}
	return options, args
}

func checkStep(options map[string]string, node []string) {
	if len(node) == 0 || node[0] != options["het-group"] {
		srunRefuses("Unable to create step: Requested node configuration is not available")
	}
	want := map[string]string{"nodes": "1", "ntasks": "1", "cpu-bind": "none", "mpi": "none", "mem": "0"}
	for name, value := range want {
		if options[name] != value {
			srunRefuses("--%s is %q", name, options[name])
		}
	}
	if _, overlaps := options["overlap"]; !overlaps && os.Getenv("SLURM_STEP_ID") != "" {
		srunRefuses("step creation temporarily disabled, retrying")
	}
	for name := range options {
		if want[name] == "" && !slices.Contains([]string{"nodelist", "het-group", "job-name", "overlap", "export"}, name) {
			srunRefuses("--%s would limit the step, or change its streams", name)
		}
	}
}
