package hosts

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// FromBatch returns the hosts of the Slurm or PBS allocation that getenv shows,
// or nil outside one.
func FromBatch(getenv func(string) string) ([]Host, error) {
	if nodes := getenv("SLURM_JOB_NODELIST"); nodes != "" {
		counts := getenv("SLURM_TASKS_PER_NODE")
		if counts == "" {
			counts = getenv("SLURM_JOB_CPUS_PER_NODE")
		}
		hosts, err := parseSlurm(nodes, counts)
		if err != nil {
			return nil, fmt.Errorf("the Slurm allocation %.80q with %.80q tasks: %w", nodes, counts, err)
		}
		return hosts, nil
	}
	if path := getenv("PBS_NODEFILE"); path != "" {
		hosts, err := ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("PBS_NODEFILE: %w", err)
		}
		return hosts, nil
	}
	return nil, nil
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
		return nil, fmt.Errorf("there are %d nodes and %d counts", len(l.hosts), next)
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
