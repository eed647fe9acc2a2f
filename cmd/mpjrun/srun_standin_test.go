//go:build unix

package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// srunMain stands in for srun inside an allocation, as srun(1) and slurm.conf(5) of Slurm 22.05
// describe it. It refuses what Slurm would refuse, block on, or run otherwise than
// as one task on each whole node, with plain streams. From Slurm's source it has that
// output is held until a newline, and that SIGTERM kills the step.
//
// STANDIN_<node>, or else STANDIN_ANY, holds the node's component, its home, and the command that enters it.
// STANDIN_SITE is a folder for what all runs share. It also gets a copy of all input and output, as an eavesdropper would.
func srunMain() {
	options, command := parseSrunOptions(os.Args[1:])
	list := options["nodelist"]
	if strings.Contains(list, "/") {
		text, err := os.ReadFile(list)
		must(err)
		list = strings.Join(strings.Fields(string(text)), ",")
	}
	names := strings.Split(list, ",")
	checkStep(options, len(names))
	site := os.Getenv("STANDIN_SITE")
	callController(site)
	takePorts(site, 3+2*((len(names)+47)/48))
	overheard, err := os.OpenFile(site+"/overheard", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(err)

	var tasks []*exec.Cmd
	for _, name := range names {
		tasks = append(tasks, standinTask(name, options, command))
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	var running sync.WaitGroup
	inputs := []io.WriteCloser{overheard}
	for i, task := range tasks {
		in, err := task.StdinPipe()
		must(err)
		out, err := task.StdoutPipe()
		must(err)
		must(task.Start())
		must(os.WriteFile(site+"/task-"+names[i], fmt.Append(nil, task.Process.Pid), 0o600))
		inputs = append(inputs, in)
		running.Go(func() {
			for lines := bufio.NewReaderSize(out, 1024); ; {
				line, _ := lines.ReadSlice('\n') // a full buffer is passed on too
				if _, err := io.MultiWriter(os.Stdout, overheard).Write(line); err != nil || len(line) == 0 {
					break
				}
			}
			if err := task.Wait(); err != nil {
				fmt.Fprintf(os.Stderr, "srun: error: %s: task %d: %v\n", names[i], i, err)
			}
		})
	}
	go broadcast(os.Stdin, inputs)
	go func() {
		<-signals
		for _, task := range tasks {
			_ = task.Process.Kill() // it may have exited
		}
	}()
	running.Wait()
	status := 0
	for _, task := range tasks {
		status = max(status, task.ProcessState.ExitCode())
	}
	os.Exit(status)
}

func standinTask(name string, options map[string]string, command []string) *exec.Cmd {
	node := strings.Fields(cmp.Or(os.Getenv("STANDIN_"+name), os.Getenv("STANDIN_ANY")))
	if len(node) == 0 {
		srunRefuses("Task launch for StepId=1.5 failed on node %s: Communication connection failure", name)
	}
	if node[0] != options["het-group"] {
		srunRefuses("Unable to create step: Requested node configuration is not available")
	}
	task := exec.Command(node[2], append(node[3:], command...)...)
	task.Env = []string{}
	if options["export"] == "ALL" {
		task.Env = os.Environ()
	}
	task.Env = append(task.Env, "HOME="+node[1], "XDG_CACHE_HOME=", "SLURM_STEP_NUM_TASKS="+options["ntasks"], "SLURM_STEP_ID=5", "SLURMD_NODENAME="+name)
	task.Stderr, task.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	return task
}

// broadcast copies from to all, of which the first stays open.
func broadcast(from io.Reader, all []io.WriteCloser) {
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		for i, to := range all {
			_, _ = to.Write(buf[:n]) // a task may have exited
			if err != nil && i > 0 {
				to.Close()
			}
		}
		if err != nil {
			return
		}
	}
}

// The site's limits: a SrunPortRange of the size that the manual suggests, and rl_enable's defaults.
const (
	sitePorts      = 1000
	burstOfCalls   = 30
	callsPerSecond = 2
	callsPerStep   = 3 // to look the job up, to create the step, and to complete it
)

// callController spends a step's calls from the user's bucket. Slurm would make srun wait for them.
func callController(site string) {
	bucket, err := os.OpenFile(site+"/calls", os.O_CREATE|os.O_RDWR, 0o600)
	must(err)
	defer bucket.Close()
	must(syscall.Flock(int(bucket.Fd()), syscall.LOCK_EX))
	var fullAt int64                  // when the bucket will be full again
	_, _ = fmt.Fscan(bucket, &fullAt) // a new one is full
	now, perCall := time.Now().UnixNano(), int64(time.Second/callsPerSecond)
	if fullAt = max(fullAt, now) + callsPerStep*perCall; fullAt-now > burstOfCalls*perCall {
		srunRefuses("RPC rate limited")
	}
	_, err = bucket.WriteAt(fmt.Append(nil, fullAt), 0)
	must(err)
}

// takePorts holds n of the site's ports until this process exits. Each is a lock on one byte of a file.
func takePorts(site string, n int) {
	fd, err := syscall.Open(site+"/ports", syscall.O_CREAT|syscall.O_RDWR|syscall.O_CLOEXEC, 0o600)
	must(err)
	for port := int64(0); n > 0; port++ {
		if port == sitePorts {
			srunRefuses("all ports in SrunPortRange are exhausted")
		}
		if syscall.FcntlFlock(uintptr(fd), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK, Start: port, Len: 1}) == nil {
			n--
		}
	}
}

