package machines

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// errOtherNodes is returned for counts that are not those of the nodes.
var errOtherNodes = errors.New("the counts are of other nodes")

// FromSlurm returns the hosts of the Slurm allocation that getenv shows, or nil outside one.
func FromSlurm(getenv func(string) string) ([]Host, error) {
	var l list
	for group := 0; ; group++ {
		suffix := "_HET_GROUP_" + strconv.Itoa(group)
		if group == 0 && getenv("SLURM_JOB_NODELIST"+suffix) == "" {
			return slurmGroup(getenv, "")
		}
		hosts, err := slurmGroup(getenv, suffix)
		if err != nil {
			return nil, err
		}
		if hosts == nil {
			return l.hosts, nil
		}
		for _, h := range hosts {
			h.HetGroup = group
			if err := l.add(h); err != nil {
				return nil, err
			}
		}
	}
}

// slurmGroup reads the variables whose names end in suffix. Inside a job step,
// the counts of tasks are the step's, which may have fewer nodes than the job.
func slurmGroup(getenv func(string) string, suffix string) ([]Host, error) {
	nodes := getenv("SLURM_JOB_NODELIST" + suffix)
	for _, name := range []string{"SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"} {
		if counts := getenv(name + suffix); counts != "" && nodes != "" {
			if hosts, err := parseSlurm(nodes, counts); !errors.Is(err, errOtherNodes) {
				return hosts, describeSlurm(nodes, err)
			}
		}
	}
	hosts, err := parseSlurm(nodes, "")
	return hosts, describeSlurm(nodes, err)
}

func describeSlurm(nodes string, err error) error {
	if err != nil {
		return fmt.Errorf("the Slurm allocation %.80q: %w", nodes, err)
	}
	return nil
}

// parseSlurm reads a node list such as "a[01-03,7],b" and counts such as "2(x4),1".
func parseSlurm(nodes, counts string) ([]Host, error) {
	var l list
	for nodes != "" {
		end := 0
		for inside := false; end < len(nodes) && (inside || nodes[end] != ','); end++ {
			inside = nodes[end] == '[' || inside && nodes[end] != ']'
		}
		if err := expand(&l, "", nodes[:end]); err != nil {
			return nil, err
		}
		nodes = strings.TrimPrefix(nodes[end:], ",")
	}
	if counts == "" {
		return l.hosts, nil
	}
	next := 0
	for item := range strings.SplitSeq(counts, ",") {
		each, times, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		slots, err := count("tasks", each)
		n := 1
		if err == nil && repeated {
			n, err = count("a repeat", times)
		}
		if err != nil {
			return nil, err
		}
		for i := next; i < min(next+n, len(l.hosts)); i++ {
			l.hosts[i].Slots, l.hosts[i].Counted = slots, true
		}
		next += n
	}
	if next != len(l.hosts) {
		return nil, errOtherNodes
	}
	return l.hosts, nil
}

// expand adds every name that is prefix followed by a match of pattern.
func expand(l *list, prefix, pattern string) error {
	before, rest, ranged := strings.Cut(pattern, "[")
	if prefix += before; !ranged || len(prefix) > 255 {
		h, err := parseHost(prefix)
		if err != nil {
			return err
		}
		if h.Counted {
			return fmt.Errorf("%.80q is not a node's name", prefix)
		}
		if l.slots >= maxHosts {
			return fmt.Errorf("more than %d hosts", maxHosts)
		}
		return l.add(h)
	}
	ranges, after, closed := strings.Cut(rest, "]")
	if !closed {
		return errors.New("a bracket is not closed")
	}
	for item := range strings.SplitSeq(ranges, ",") {
		low, high, isRange := strings.Cut(item, "-")
		if !isRange {
			high = low
		}
		first, err1 := strconv.ParseUint(low, 10, 32)
		last, err2 := strconv.ParseUint(high, 10, 32)
		if err1 != nil || err2 != nil || last < first || last-first >= maxHosts {
			return fmt.Errorf("%.40q is not a range of at most %d nodes", item, maxHosts)
		}
		for n := first; n <= last; n++ {
			if err := expand(l, fmt.Sprintf("%s%0*d", prefix, len(low), n), after); err != nil {
				return err
			}
		}
	}
	return nil
}
