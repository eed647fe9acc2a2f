package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/xdev"
)

// A Judge reads the program in a Go binary. Built is nil unless we have just built that.
// An error says why the program cannot be read.
type Judge func(ctx context.Context, binary string, built *Build) (Verdict, error)

// A Build holds the arguments of a go build.
type Build struct {
	Dir, Source string
	Flags, Env  []string
}

// A Verdict names writes to what the ranks of a process would share. It is empty if there are none.
type Verdict struct {
	Possible string // one that they may make
	Plain    string // one that mpjvet reports
}

// sharing reports whether the plan has ranks in one process by default, and whether by the user's order.
func (j *job) sharing() (byDefault, byOrder bool) {
	for _, n := range j.plan.Nodes {
		if j.plan.Starts[n.First+n.Count]-j.plan.Starts[n.First] == n.Count {
			continue
		}
		if n.Instances == 0 && j.series.device.Device == device.Hybrid {
			byDefault = true
		} else {
			byOrder = true
		}
	}
	return byDefault, byOrder
}

// needsVerdict reports whether this start or a restart on fewer hosts could put ranks in one process.
func (j *job) needsVerdict() bool {
	byDefault, byOrder := j.sharing()
	mayShareLater := j.config.Restarts > 0 && len(j.series.hosts) > 1 && j.series.np > 1 && j.series.device.Device == device.Hybrid && j.config.Instances == 0
	return j.config.judge != nil && (byDefault || byOrder || mayShareLater)
}

// verdictOn reads the program as it is built for a platform, in the file at path.
func (p *program) verdictOn(path, platform string) (Verdict, error) {
	if !examine(path).agent {
		return Verdict{}, errors.New("it is a wrapper, or does not import this release of MPJ Go")
	}
	var built *Build
	if p.path == "" {
		var err error
		if built, err = p.buildFor(platform); err != nil {
			return Verdict{}, err
		}
	}
	return p.job.config.judge(p.job.starting, path, built)
}

// settle gives each rank a process, unless the verdict or the user says otherwise.
// Unread is why there is no verdict. An error means that the job must not start.
func (j *job) settle(v Verdict, unread error) error {
	if err := j.starting.Err(); err != nil {
		return err
	}
	why := v.Possible
	if unread != nil {
		why = fmt.Sprintf("%s cannot be read: %v", j.config.Command[0], unread)
	}
	if why == "" {
		j.log("the verdict: no rank can write a variable that ranks share")
		return nil
	}
	j.log("the verdict: %s", why)
	byDefault, byOrder := j.sharing()
	if byOrder && v.Plain != "" {
		return plainWriteError(v)
	}
	s := j.series
	if s.instances == 0 {
		s.instances = xdev.MaxRanks
	}
	if !byDefault {
		return nil
	}
	plan, err := s.place(s.hosts)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(plan.Nodes, func(n hosts.Node) bool { return n.Count > maxProcesses }); i >= 0 {
		return fmt.Errorf("each rank needs a process, since %s; but %s would have %d, and the most is %d: mend that, or use more hosts",
			why, plan.Nodes[i].Name, plan.Nodes[i].Count, maxProcesses)
	}
	j.output.say("each rank gets a process, since " + why)
	return j.place(plan)
}

func plainWriteError(v Verdict) error {
	return fmt.Errorf("%s, which the ranks in a process would share: declare it inside the body, "+
		"give each rank a process with -dev hybdev -instances all, or mark a write that is meant with //mpjvet:ignore", v.Plain)
}

// readProgram does what comes before the first start, if the verdict is needed.
func (j *job) readProgram() {
	if !j.findFiles() {
		return
	}
	p := j.program
	var path string
	var v Verdict
	var unread error
	if p.path != "" || j.slurm == nil && slices.ContainsFunc(j.plan.Nodes, func(n hosts.Node) bool { return n.Local() }) {
		if path, unread = p.local(); unread != nil {
			return // the job has failed
		}
	} else if path, unread = p.compile(ours); unread != nil { // the hosts may be of another kind
		unread = errors.New("it does not build for this machine")
	}
	if unread == nil {
		v, unread = p.verdictOn(path, ours)
	}
	if err := j.settle(v, unread); err != nil {
		j.refuse(err)
	}
}

// checkPlatform holds a build for another platform, which may have other files, to the plan that is settled.
func (p *program) checkPlatform(path, platform string) error {
	if platform == ours || !p.job.needsVerdict() {
		return nil
	}
	v, err := p.verdictOn(path, platform)
	switch byDefault, byOrder := p.job.sharing(); {
	case byOrder && v.Plain != "":
		return plainWriteError(v)
	case byDefault && err != nil:
		return fmt.Errorf("it cannot be read: %w: run with -instances all", err)
	case byDefault && v.Possible != "":
		return fmt.Errorf("there %s: run with -instances all", v.Possible)
	}
	return nil
}