func srunRefuses(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "srun: error: "+format+"\n", args...)
	os.Exit(1)
}

// srunOptions gives some of srun's options: the form of the value, and the variables that set it if no argument does.
var srunOptions = map[string]struct{ form, variables string }{
	"nodes":            {`\d+(-\d+)?`, "SLURM_JOB_NUM_NODES SLURM_NNODES"},
	"ntasks":           {`\d+`, "SLURM_NTASKS SLURM_NPROCS"},
	"nodelist":         {`.+`, ""},
	"kill-on-bad-exit": {`0|1`, "SLURM_KILL_BAD_EXIT"},
	"wait":             {`\d+`, "SLURM_WAIT"},
	"no-kill":          {``, "SLURM_NO_KILL"},
	"time":             {`.+`, "SLURM_TIMELIMIT"},
	"het-group":        {`\d+`, ""},
	"job-name":         {`\S+`, "SLURM_JOB_NAME"},
	"overlap":          {``, "SLURM_OVERLAP"},
	"mem":              {`\d+[KMGT]?`, "SLURM_MEM_PER_NODE"},
	"cpu-bind":         {`none|cores|threads|sockets`, "SLURM_CPU_BIND"},
	"mpi":              {`none|pmi2|pmix`, "SLURM_MPI_TYPE"},
	"export":           {`ALL|NONE`, "SLURM_EXPORT_ENV SRUN_EXPORT_ENV"},
	"ntasks-per-node":  {`\d+`, "SLURM_NTASKS_PER_NODE"},
	"cpus-per-task":    {`\d+`, "SRUN_CPUS_PER_TASK SLURM_CPUS_PER_TASK"}, // the second before 22.05
	"gpus":             {`\d+`, "SLURM_GPUS"},
	"gpus-per-task":    {`\d+`, "SLURM_GPUS_PER_TASK"},
	"hint":             {`\w+`, "SLURM_HINT"},
	"exact":            {``, "SLURM_EXACT"},
	"exclusive":        {``, "SLURM_EXCLUSIVE"},
	"label":            {``, "SLURM_LABELIO"},
	"unbuffered":       {``, "SLURM_UNBUFFEREDIO"},
	"input":            {`.+`, "SLURM_STDINMODE SRUN_INPUT"},
	"output":           {`.+`, "SLURM_STDOUTMODE SRUN_OUTPUT"},
	"error":            {`.+`, "SLURM_STDERRMODE SRUN_ERROR"},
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

func checkStep(options map[string]string, nodes int) {
	want := map[string]string{
		"nodes": strconv.Itoa(nodes), "ntasks": strconv.Itoa(nodes), "ntasks-per-node": "1",
		"cpu-bind": "none", "mpi": "none", "mem": "0", "kill-on-bad-exit": "0", "wait": "0",
	}
	for name, value := range want {
		if options[name] != value {
			srunRefuses("--%s is %q", name, options[name])
		}
	}
	if _, overlaps := options["overlap"]; !overlaps && os.Getenv("SLURM_STEP_ID") != "" {
		srunRefuses("step creation temporarily disabled, retrying")
	}
	for name := range options {
		if want[name] == "" && !slices.Contains([]string{"nodelist", "het-group", "job-name", "overlap", "export", "no-kill"}, name) {
			srunRefuses("--%s would limit the step, or change its streams", name)
		}
	}
}
