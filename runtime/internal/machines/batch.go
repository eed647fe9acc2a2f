package machines

import (
	"fmt"
	"strings"
)

// FromBatch returns the hosts of the Slurm, PBS, LSF or SGE allocation that
// getenv shows, or nil outside one. LSF's launch node is not among them.
func FromBatch(getenv func(string) string) ([]Host, error) {
	hosts, err := listedByBatch(getenv)
	return WithoutLaunchNode(hosts, getenv), err
}

// listedByBatch returns all the hosts that the scheduler lists.
func listedByBatch(getenv func(string) string) ([]Host, error) {
	if hosts, err := FromSlurm(getenv); hosts != nil || err != nil {
		return hosts, err
	}
	for _, source := range []struct {
		variable string
		read     func(string) ([]Host, error)
	}{
		{"PBS_NODEFILE", readNodeFile}, {"LSB_MCPU_HOSTS", parseLSF}, {"LSB_DJOB_HOSTFILE", readNodeFile}, {"PE_HOSTFILE", readNodeFile},
	} {
		if value := getenv(source.variable); value != "" {
			hosts, err := source.read(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", source.variable, err)
			}
			return hosts, nil
		}
	}
	return nil, nil
}

func readNodeFile(path string) ([]Host, error) {
	file, err := ReadFile(path, nil)
	return file.Hosts, err
}

// parseLSF reads hosts and their slots, as in "a 4 b 2".
func parseLSF(text string) ([]Host, error) {
	words := strings.Fields(text)
	if !isLSFList(words) {
		return nil, fmt.Errorf("%.80q is not a list of hosts and their slots, such as \"a 4 b 2\"", text)
	}
	var l list
	if err := l.addPairs(words); err != nil {
		return nil, err
	}
	return l.hosts, nil
}

func isLSFList(words []string) bool {
	for i, word := range words {
		if isDigits(word) != (i%2 == 1) || strings.ContainsAny(word, "=@:") {
			return false
		}
	}
	return len(words) > 0 && len(words)%2 == 0
}

// addPairs adds the hosts of a list that isLSFList accepts.
func (l *list) addPairs(words []string) error {
	for ; len(words) > 0; words = words[2:] {
		h, err := parseHost(words[0])
		if err != nil {
			return err
		}
		if h.Slots, err = count("slots", words[1]); err != nil {
			return err
		}
		h.Counted = true
		if err := l.add(h); err != nil {
			return err
		}
	}
	return nil
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
